// Unpacks the data, and draws every part again whenever the reader chooses something.
import { chooserPart } from "./chooser.js";
import { byId } from "./dom.js";
import { flamePart } from "./flame.js";
import { heatPart } from "./heat.js";
import { figureFor } from "./model.js";
import { panelsPart } from "./panels.js";
import { peakPart } from "./peak.js";
import { sitesPart } from "./sites.js";
import { timelinePart } from "./timeline.js";
import { verdictPart } from "./verdict.js";

/** @returns {Promise<import("./types").Data>} */
function unpackData() {
  const text = atob(byId("data").textContent ?? "");
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function start() {
  const data = await unpackData();
  /** @type {import("./types").Choice} */
  const choice = {
    rank: null,
    leak: null,
    site: null,
    figure: figureFor(data, data.leaks[0]),
    byNode: false,
    toLimit: false,
    range: data.job.judged_s,
    mode: "peak",
    memory: "host",
  };
  /** @type {import("./types").Choose} */
  const choose = (change) => {
    Object.assign(choice, change);
    for (const draw of parts) draw(choice);
  };
  byId("page").hidden = false;
  document.body.classList.toggle("no-program", !data.job.has_program);
  const ofProgram = data.job.has_program ? [timelinePart, heatPart, peakPart, flamePart, sitesPart] : [];
  const parts = [verdictPart, chooserPart, ...ofProgram, panelsPart].map((part) => part(data, choose));
  choose({});
  let width = document.body.clientWidth;
  new ResizeObserver(() => {
    if (width !== document.body.clientWidth) requestAnimationFrame(() => choose({}));
    width = document.body.clientWidth;
  }).observe(document.body);
  byId("waiting").remove();
}

start().catch((error) => {
  byId("waiting").textContent = `This page was cut short in copying, or this browser is older than 2023. (${error})`;
  throw error;
});
