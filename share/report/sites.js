// The table of sites, which sorts by any column.
import { byId, inputById, make, numberCell, refill, toggle } from "./dom.js";
import { figuresOf, memoryOf } from "./model.js";
import { countText, estimateText, objectsText, sizeText } from "./text.js";

/** @import { Data, Rank, Site } from "./types" */

const SITES_AT_FIRST = 15;
/** @type {[keyof Site, string, string][]} */
const SITE_COLUMNS = [
  ["name", "Site", ""],
  ["at_peak", "At the peak", "number"],
  ["live", "At the end", "number"],
  ["allocations", "Allocations", "number"],
  ["ranks", "Ranks", "number"],
  ["kind", "Kind", ""],
];

/** The page holds no errors for one rank, so NaN stands for one that is not 0. @type {(data: Data, rank: Rank) => Site[]} */
function sitesOfRank(data, rank) {
  const sites = new Map(data.sites.map((site) => [site.id, { ...site, at_peak: 0, live: 0, allocations: 0 }]));
  for (const [stack, figures] of figuresOf(rank)) {
    const site = sites.get(data.stacks[stack][2]);
    if (!site) continue;
    for (const key of /** @type {const} */ (["at_peak", "live", "allocations"])) {
      site[key] += figures[key];
      if (site[`${key}_error`] !== 0) site[`${key}_error`] = NaN;
    }
  }
  return [...sites.values()].filter(({ allocations }) => allocations > 0);
}

/** @type {(site: Site, key: "at_peak" | "live" | "allocations") => HTMLElement} */
function figureCell(site, key) {
  const text = key === "allocations" ? countText : site.kind === "mpi_object" ? objectsText : sizeText;
  const error = site[`${key}_error`];
  const cell = numberCell(Number.isNaN(error) ? `≈ ${text(site[key])}` : estimateText(site[key], error, text));
  cell.dataset.value = String(site[key]);
  cell.title = countText(site[key]);
  return cell;
}

/** @type {import("./types").Part} */
export function sitesPart(data, choose) {
  byId("sites").hidden = data.sites.length === 0;
  const [withMpi, showAll] = ["with-mpi", "all-sites"].map(inputById);
  for (const input of [withMpi, showAll]) input.addEventListener("change", () => choose({}));
  /** @type {{ key: keyof Site, isDescending: boolean }} */
  let sorting = { key: "at_peak", isDescending: true };

  const headings = () =>
    SITE_COLUMNS.map(([key, label, style]) => {
      const isSorted = key === sorting.key;
      const button = make("button", { id: `sort-${key}`, type: "button" }, label);
      button.addEventListener("click", () => {
        sorting = { key, isDescending: isSorted ? !sorting.isDescending : style === "number" };
        choose({});
      });
      const order = !isSorted ? "none" : sorting.isDescending ? "descending" : "ascending";
      return make("th", { scope: "col", class: style, "aria-sort": order }, button);
    });

  return (choice) => {
    const { key, isDescending } = sorting;
    const sites = (choice.rank ? sitesOfRank(data, choice.rank) : data.sites)
      .filter((site) => withMpi.checked || !site.is_mpi || site.id === choice.site)
      .sort((a, b) => (isDescending ? d3.descending : d3.ascending)(a[key], b[key]));
    const shown = sites.filter((site, place) => showAll.checked || place < SITES_AT_FIRST || site.id === choice.site);
    const rows = shown.map((site) => {
      const isChosen = site.id === choice.site;
      const onPress = () =>
        choose({ site: isChosen ? null : site.id, memory: memoryOf(site.is_inside ? "pool" : site.kind) });
      const name = toggle(`site-${site.id}`, isChosen, onPress, site.name);
      return make(
        "tr",
        { class: isChosen ? "chosen" : "" },
        make("td", { class: "name" }, name, make("span", { class: "faint" }, ` ${site.place} ${site.origin}`)),
        figureCell(site, "at_peak"),
        figureCell(site, "live"),
        figureCell(site, "allocations"),
        numberCell(countText(site.ranks)),
        make("td", {}, site.kind),
      );
    });
    refill(byId("site-headings"), headings());
    refill(byId("site-rows"), rows);
    byId("sites-note").textContent = [
      choice.rank ? `Bytes requested by rank ${choice.rank.rank}.` : "Bytes requested, summed over ranks.",
      choice.rank && !choice.rank.is_whole ? "Only its largest stacks are counted." : "",
      shown.length < sites.length ? `${shown.length} of ${countText(sites.length)} are listed.` : "",
      data.sites.length < data.sites_found ? `The job has ${countText(data.sites_found)}; these are the largest.` : "",
      "Choose one to mark its stacks above.",
    ].join(" ");
  };
}
