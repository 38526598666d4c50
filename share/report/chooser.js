// The bar that says which rank the page shows.
import { byId, inputById } from "./dom.js";
import { rankNumbered } from "./model.js";
import { countText, sizeText } from "./text.js";

/** @type {import("./types").Part} */
export function chooserPart(data, choose) {
  const input = inputById("rank");
  input.addEventListener("change", () => {
    const typed = input.value.trim();
    const rank = typed === "" ? null : rankNumbered(data, Number(typed));
    if (rank || typed === "") choose({ rank });
    else byId("showing").textContent = `This page has no rank ${typed}.`;
  });
  byId("all-ranks").addEventListener("click", () => choose({ rank: null, leak: null, site: null }));
  for (const [id, number] of Object.entries({
    largest: data.largest_rank,
    median: data.median_rank,
    failed: data.failed_rank,
  })) {
    byId(`${id}-rank`).hidden = number === null;
    byId(`${id}-rank`).addEventListener("click", () => choose({ rank: rankNumbered(data, number) }));
  }
  byId("chooser").hidden = data.ranks.length < 2;

  return ({ rank }) => {
    input.value = rank ? String(rank.rank) : "";
    byId("showing").textContent = rank
      ? `Rank ${rank.rank} on ${data.nodes[rank.node].host}: peak ${sizeText(rank.peak)}, ${rank.end}`
      : data.some_ranks
        ? `Only ${data.some_ranks}`
        : `All ${countText(data.ranks.length)} ranks`;
  };
}
