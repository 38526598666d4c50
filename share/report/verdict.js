// The head of the page: the job, the verdict, and the leaks to choose from.
import { byId, make, numberCell, refill, toggle } from "./dom.js";
import { figureFor, memoryOf, rankNumbered } from "./model.js";
import { rateText, sizeText, timeText } from "./text.js";

const VERDICT_SIGNS = { oom: "✕", failed: "✕", leak: "▲", clear: "✓", unknown: "?" };

/** @type {import("./types").Part} */
export function verdictPart(data, choose) {
  const { job } = data;
  document.title = `memtrace: ${job.command}`;
  byId("command").textContent = job.command;
  byId("headline").textContent = job.headline;
  const started = new Date(job.started_unix_s * 1000).toISOString().slice(0, 16).replace("T", " ");
  const tags = Object.entries(job.tags).map(([name, value]) => `${name}=${value}`);
  byId("about").textContent = [`memtrace ${job.version}`, `job ${job.id}`, `${started} UTC`, ...tags].join(" · ");

  for (const { kind, title, details } of data.verdict) {
    const sign = make("span", { class: "sign", "aria-hidden": "true" }, VERDICT_SIGNS[kind]);
    const words = make("div", {}, make("h2", {}, title), details && make("pre", { tabindex: "0" }, details));
    byId("verdict").append(make("div", { class: `finding ${kind}` }, sign, words));
  }
  byId("warnings").append(...job.warnings.map((warning) => make("li", {}, `Warning: ${warning}.`)));
  byId("leaks").hidden = data.leaks.length === 0;
  if (data.leaks_found > data.leaks.length)
    byId("leaks-note").textContent = `These are the worst of ${data.leaks_found}. memtrace leaks --all lists the rest.`;

  /** @param {import("./types").Leak} leak */
  function chooseLeak(leak) {
    const rank = rankNumbered(data, leak.fastest);
    choose({ leak, site: leak.site, rank, mode: "growth", memory: memoryOf(leak.kind), figure: figureFor(data, leak) });
  }

  return (choice) => {
    const rows = data.leaks.map((leak, index) => {
      const isChosen = leak === choice.leak;
      const onPress = () => (isChosen ? choose({ leak: null, site: null, rank: null }) : chooseLeak(leak));
      const name = toggle(`leak-${index}`, isChosen, onPress, leak.name);
      return make(
        "tr",
        { class: isChosen ? "chosen" : "", title: leak.note },
        make("td", { class: "name" }, name, make("span", { class: "faint" }, ` ${leak.place}`)),
        make("td", {}, leak.where),
        numberCell(rateText(leak)),
        numberCell(sizeText(leak.live)),
        numberCell(leak.seconds_to_limit === null ? "unknown" : timeText(leak.seconds_to_limit)),
        make("td", {}, leak.kind),
        make("td", {}, leak.confidence),
      );
    });
    refill(byId("leak-rows"), rows);
  };
}
