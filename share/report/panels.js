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
import { byId, make, numberCell } from "./dom.js";
import { rankInFocus, unpackCurve } from "./model.js";

const PANEL_HEIGHT = 150;

/** @type {(holder: HTMLElement, chart: import("./types").Chart, durationS: number) => void} */
function drawPanel(holder, { lines, scale, unit }, durationS) {
  const layer = drawingIn(holder, PANEL_HEIGHT);
  const x = timeScale(holder, durationS);
  const y = d3
    .scaleLinear()
    .domain([0, 1.05 * Math.max(1, ...lines.map(({ curve }) => curve[0] * scale))])
    .range([PANEL_HEIGHT - MARGIN.bottom, 8]);
  drawValueAxis(layer, x, y, unit);
  drawTimeAxis(layer, x, y(0));
  lines.forEach(({ curve }, index) => {
    const values = unpackCurve(curve).map((value) => value * scale);
    drawCurve(layer, values, cellScale(x, durationS, values.length), y, `series-${index}`);
  });
}

/** @param {string[][]} rows */
function panelTable([headings, ...rows]) {
  const head = headings.map((text, column) => make("th", { scope: "col", class: column ? "number" : "" }, text));
  const body = rows.map(([name, ...figures]) => make("tr", {}, make("td", {}, name), ...figures.map(numberCell)));
  return make(
    "div",
    { class: "scrolls" },
    make("table", {}, make("thead", {}, make("tr", {}, ...head)), make("tbody", {}, ...body)),
  );
}

/** @type {(holder: HTMLElement, panel: import("./types").Panel, durationS: number) => void} */
function addPanel(holder, { title, chart, table }, durationS) {
  const figure = holder.appendChild(make("figure", {}, make("h3", {}, title), table ? panelTable(table) : ""));
  if (!chart) return;
  drawPanel(figure.appendChild(make("div", { class: "chart", role: "img", "aria-label": title })), chart, durationS);
  const keys = chart.lines.map(({ label, curve }, index) =>
    make("span", {}, lineSample(`series-${index}`), `${label}, up to ${valueText(curve[0] * chart.scale, chart.unit)}`),
  );
  figure.append(make("figcaption", { class: "legend" }, ...keys));
}

/** @type {import("./types").Part} */
export function panelsPart(data) {
  return (choice) => {
    const rank = rankInFocus(data, choice);
    const host = rank && data.nodes[rank.node].host;
    for (const group of ["devices", "telemetry"]) {
      const all = data.panels.filter((panel) => panel.group === group);
      const panels = all.filter((panel) => panel.host === host && (panel.rank === null || panel.rank === rank?.rank));
      panels.sort((a, b) => Number("table" in a) - Number("table" in b));
      byId(group).hidden = all.length === 0;
      byId(`${group}-note`).textContent = panels.length
        ? `On ${host}.${data.ranks.length > 1 ? " Choose a rank to see its own." : ""}`
        : `This page has none for ${host}. memtrace report --ranks LIST --html shows all that some ranks have.`;
      byId(`${group}-panels`).replaceChildren();
      for (const panel of panels) addPanel(byId(`${group}-panels`), panel, data.job.duration_s);
    }
  };
}
