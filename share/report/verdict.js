// What the page says in words: the job, the verdict, the leaks to choose from, and the sections that have no chart.
import { byId, make, numberCell, refill, toggle } from "./dom.js";
import { ROOT_FRAME } from "./flame.js";
import { rankNumbered, viewOfLeak } from "./model.js";
import { dateText, timeText } from "./text.js";

const VERDICT_SIGNS = { oom: "✕", failed: "✕", leak: "▲", clear: "✓", unknown: "?" };
/** The others follow the sites. @type {Record<string, string>} */
const SECTION_PLACES = { doubts: "beside-leaks", copies: "beside-devices", caches: "beside-devices" };

/** @param {import("./types").Data} data */
function writeFindings(data) {
  for (const { kind, title, details } of data.verdict) {
    const sign = make("span", { class: "sign", "aria-hidden": "true" }, VERDICT_SIGNS[kind]);
    const words = make("div", {}, make("h2", {}, title), details && make("pre", { tabindex: "0" }, details));
    byId("verdict").append(make("div", { class: `finding ${kind}` }, sign, words));
  }
  const [need, ...more] = data.need.split("\n");
  byId("need").append(make("strong", {}, need), more.join(""));
  byId("need").hidden = !need;
  const isSaid = (/** @type {string} */ text) => data.verdict.some(({ details }) => details.includes(text));
  const gaps = data.gaps.filter(({ text }) => !isSaid(text)).map(({ text }) => `Gap: ${text}.`);
  byId("warnings").append(...[...gaps, ...data.warnings].map((text) => make("li", {}, text)));
  for (const { id, title, text } of data.sections) {
    const heading = make("div", { class: "head" }, make("h2", {}, title));
    const section = make("section", { "data-of": id }, heading, text && make("pre", { tabindex: "0" }, text));
    byId(SECTION_PLACES[id] ?? "beside-sites").append(section);
  }
}

/** @type {import("./types").Part} */
export function verdictPart(data, choose) {
  const { job } = data;
  document.title = `memtrace: ${job.command}`;
  byId("command").textContent = job.command;
  byId("headline").textContent = job.headline;
  byId("scope").textContent = data.scope;
  const tags = Object.entries(job.tags).map(([name, value]) => `${name}=${value}`);
  const about = [`memtrace ${job.version}`, `job ${job.id}`, `${dateText(job.started_unix_s)} UTC`, ...tags];
  byId("about").textContent = about.join(" · ");
  writeFindings(data);

  byId("leaks").hidden = data.leaks.length === 0;
  const hasStates = data.leaks.some(({ state }) => state);
  byId("leak-state").hidden = !hasStates;
  if (data.leaks_found > data.leaks.length)
    byId("leaks-note").textContent = `These are the worst of ${data.leaks_found}. memtrace leaks --all lists the rest.`;

  /** Nothing that was chosen before may hide it. @param {import("./types").Leak} leak */
  function chooseLeak(leak) {
    const unhidden = { zoom: ROOT_FRAME, search: "", range: job.judged_s };
    const rank = rankNumbered(data, leak.fastest);
    choose({ leak, site: leak.site, rank, mode: "growth", ...unhidden, ...viewOfLeak(data, leak) });
  }

  return (choice) => {
    const rows = data.leaks.map((leak, index) => {
      const isChosen = leak === choice.leak;
      const onPress = () => (isChosen ? choose({ leak: null, site: null, rank: null }) : chooseLeak(leak));
      const name = toggle(`leak-${index}`, isChosen, onPress, leak.name);
      return make(
        "tr",
        { class: isChosen ? "chosen" : "" },
        make("td", { class: "name" }, name, make("span", { class: "faint" }, ` ${leak.place}`)),
        make("td", {}, leak.where),
        numberCell(leak.rate),
        numberCell(leak.live),
        numberCell(timeText(leak.since_s)),
        numberCell(leak.seconds_to_limit === null ? "unknown" : timeText(leak.seconds_to_limit)),
        make("td", {}, leak.kind),
        make("td", {}, leak.confidence),
        hasStates ? make("td", { class: "wraps" }, leak.state) : "",
      );
    });
    refill(byId("leak-rows"), rows);
    byId("leak-text").textContent = choice.leak?.text ?? "";
  };
}
