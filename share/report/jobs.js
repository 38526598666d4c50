// The page of many jobs: the text's tables, the peaks of one program, and bars for what was asked and used.
import { byId, inputById, make, refill, tableOf, toggle } from "./dom.js";
import { drawRuns } from "./runs.js";
import { TEXT_FIELD, followAddress, oneOf, startPage } from "./start.js";
import { countText } from "./text.js";

/** @import { Jobs } from "./types" */

const ROWS_AT_FIRST = 15;
const MOST_ROWS = 2000;

/** One for each row of the table. @type {(table: HTMLElement, bars: [number, number][], most: number) => void} */
function addBars(table, bars, most) {
  const [headings, ...rows] = table.querySelectorAll("tr");
  headings.append(make("th", {}, "used, out of what was asked"));
  rows.forEach((row, index) => {
    const parts = bars[index].map((figure) => make("div", { style: `width: ${(100 * figure) / most}%` }));
    row.append(make("td", { class: "wide" }, make("div", { class: "bar charge" }, ...parts)));
  });
}

startPage((/** @type {Jobs} */ data) => {
  const [filter, program] = ["filter", "program"].map(inputById);
  byId("headline").textContent = data.headline;
  byId("runs").hidden = data.programs.length === 0;
  data.programs.forEach(({ name, runs }, index) =>
    program.append(make("option", { value: `${index}` }, `${name} (${countText(runs.length)})`)),
  );

  const first = { program: 0, filter: "", whole: "" };
  const fields = {
    program: oneOf(d3.range(data.programs.length), (index) => data.programs[index]?.name),
    filter: TEXT_FIELD,
    whole: oneOf(data.tables.map(({ id }) => id)),
  };
  const choose = followAddress(first, fields, (choice) => {
    program.value = String(choice.program);
    if (filter.value !== choice.filter) filter.value = choice.filter;
    if (data.programs.length > 0) drawRuns(data.programs[choice.program].runs);
    const sections = data.tables.map((table) => sectionOf(table, choice));
    const findings = data.tables.filter(({ id }) => id === "deaths" || id === "leaks").length;
    refill(byId("findings"), sections.slice(0, findings));
    refill(byId("tables"), sections.slice(findings));
  });
  filter.addEventListener("input", () => choose({ filter: filter.value }, false));
  program.addEventListener("change", () => choose({ program: Number(program.value) }));

  /** @type {(table: Jobs["tables"][number], choice: typeof first) => HTMLElement} */
  function sectionOf({ id, title, alignment, rows: [headings, ...rows], left_out, note }, choice) {
    const wanted = choice.filter.trim().toLowerCase();
    const found = d3
      .range(rows.length)
      .filter((index) => rows[index].some((cell) => cell.toLowerCase().includes(wanted)));
    const isWhole = choice.whole === id;
    const shown = found.slice(0, isWhole ? MOST_ROWS : ROWS_AT_FIRST);
    const table = tableOf([headings, ...shown.map((index) => rows[index])], alignment);
    const bars = data.bars[id];
    if (bars)
      addBars(
        table,
        shown.map((index) => bars[index]),
        d3.max(bars.flat()) || 1,
      );
    const more = toggle(`more-${id}`, isWhole, () => choose({ whole: isWhole ? "" : id }), "List more");
    const all = rows.length + left_out;
    const count = shown.length < all ? `${countText(shown.length)} of ${countText(all)} are listed. ` : "";
    const head = make("div", { class: "head" }, make("h2", {}, title), found.length > ROWS_AT_FIRST ? more : "");
    return make("section", { id: `of-${id}` }, head, table, make("p", { class: "note" }, count + note));
  }
  choose({});
});
