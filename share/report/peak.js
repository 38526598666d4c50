// What a rank's peak was made of, and how near the nodes came to their limits.
import { byId, make, numberCell, refill } from "./dom.js";
import { rankInFocus } from "./model.js";
import { countText, sizeText, timeText } from "./text.js";

const NODES_LISTED = 8;

/** @type {(label: string, share: number, text: string) => HTMLElement} */
function barRow(label, share, text) {
  const bar = make("div", { class: "bar" }, make("div", { style: `width: ${100 * Math.min(share, 1)}%` }));
  return make(
    "tr",
    {},
    make("th", { scope: "row", title: label }, label),
    make("td", { class: "wide" }, bar),
    numberCell(text),
  );
}

/** @type {import("./types").Part} */
export function peakPart(data) {
  byId("peaks").hidden = data.ranks.length === 0;
  const nodes = [...data.nodes].sort((a, b) => (b.peak ?? 0) - (a.peak ?? 0));

  return (choice) => {
    const rank = rankInFocus(data, choice);
    if (!rank) return;
    const parts = data.parts.map((label, index) => ({ label, bytes: rank.parts?.[index] ?? 0 }));
    const own = rank.own_is_apart ? parts.pop() : undefined;
    const total = d3.sum(parts, ({ bytes }) => bytes);
    const listed = parts.filter(({ bytes }) => bytes > 0).sort((a, b) => b.bytes - a.bytes);
    const when = rank.peak === null ? "" : ` at ${timeText(rank.peak_at_s)}`;
    byId("peak-title").textContent = `The peak of rank ${rank.rank}: ${sizeText(rank.peak)}${when}`;
    refill(
      byId("parts"),
      listed.map(({ label, bytes }) => barRow(label, bytes / total, sizeText(bytes))),
    );
    byId("parts-note").textContent = rank.parts
      ? `Resident memory, ${sizeText(total)} in all.${own?.bytes ? ` No part of the need: ${sizeText(own.bytes)} of ${own.label}.` : ""}`
      : "Its parts are unknown: they were never read.";

    byId("owners").hidden = rank.owners?.length === 0;
    byId("owners-title").textContent = `The largest owners of rank ${rank.rank}'s peak`;
    byId("owners-note").textContent = rank.owners ? "" : `memtrace peak --ranks ${rank.rank} shows them.`;
    refill(
      byId("owner-rows"),
      (rank.owners ?? []).map(([owner, place, bytes]) =>
        barRow(place ? `${owner}: ${place}` : owner, bytes / total, sizeText(bytes)),
      ),
    );

    const its = data.nodes[rank.node];
    const shown = [its, ...nodes.filter((node) => node !== its).slice(0, NODES_LISTED - 1)];
    refill(
      byId("nodes"),
      shown.map(({ host, peak, limit }) =>
        barRow(
          host,
          (peak ?? 0) / (limit ?? Infinity),
          limit ? `${sizeText(peak)} of ${sizeText(limit)}` : sizeText(peak),
        ),
      ),
    );
    const which =
      nodes.length > shown.length ? ` This rank's node, then the largest of ${countText(nodes.length)}.` : "";
    byId("nodes-note").textContent =
      `The job's processes at one moment, shared pages once.${which}${shown.every(({ is_whole }) => is_whole) ? "" : " That takes in the ranks that this page leaves out."}`;
  };
}
