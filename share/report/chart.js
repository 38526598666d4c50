// The axes and lines that the charts over time share.
import { sizeText } from "./text.js";

/** @typedef {d3.Selection<SVGGElement, unknown, null, undefined>} Layer */
/** @typedef {d3.ScaleLinear<number, number>} Scale */

export const MARGIN = { left: 72, right: 14, top: 18, bottom: 24 };

/** Empties the element, and gives it a drawing of its own width. @type {(holder: HTMLElement, height: number) => Layer} */
export function drawingIn(holder, height) {
  d3.select(holder).select("svg").remove();
  return d3.select(holder).append("svg").attr("width", holder.clientWidth).attr("height", height).append("g");
}

/** @type {(holder: HTMLElement, endS: number) => Scale} */
export const timeScale = (holder, endS) =>
  d3
    .scaleLinear()
    .domain([0, endS || 1])
    .range([MARGIN.left, holder.clientWidth - MARGIN.right]);

/** @type {(layer: Layer, x: Scale, at: number) => void} */
export function drawTimeAxis(layer, x, at) {
  const endS = x.domain()[1];
  const [seconds, unit] = endS > 4e5 ? [86400, "d"] : endS > 10800 ? [3600, "h"] : endS > 180 ? [60, "min"] : [1, "s"];
  const ticks = d3.ticks(0, endS / seconds, Math.max(2, x.range()[1] / 130));
  const axis = d3
    .axisBottom(x)
    .tickValues(ticks.map((tick) => tick * seconds))
    .tickFormat((_, index) => `${ticks[index]} ${unit}`)
    .tickSizeOuter(0);
  layer.append("g").attr("class", "axis").attr("transform", `translate(0,${at})`).call(axis);
}

/** Bytes are ticked in round binary units. @type {(layer: Layer, x: Scale, y: Scale, unit: string) => void} */
export function drawValueAxis(layer, x, y, unit) {
  const top = y.domain()[1];
  const power = unit.startsWith("bytes") ? Math.max(0, Math.floor(Math.log2(top) / 10)) : 0;
  const name = unit.startsWith("bytes") ? valueText(1024 ** power, unit).replace(/[\d.]+/, "") : unit;
  const ticks = d3.ticks(0, top / 1024 ** power, y.range()[0] / 55);
  const axis = d3
    .axisLeft(y)
    .tickValues(ticks.map((tick) => tick * 1024 ** power))
    .tickFormat((_, index) => d3.format("~f")(ticks[index]) + name)
    .tickSize(x.range()[0] - x.range()[1])
    .tickPadding(6);
  layer.append("g").attr("class", "axis grid").attr("transform", `translate(${x.range()[0]},0)`).call(axis);
}

/** @type {(value: number, unit: string) => string} */
export function valueText(value, unit) {
  if (unit.startsWith("bytes")) return sizeText(value) + unit.slice("bytes".length);
  return `${d3.format(",.3~r")(value)}${unit === "%" ? "" : " "}${unit}`;
}

/** Where the middle of each cell is. @type {(x: Scale, durationS: number, cells: number) => (cell: number) => number} */
export const cellScale = (x, durationS, cells) => (cell) => x(((cell + 0.5) * durationS) / cells);

/** @type {(layer: Layer, curve: Float32Array, at: (cell: number) => number, y: Scale, style: string) => void} */
export function drawCurve(layer, curve, at, y, style) {
  const line = /** @type {typeof d3.line<number>} */ (d3.line)();
  line.defined((value) => !Number.isNaN(value)).x((_, cell) => at(cell));
  layer
    .append("path")
    .attr("class", `line ${style}`)
    .attr("d", line.y(y)([...curve]) ?? "");
}

/** A sample of a line, for a legend. @param {string} style */
export function lineSample(style) {
  const sample = d3.create("svg").attr("width", 24).attr("height", 10).attr("aria-hidden", "true");
  sample.append("path").attr("class", `line ${style}`).attr("d", "M0,5H24");
  return /** @type {Element} */ (sample.node());
}
