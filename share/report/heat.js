// Ranks by time, grouped by node. Where ranks share a row of pixels it shows their largest, so that none is hidden.
import { MARGIN, drawTimeAxis, drawingIn, timeScale } from "./chart.js";
import { byId } from "./dom.js";
import { curvesOf, remembered } from "./model.js";
import { sizeText, timeText } from "./text.js";
import { FIGURE_NAMES } from "./timeline.js";

const HEAT_ROWS = 320;
const HEAT_TOP = 6;
const HEAT_COLOURS = d3.range(256).map((step) => d3.rgb(d3.interpolateViridis(step / 255)));

/** @type {import("./types").Part} */
export function heatPart(data, choose) {
  byId("by-rank").hidden = data.ranks.length < 2 || data.figures.length === 0;
  if (byId("by-rank").hidden) return () => {};
  const holder = byId("heat");
  const canvas = /** @type {HTMLCanvasElement} */ (byId("heat-cells"));
  const order = d3.range(data.ranks.length).sort((a, b) => data.ranks[a].node - data.ranks[b].node || a - b);
  const rows = Math.min(order.length, HEAT_ROWS);
  const rowHeight = Math.min(20, Math.floor(HEAT_ROWS / rows));
  const rowOf = (/** @type {number} */ place) => Math.floor((place * rows) / order.length);
  const stops = d3.range(0, 256, 51).map((step) => HEAT_COLOURS[step].hex());
  byId("heat-scale").style.background = `linear-gradient(to right, ${stops.join()})`;

  const pictures = remembered((/** @type {Float32Array[]} */ curves) => {
    const cells = curves[0].length;
    const values = new Float32Array(rows * cells).fill(-1);
    const owners = new Int32Array(rows * cells);
    order.forEach((index, place) => {
      for (let cell = 0, at = rowOf(place) * cells; cell < cells; cell++, at++) {
        if (values[at] < 0 || curves[index][cell] > values[at]) owners[at] = index;
        if (curves[index][cell] > values[at]) values[at] = curves[index][cell];
      }
    });
    const top = d3.max(values) || 1;
    const image = new ImageData(cells, rows);
    values.forEach((value, at) => {
      const colour = HEAT_COLOURS[Math.round((255 * value) / top)];
      if (value >= 0) image.data.set([colour.r, colour.g, colour.b, 255], 4 * at);
    });
    return { cells, values, owners, top, image };
  });

  /** @type {(layer: import("./chart.js").Layer, x: import("./chart.js").Scale) => void} */
  function drawLabels(layer, x) {
    let free = 0;
    order.forEach((index, place) => {
      const rank = data.ranks[index];
      const top = HEAT_TOP + rowOf(place) * rowHeight;
      const startsNode = place === 0 || data.ranks[order[place - 1]].node !== rank.node;
      if (startsNode && place > 0 && (rows * rowHeight) / data.nodes.length >= 8)
        layer.append("path").attr("class", "divide").attr("d", `M0,${top}H${x.range()[1]}`);
      const { host } = data.nodes[rank.node];
      const hasNumber = rowHeight >= 12;
      if (hasNumber)
        layer
          .append("text")
          .attr("class", "end")
          .attr("x", MARGIN.left - 5)
          .attr("y", top + rowHeight / 2 + 4)
          .text(rank.rank);
      if (!startsNode || top < free || top + 11 > HEAT_TOP + rows * rowHeight) return;
      const room = hasNumber ? 6 : 9;
      const name = host.split(".")[0];
      const label = layer
        .append("text")
        .attr("class", "host")
        .attr("y", top + Math.max(rowHeight / 2 + 4, 10));
      label
        .text(name.length > room ? `…${name.slice(1 - room)}` : name)
        .append("title")
        .text(host);
      free = top + 20;
    });
  }

  return (choice) => {
    const figure = data.figures[choice.figure];
    const { cells, values, owners, top, image } = pictures(curvesOf(figure));
    const layer = drawingIn(holder, HEAT_TOP + rows * rowHeight + MARGIN.bottom);
    const x = timeScale(holder, data.job.duration_s);
    const width = x.range()[1] - MARGIN.left;
    Object.assign(canvas, { width: cells, height: rows });
    Object.assign(canvas.style, {
      left: `${MARGIN.left}px`,
      top: `${HEAT_TOP}px`,
      width: `${width}px`,
      height: `${rows * rowHeight}px`,
    });
    canvas.getContext("2d")?.putImageData(image, 0, 0);
    drawTimeAxis(layer, x, HEAT_TOP + rows * rowHeight);
    drawLabels(layer, x);
    byId("heat-top").textContent = sizeText(top);
    byId("heat-figure").textContent = FIGURE_NAMES[figure.name];

    const place = choice.rank ? order.indexOf(data.ranks.indexOf(choice.rank)) : -1;
    if (place >= 0) {
      const middle = HEAT_TOP + (rowOf(place) + 0.5) * rowHeight;
      layer
        .append("path")
        .attr("class", "pointer")
        .attr("d", `M${x.range()[1] + 2},${middle}l10,-6v12z`);
    }
    const under = (/** @type {MouseEvent} */ event) =>
      d3.bisect(d3.range(1, rows), event.offsetY / rowHeight) * cells +
      d3.bisect(d3.range(1, cells), (event.offsetX / width) * cells);
    canvas.onclick = (event) => choose({ rank: data.ranks[owners[under(event)]] });
    canvas.onmouseleave = () => (byId("heat-reading").textContent = "");
    canvas.onmousemove = (event) => {
      const [rank, value] = [data.ranks[owners[under(event)]], values[under(event)]];
      const where = `Rank ${rank.rank} on ${data.nodes[rank.node].host} at ${timeText(x.invert(event.offsetX + MARGIN.left))}`;
      byId("heat-reading").textContent = `${where}: ${value < 0 ? "not running" : sizeText(value)}`;
    };
    canvas.onkeydown = (event) => {
      const page = Math.ceil(order.length / 10);
      const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page }[event.key];
      if (!step) return;
      event.preventDefault();
      choose({ rank: data.ranks[order[Math.max(0, Math.min(order.length - 1, place + step))]] });
    };
  };
}
