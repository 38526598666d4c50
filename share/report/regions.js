// The regions of one rank, as lanes of bands on the timeline's scale.
import { drawingIn } from "./chart.js";
import { byId } from "./dom.js";
import { countText, timeText } from "./text.js";

/** @import { Choice, Data } from "./types" */
/** @import { Scale } from "./chart.js" */

const LANE_HEIGHT = 18;

/** @type {(data: Data, choice: Choice, x: Scale) => void} */
export function drawRegions(data, choice, x) {
  const of = (/** @type {number | null | undefined} */ rank) => data.regions.find((each) => each.rank === rank);
  const shown = of(choice.rank?.rank) ?? of(data.largest_rank) ?? data.regions[0];
  byId("regions").hidden = !shown;
  if (!shown) return;
  const some = shown.found > shown.lanes.length ? `: the ${shown.lanes.length} longest of ${shown.found}` : "";
  byId("regions-title").textContent = `Regions${data.ranks.length > 1 ? ` of rank ${shown.rank}` : ""}${some}`;

  const layer = drawingIn(byId("region-lanes"), shown.lanes.length * LANE_HEIGHT);
  shown.lanes.forEach(({ name, bands }, index) => {
    const lane = layer
      .append("g")
      .attr("class", "lane")
      .attr("transform", `translate(0,${index * LANE_HEIGHT})`);
    for (const [fromS, toS, calls] of bands) {
      lane
        .append("rect")
        .attr("class", calls > 1 ? "joined" : "")
        .attr("x", x(Math.max(0, fromS)))
        .attr("width", Math.max(1, x(toS) - x(Math.max(0, fromS))))
        .attr("height", LANE_HEIGHT - 2)
        .append("title")
        .text(`${name}: ${calls > 1 ? `${countText(calls)} calls, ` : ""}${timeText(fromS)} to ${timeText(toS)}`);
    }
    const start = x(Math.max(0, bands[0]?.[0] ?? 0)) + 4;
    lane
      .append("text")
      .attr("x", Math.max(0, Math.min(start, x.range()[1] - 7 * name.length)))
      .attr("y", LANE_HEIGHT - 6)
      .text(name);
  });
}
