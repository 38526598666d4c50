// The peak of each run of one program, in the order of their starts.
import { MARGIN, drawValueAxis, drawingIn, lineSample } from "./chart.js";
import { byId, make, refill } from "./dom.js";
import { dateText, sizeText } from "./text.js";

/** @import { Run } from "./types" */

const RUNS_HEIGHT = 280;
const RUN_MARKS = {
  ok: { symbol: d3.symbolCircle, label: "ok" },
  leak: { symbol: d3.symbolTriangle, label: "leaked" },
  oom: { symbol: d3.symbolCross, label: "ran out of memory" },
  incomplete: { symbol: d3.symbolSquare, label: "incomplete" },
};

/** @type {(parent: d3.Selection<any, any, any, any>, style: string, symbol: d3.SymbolType, area: number, at: number[]) => void} */
function drawSymbol(parent, style, symbol, area, at) {
  parent
    .append("path")
    .attr("class", style)
    .attr("transform", `translate(${at})`)
    .attr("d", d3.symbol().type(symbol).size(area)() ?? "");
}

/** @type {(style: string, symbol: d3.SymbolType, label: string) => HTMLElement} */
function symbolKey(style, symbol, label) {
  const sample = d3.create("svg").attr("width", 14).attr("height", 12).attr("aria-hidden", "true");
  drawSymbol(sample, style, symbol, 50, [7, 7]);
  return make("span", {}, /** @type {Element} */ (sample.node()), label);
}

/** @param {Run} run */
function runText({ file, tags, started_unix_s, verdict, peak, requested, site, move }) {
  const size = `peak ${sizeText(peak)}${requested ? ` of ${sizeText(requested)}` : ""}`;
  const facts = [size, `${RUN_MARKS[verdict].label}${site && ` at ${site}`}`, move && `moved by ${move}`, tags];
  return `${file}: ${[...facts, `${dateText(started_unix_s)} UTC`].filter(Boolean).join("; ")}`;
}

/** @param {Run[]} runs */
export function drawRuns(runs) {
  const holder = byId("runs-chart");
  const layer = drawingIn(holder, RUNS_HEIGHT);
  const highest = d3.max(runs, ({ peak }) => peak) ?? 1;
  const asked = d3.max(runs, ({ requested }) => requested ?? undefined);
  const showsAsked = asked !== undefined && asked < 3 * highest;
  const x = d3
    .scaleLinear()
    .domain([0.5, runs.length + 0.5])
    .range([MARGIN.left, holder.clientWidth - MARGIN.right]);
  const y = d3
    .scaleLinear()
    .domain([0, 1.1 * Math.max(highest, showsAsked ? asked : 0)])
    .range([RUNS_HEIGHT - MARGIN.bottom, MARGIN.top]);
  drawValueAxis(layer, x, y, "bytes");
  const ticks = x
    .ticks(Math.max(2, holder.clientWidth / 130))
    .filter((run) => Number.isInteger(run) && x(run) < holder.clientWidth - 30);
  const axis = d3
    .axisBottom(x)
    .tickValues(ticks)
    .tickFormat((run) => `run ${run}`)
    .tickSizeOuter(0);
  layer
    .append("g")
    .attr("class", "axis")
    .attr("transform", `translate(0,${y(0)})`)
    .call(axis);

  const steps = runs.map(({ requested }, index) =>
    requested ? `${runs[index - 1]?.requested ? "L" : "M"}${x(index + 0.5)},${y(requested)}H${x(index + 1.5)}` : "",
  );
  if (showsAsked) layer.append("path").attr("class", "line limit").attr("d", steps.join(""));
  const area = runs.length > 300 ? 12 : 50;
  let free = MARGIN.left;
  runs.forEach(({ verdict, peak, move }, index) => {
    const at = [x(index + 1), y(peak)];
    drawSymbol(layer, `run ${verdict}`, RUN_MARKS[verdict].symbol, area, at);
    if (!move) return;
    drawSymbol(layer, "moved", d3.symbolCircle, 4 * area, at);
    const left = Math.max(MARGIN.left, Math.min(at[0] - 3.2 * move.length, x.range()[1] - 6.4 * move.length));
    if (left < free) return;
    layer
      .append("text")
      .attr("class", "move")
      .attr("x", left)
      .attr("y", at[1] - 13)
      .text(move);
    free = left + 6.4 * move.length + 10;
  });

  holder.onmouseleave = () => (byId("runs-reading").textContent = "");
  holder.onmousemove = (event) => {
    const { left, top } = holder.getBoundingClientRect();
    const distances = runs.map(({ peak }, index) =>
      Math.hypot(left + x(index + 1) - event.clientX, top + y(peak) - event.clientY),
    );
    byId("runs-reading").textContent = runText(runs[d3.scan(distances) ?? 0]);
  };
  const dates = [runs[0], runs[runs.length - 1]].map((run) => dateText(run.started_unix_s));
  refill(byId("runs-legend"), [
    ...Object.entries(RUN_MARKS)
      .filter(([verdict]) => runs.some((run) => run.verdict === verdict))
      .map(([verdict, { symbol, label }]) => symbolKey(`run ${verdict}`, symbol, label)),
    runs.some(({ move }) => move) ? symbolKey("moved", d3.symbolCircle, "the peak moved") : "",
    asked
      ? make(
          "span",
          {},
          lineSample("limit"),
          showsAsked ? "asked for" : `asked for: up to ${sizeText(asked)}, above the chart`,
        )
      : "",
    make("span", { class: "faint" }, `${dates.join(" to ")} UTC`),
  ]);
}
