// The page of one job. It draws every part again whenever the reader chooses something.
import { chooserPart } from "./chooser.js";
import { byId } from "./dom.js";
import { ROOT_FRAME, flamePart } from "./flame.js";
import { heatPart } from "./heat.js";
import { MEMORIES, viewOfLeak } from "./model.js";
import { panelsPart } from "./panels.js";
import { peakPart } from "./peak.js";
import { SITE_ORDERS, sitesPart } from "./sites.js";
import { TEXT_FIELD, followAddress, oneOf, startPage } from "./start.js";
import { timelinePart } from "./timeline.js";
import { verdictPart } from "./verdict.js";

/** @import { Choice, Data, Fields } from "./types" */

/** @type {(data: Data) => Fields<Choice>} */
const fieldsOf = (data) => ({
  rank: oneOf([null, ...data.ranks], (rank) => String(rank?.rank)),
  leak: oneOf([null, ...data.leaks], (leak) => String(leak && data.leaks.indexOf(leak) + 1)),
  site: oneOf([null, ...data.sites.map(({ id }) => id)]),
  figure: oneOf(d3.range(data.figures.length), (index) => data.figures[index]?.name),
  byNode: oneOf([false, true]),
  toLimit: oneOf([false, true]),
  range: {
    write: (range) => range.join("_"),
    read: (text) => {
      const [from, to] = text.split("_").map(Number);
      return Number.isFinite(from + to) ? [from, to] : undefined;
    },
  },
  mode: oneOf(["peak", "end", "growth", ...(data.ranks.length > 1 ? ["median"] : [])]),
  memory: oneOf(Object.keys(MEMORIES)),
  zoom: oneOf(d3.range(ROOT_FRAME, data.frames.length)),
  search: TEXT_FIELD,
  order: oneOf(SITE_ORDERS),
  withMpi: oneOf([false, true]),
  allSites: oneOf([false, true]),
});

startPage((/** @type {Data} */ data) => {
  /** @type {Choice} */
  const first = {
    rank: null,
    leak: null,
    site: null,
    byNode: false,
    toLimit: false,
    range: data.job.judged_s,
    mode: "peak",
    zoom: ROOT_FRAME,
    search: "",
    order: "",
    withMpi: false,
    allSites: false,
    ...viewOfLeak(data, data.ran_out_on_device ? { kind: "device", is_on_device: true } : data.leaks[0]),
  };
  const choose = followAddress(first, fieldsOf(data), (choice) => parts.forEach((draw) => draw(choice)));
  document.body.classList.toggle("no-program", !data.job.has_program);
  if (data.figures[first.figure]?.name === "device") byId("peaks").before(byId("devices"), byId("beside-devices"));
  const ofProgram = data.job.has_program ? [timelinePart, heatPart, peakPart, flamePart, sitesPart] : [];
  const parts = [verdictPart, chooserPart, ...ofProgram, panelsPart].map((part) => part(data, choose));
  choose({});
});
