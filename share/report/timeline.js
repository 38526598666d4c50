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
import { bandOf, curvesOf, leakRate, memoryOf, rankNumbered, remembered, sumByNode } from "./model.js";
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
  if (!leak || leak.seconds_to_limit === null || leak.bytes_per_s <= 0) return null;
  if ((memoryOf(leak.kind) === "device") !== (data.figures[choice.figure].name === "device")) return null;
  const rank = choice.rank ?? rankNumbered(data, leak.fastest);
  if (!rank) return null;
  const together = new Set(
    (choice.byNode ? data.ranks.filter(({ node }) => node === rank.node) : [rank]).map((each) => each.rank),
  );
  const perS = leakRate(leak, (number) => together.has(number));
  // From the last cell before the teardown.
  const index = choice.byNode ? rank.node : data.ranks.indexOf(rank);
  const curve = curves[index];
  const cellS = data.job.duration_s / curve.length;
  let cell = Math.min(curve.length, Math.floor(data.job.judged_s[1] / cellS)) - 2;
  while (cell > 0 && Number.isNaN(curve[cell])) cell--;
  const label = `Projection: reaches ${leak.limit} in ${timeText(leak.seconds_to_limit)}`;
  return perS > 0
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

/** @type {(layer: Layer, data: Data, choice: Choice, choose: Choose, x: Scale) => Layer} */
function addBrush(layer, data, choice, choose, x) {
  const brush = d3.brushX().extent([
    [MARGIN.left, MARGIN.top],
    [x(data.job.duration_s), TIMELINE_HEIGHT - MARGIN.bottom],
  ]);
  const holder = layer.append("g").attr("class", "brush").call(brush);
  if (choice.mode === "growth") holder.call(brush.move, [x(choice.range[0]), x(choice.range[1])]);
  brush.on("end", () => {
    const pixels = d3.event.selection;
    const range = pixels ? [x.invert(pixels[0]), x.invert(pixels[1])] : data.job.judged_s;
    choose({ range: [range[0], range[1]], mode: pixels ? "growth" : choice.mode });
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
  const nodeCurves = remembered((/** @type {Float32Array[]} */ curves) => sumByNode(data, curves));
  const bands = remembered(bandOf);

  return (choice) => {
    figureInput.value = String(choice.figure);
    nodesInput.checked = choice.byNode;
    const figure = data.figures[choice.figure];
    const curves = choice.byNode ? nodeCurves(curvesOf(figure)) : curvesOf(figure);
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
    const rest = `${countText(curves.length - apart.length)}${apart.length ? " other" : ""} ${choice.byNode ? "nodes" : "ranks"}`;
    refill(byId("legend"), [
      ...lines.map(({ index, label, style }) => {
        const rank = choice.byNode ? data.ranks.find(({ node }) => node === index) : data.ranks[index];
        const onPress = () => choose({ rank: index === chosen ? null : rank });
        return toggle(`line-${index}`, index === chosen, onPress, lineSample(style), label);
      }),
      band ? key("median", `Median, quartiles and range of ${rest}`) : "",
      projection ? key("projection", projection.label) : "",
      limit === undefined
        ? ""
        : key("limit", `Node's limit, ${sizeText(limit)}${showsLimit ? "" : ", above the chart"}`),
    ]);
  };
}
