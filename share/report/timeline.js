// Memory over time: a band across ranks or nodes, those that stand apart, the limit, marks and a leak's projection.
import {
  MARGIN,
  cellScale,
  drawCurve,
  drawTimeAxis,
  drawValueAxis,
  drawingIn,
  lineSample,
  timeScale,
} from "./chart.js";
import { byId, inputById, make, refill, toggle } from "./dom.js";
import { bandOf, curvesOf, leakRate, rankNumbered, remembered, spanOf, sumByNode, withPeaksOfNodes } from "./model.js";
import { drawRegions } from "./regions.js";
import { countText, sizeText, timeText } from "./text.js";

/** @import { Choice, Choose, Data } from "./types" */
/** @import { Layer, Scale } from "./chart.js" */

const TIMELINE_HEIGHT = 270;
export const FIGURE_NAMES = {
  resident: "Resident (PSS)",
  host: "Requested on the host",
  device: "Requested on devices",
};

/**
 * Where a curve goes at the rate of the chosen leak, or of the worst.
 * @param {Data} data
 * @param {Choice} choice
 * @param {Float32Array[]} curves
 */
function projectionOf(data, choice, curves) {
  const leak = choice.leak ?? data.leaks[0];
  if (!leak || leak.seconds_to_limit === null || data.ran_out) return null;
  if (leak.is_on_device !== (data.figures[choice.figure].name === "device")) return null;
  const rank = choice.rank ?? rankNumbered(data, leak.fastest);
  if (!rank) return null;
  const together = new Set(
    (choice.byNode ? data.ranks.filter(({ node }) => node === rank.node) : [rank]).map((each) => each.rank),
  );
  const perS = leakRate(leak, (number) => together.has(number));
  // As the forecast does, it goes on from the most that was held, whatever a teardown or a kill then freed.
  const index = choice.byNode ? rank.node : data.ranks.indexOf(rank);
  const curve = curves[index];
  const cellS = data.job.duration_s / curve.length;
  const cell = curve.lastIndexOf(d3.max(curve.subarray(Math.floor(leak.since_s / cellS))) ?? NaN);
  const label = `Projection: reaches ${leak.limit} in ${timeText(leak.seconds_to_limit)}`;
  return perS > 0 && cell >= 0
    ? { index, label, from: [(cell + 0.5) * cellS, curve[cell]], perS, seconds: leak.seconds_to_limit }
    : null;
}

/** @type {(layer: Layer, band: Float32Array[], at: (cell: number) => number, y: Scale) => void} */
function drawBand(layer, [least, lower, median, upper, most], at, y) {
  for (const [low, high] of [
    [least, most],
    [lower, upper],
  ]) {
    const area = /** @type {typeof d3.area<number>} */ (d3.area)();
    area.defined((value) => !Number.isNaN(value)).x((_, cell) => at(cell));
    area.y0(y).y1((_, cell) => y(high[cell]));
    layer
      .append("path")
      .attr("class", "band")
      .attr("d", area([...low]) ?? "");
  }
  drawCurve(layer, median, at, y, "median");
}

/** @type {(layer: Layer, marks: Data["marks"], x: Scale) => void} */
function drawMarks(layer, marks, x) {
  let free = 0;
  for (const { name, time_s } of [...marks].sort((a, b) => a.time_s - b.time_s)) {
    const mark = layer
      .append("g")
      .attr("class", "mark")
      .attr("transform", `translate(${x(time_s)},0)`);
    mark
      .append("line")
      .attr("y1", MARGIN.top - 4)
      .attr("y2", TIMELINE_HEIGHT - MARGIN.bottom);
    const short = name.length > 20 ? `${name.slice(0, 19)}…` : name;
    const width = 7 * short.length;
    const left = Math.min(x(time_s) - width / 2, x.range()[1] - width);
    if (left < free) continue;
    mark
      .append("text")
      .attr("x", left + width / 2 - x(time_s))
      .attr("y", 11)
      .text(short);
    free = left + width + 6;
  }
}

/** As bars along the time axis. @type {(layer: Layer, data: Data, x: Scale) => void} */
function drawGaps(layer, data, x) {
  for (const { from_s, to_s } of data.gaps) {
    if (from_s === null) continue;
    const left = x(Math.max(0, from_s));
    const right = Math.max(left + 4, x(to_s ?? data.job.duration_s));
    layer
      .append("path")
      .attr("class", "line gap")
      .attr("d", `M${left},${TIMELINE_HEIGHT - MARGIN.bottom - 4}H${right}`);
  }
}

/** @type {(layer: Layer, data: Data, choice: Choice, choose: Choose, x: Scale) => Layer} */
function addBrush(layer, data, choice, choose, x) {
  const brush = d3.brushX().extent([
    [MARGIN.left, MARGIN.top],
    [x(data.job.duration_s), TIMELINE_HEIGHT - MARGIN.bottom],
  ]);
  const holder = layer.append("g").attr("class", "brush").call(brush);
  const [fromS, toS] = spanOf(data, choice);
  if (choice.mode === "growth") holder.call(brush.move, [x(fromS), x(toS)]);
  brush.on("end", () => {
    const pixels = d3.event.selection;
    const at = (/** @type {number} */ end) => Number(x.invert(pixels[end]).toPrecision(4));
    choose(pixels ? { range: [at(0), at(1)], mode: "growth" } : { range: data.job.judged_s });
  });
  return holder;
}

/** @type {import("./types").Part} */
export function timelinePart(data, choose) {
  byId("over-time").hidden = data.figures.length === 0;
  if (data.figures.length === 0) return () => {};
  const holder = byId("timeline");
  const [figureInput, nodesInput, limitInput] = ["figure", "by-node", "to-limit"].map(inputById);
  figureInput.append(
    ...data.figures.map(({ name }, index) => make("option", { value: `${index}` }, FIGURE_NAMES[name])),
  );
  figureInput.addEventListener("change", () => choose({ figure: Number(figureInput.value) }));
  nodesInput.addEventListener("change", () => choose({ byNode: nodesInput.checked }));
  // The limit is a node's, so only a node's line meets it.
  limitInput.addEventListener("change", () => choose({ toLimit: limitInput.checked, byNode: limitInput.checked }));
  const nodeCurves = remembered((/** @type {Data["figures"][number]} */ figure) => {
    const sums = sumByNode(data, curvesOf(figure));
    return figure.name === "resident" ? withPeaksOfNodes(data, sums) : sums;
  });
  const bands = remembered(bandOf);

  return (choice) => {
    figureInput.value = String(choice.figure);
    [nodesInput.checked, limitInput.checked] = [choice.byNode, choice.toLimit];
    const figure = data.figures[choice.figure];
    const curves = choice.byNode ? nodeCurves(figure) : curvesOf(figure);
    const { apart, band } = bands(curves);
    const chosen = !choice.rank ? -1 : choice.byNode ? choice.rank.node : data.ranks.indexOf(choice.rank);
    const projection = projectionOf(data, choice, curves);
    const drawnApart = new Set([...apart, chosen, projection?.index ?? -1].filter((index) => index >= 0));
    const lines = [...drawnApart].map((index, order) => ({
      index,
      label: choice.byNode ? data.nodes[index].host : `rank ${data.ranks[index].rank}`,
      style: `series-${order}${index === chosen ? " chosen" : ""}`,
    }));

    const durationS = data.job.duration_s;
    const aheadS = !projection ? 0 : Math.min(projection.seconds, choice.toLimit ? Infinity : durationS / 5);
    const projected = projection ? projection.from[1] + projection.perS * (durationS + aheadS - projection.from[0]) : 0;
    const drawn = [...(band ?? []), ...lines.map(({ index }) => curves[index])];
    const highest = Math.max(projected, 1, ...drawn.map((curve) => d3.max(curve) ?? 0));
    const nodes = choice.rank ? [data.nodes[choice.rank.node]] : data.nodes;
    const limit = figure.name === "device" ? undefined : d3.min(nodes, (node) => node.limit ?? undefined);
    const showsLimit = limit !== undefined && (choice.toLimit || limit < 2.5 * highest);

    const layer = drawingIn(holder, TIMELINE_HEIGHT);
    const x = timeScale(holder, durationS + aheadS);
    const y = d3
      .scaleLinear()
      .domain([0, 1.05 * Math.max(highest, showsLimit ? limit : 0)])
      .range([TIMELINE_HEIGHT - MARGIN.bottom, MARGIN.top]);
    const at = cellScale(x, durationS, curves[0].length);
    drawValueAxis(layer, x, y, "bytes");
    drawTimeAxis(layer, x, y(0));
    drawGaps(layer, data, x);
    drawMarks(layer, data.marks, x);
    drawRegions(data, choice, x);
    if (band) drawBand(layer, band, at, y);
    for (const { index, style } of lines) drawCurve(layer, curves[index], at, y, style);
    if (showsLimit)
      layer
        .append("path")
        .attr("class", "line limit")
        .attr("d", `M${x(0)},${y(limit)}H${x.range()[1]}`);
    if (projection) {
      const path = `M${x(projection.from[0])},${y(projection.from[1])}L${x(durationS + aheadS)},${y(projected)}`;
      layer.append("path").attr("class", "line projection").attr("d", path);
    }

    const brush = addBrush(layer, data, choice, choose, x);
    brush.on("mouseleave.read", () => (byId("reading").textContent = ""));
    brush.on("mousemove.read", function () {
      const timeS = x.invert(d3.mouse(this)[0]);
      const cell = Math.floor((timeS / durationS) * curves[0].length);
      const readings = [
        ...(band ? [{ label: "median", curve: band[2] }] : []),
        ...lines.map(({ label, index }) => ({ label, curve: curves[index] })),
      ];
      const known = readings
        .filter(({ curve }) => curve[cell] >= 0)
        .map(({ label, curve }) => `${label} ${sizeText(curve[cell])}`);
      byId("reading").textContent = `At ${timeText(timeS)}: ${known.join(", ")}`;
    });

    const key = (/** @type {string} */ style, /** @type {string} */ label) =>
      make("span", {}, lineSample(style), label);
    const peakOf = (/** @type {number} */ index) => {
      if (figure.name !== "resident") return `, up to ${sizeText(d3.max(curves[index]) ?? null)}`;
      const { peak } = (choice.byNode ? data.nodes : data.ranks)[index];
      return choice.byNode && !data.nodes[index].is_whole
        ? `, this page's ranks only: its peak of ${sizeText(peak)} is of all`
        : `, peak ${sizeText(peak)}`;
    };
    const rest = `${countText(curves.length - apart.length)}${apart.length ? " other" : ""} ${choice.byNode ? "nodes" : "ranks"}`;
    refill(byId("legend"), [
      ...lines.map(({ index, label, style }) => {
        const rank = choice.byNode ? data.ranks.find(({ node }) => node === index) : data.ranks[index];
        const onPress = () => choose({ rank: index === chosen ? null : rank });
        return toggle(`line-${index}`, index === chosen, onPress, lineSample(style), label + peakOf(index));
      }),
      band ? key("median", `Median, quartiles and range of ${rest}`) : "",
      projection ? key("projection", projection.label) : "",
      data.gaps.some(({ from_s }) => from_s !== null) ? key("gap", "A gap in the data") : "",
      limit === undefined
        ? ""
        : key("limit", `Node's limit, ${sizeText(limit)}${showsLimit ? "" : ", above the chart"}`),
    ]);
  };
}
