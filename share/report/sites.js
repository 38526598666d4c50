// The table of sites, which sorts by any column.
import { byId, inputById, make, numberCell, refill, toggle } from "./dom.js";
import { ROOT_FRAME } from "./flame.js";
import { allRanksText, figuresOf, memoryOf } from "./model.js";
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

/** A column, with a minus if it descends. */
export const SITE_ORDERS = ["", ...SITE_COLUMNS.flatMap(([key]) => [key, `-${key}`])];

/** @param {Site} site */
const memoryOfSite = (site) => memoryOf(site.is_inside ? "pool" : site.kind);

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
  withMpi.addEventListener("change", () => choose({ withMpi: withMpi.checked }));
  showAll.addEventListener("change", () => choose({ allSites: showAll.checked }));

  /** @type {(sortedBy: string, isDescending: boolean) => HTMLElement[]} */
  const headings = (sortedBy, isDescending) =>
    SITE_COLUMNS.map(([key, label, style]) => {
      const isSorted = key === sortedBy;
      const button = make("button", { id: `sort-${key}`, type: "button" }, label);
      const descends = isSorted ? !isDescending : style === "number";
      button.addEventListener("click", () => choose({ order: descends ? `-${key}` : key }));
      const order = !isSorted ? "none" : isDescending ? "descending" : "ascending";
      return make("th", { scope: "col", class: style, "aria-sort": order }, button);
    });

  return (choice) => {
    [withMpi.checked, showAll.checked] = [choice.withMpi, choice.allSites];
    const key = /** @type {keyof Site} */ (choice.order.replace("-", "") || "at_peak");
    const isDescending = choice.order !== key;
    // Until the reader sorts them, those of the kind that the stacks show come first.
    const isLater = (/** @type {Site} */ site) => Number(!choice.order && memoryOfSite(site) !== choice.memory);
    const sites = (choice.rank ? sitesOfRank(data, choice.rank) : data.sites)
      .filter((site) => choice.withMpi || !site.is_mpi || site.id === choice.site)
      .sort((a, b) => isLater(a) - isLater(b) || (isDescending ? d3.descending : d3.ascending)(a[key], b[key]));
    const shown = sites.filter((site, place) => choice.allSites || place < SITES_AT_FIRST || site.id === choice.site);
    const rows = shown.map((site) => {
      const isChosen = site.id === choice.site;
      const onPress = () =>
        choose({ site: isChosen ? null : site.id, memory: memoryOfSite(site), zoom: ROOT_FRAME, search: "" });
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
    refill(byId("site-headings"), headings(key, isDescending));
    refill(byId("site-rows"), rows);
    byId("sites-note").textContent = [
      choice.rank
        ? `Bytes requested by rank ${choice.rank.rank}.`
        : `Bytes requested, summed over ${allRanksText(data)}.`,
      choice.rank && !choice.rank.is_whole ? "Only its largest stacks are counted." : "",
      shown.length < sites.length ? `${shown.length} of ${countText(sites.length)} are listed.` : "",
      data.sites.length < data.sites_found ? `The job has ${countText(data.sites_found)}; these are the largest.` : "",
      "Choose one to mark its stacks above.",
    ].join(" ");
  };
}
