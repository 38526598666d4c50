// Small charts and tables of one rank's and its node's devices and telemetry.
import {
  MARGIN,
  cellScale,
  drawCurve,
  drawTimeAxis,
  drawValueAxis,
  drawingIn,
  lineSample,
  timeScale,
  valueText,
} from "./chart.js";
import { byId, make, tableOf } from "./dom.js";
import { rankInFocus, unpackCurve } from "./model.js";
import { timeText } from "./text.js";

const PANEL_HEIGHT = 150;

/** @type {(holder: HTMLElement, reading: HTMLElement, chart: import("./types").Chart, durationS: number) => void} */
function drawPanel(holder, reading, { lines, scale, unit }, durationS) {
  const layer = drawingIn(holder, PANEL_HEIGHT);
  const x = timeScale(holder, durationS);
  const y = d3
    .scaleLinear()
    .domain([0, 1.05 * Math.max(1, ...lines.map(({ curve }) => curve[0] * scale))])
    .range([PANEL_HEIGHT - MARGIN.bottom, 8]);
  drawValueAxis(layer, x, y, unit);
  drawTimeAxis(layer, x, y(0));
  const curves = lines.map(({ curve }) => unpackCurve(curve).map((value) => value * scale));
  curves.forEach((values, index) =>
    drawCurve(layer, values, cellScale(x, durationS, values.length), y, `series-${index}`),
  );
  holder.onmouseleave = () => (reading.textContent = "");
  holder.onmousemove = (event) => {
    const timeS = x.invert(event.clientX - holder.getBoundingClientRect().left);
    const known = lines.flatMap(({ label }, index) => {
      const value = curves[index][Math.floor((timeS / durationS) * curves[index].length)];
      return value >= 0 ? [`${label} ${valueText(value, unit)}`] : [];
    });
    reading.textContent = known.length ? `At ${timeText(timeS)}: ${known.join(", ")}` : "";
  };
}

/** @type {(holder: HTMLElement, panel: import("./types").Panel, durationS: number) => void} */
function addPanel(holder, { title, chart, table }, durationS) {
  const figure = holder.appendChild(
    make("figure", { class: table ? "whole" : "" }, make("h3", {}, title), table ? tableOf(table, "l") : ""),
  );
  if (!chart) return;
  const drawing = make("div", { class: "chart", role: "img", "aria-label": title });
  const reading = make("p", { class: "note reading" });
  const keys = chart.lines.map(({ label, figures }, index) =>
    make("span", {}, lineSample(`series-${index}`), `${label}, ${figures}`),
  );
  figure.append(drawing, reading, make("figcaption", { class: "legend" }, ...keys));
  drawPanel(drawing, reading, chart, durationS);
}

/** @type {import("./types").Part} */
export function panelsPart(data) {
  return (choice) => {
    const rank = rankInFocus(data, choice);
    const host = rank && data.nodes[rank.node].host;
    for (const group of ["devices", "telemetry"]) {
      const all = data.panels.filter((panel) => panel.group === group);
      const panels = all.filter((panel) => panel.host === host && (panel.rank === null || panel.rank === rank?.rank));
      if (group === "telemetry") panels.sort((a, b) => Number("table" in a) - Number("table" in b));
      byId(group).hidden = all.length === 0;
      byId(`${group}-note`).textContent = panels.length
        ? `On ${host}. A curve of a rate or a share has its mean in each step of time, so a brief burst is higher.${data.ranks.length > 1 ? " Choose a rank to see its own." : ""}`
        : `This page has none for ${host}. memtrace report --ranks LIST --html shows all that some ranks have.`;
      byId(`${group}-panels`).replaceChildren();
      for (const panel of panels) addPanel(byId(`${group}-panels`), panel, data.job.duration_s);
    }
  };
}
