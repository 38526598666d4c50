// The flame graph, with callers above what they call.
import { byId, inputById, make, refill } from "./dom.js";
import { MEMORIES, allRanksText, rankInFocus, spanOf, valuesByStack } from "./model.js";
import { objectsText, sizeText, timeText } from "./text.js";

/** @import { Choice, Data } from "./types" */
/** @typedef {{ frame: number, own: number, ofSite: number, children: Call[] }} Call */
/** @typedef {d3.HierarchyRectangularNode<Call>} Box */

const FLAME_ROW = 22;
export const ROOT_FRAME = -1;

/** @type {(data: Data, choice: Choice, values: [number, number][]) => Box} */
function layOut(data, choice, values) {
  /** @type {Map<number, Call>} */
  const calls = new Map([[ROOT_FRAME, { frame: ROOT_FRAME, own: 0, ofSite: 0, children: [] }]]);
  /** @type {(frame: number) => Call} */
  const callOf = (frame) => {
    let call = calls.get(frame);
    if (!call) {
      calls.set(frame, (call = { frame, own: 0, ofSite: 0, children: [] }));
      callOf(data.frames[frame][0]).children.push(call);
    }
    return call;
  };
  for (const [stack, value] of values) {
    const [frame, kind, site] = data.stacks[stack];
    if (value <= 0 || !MEMORIES[choice.memory].kinds.includes(data.kinds[kind])) continue;
    callOf(frame).own += value;
    if (site === choice.site) callOf(frame).ofSite += value;
  }
  const root = d3.hierarchy(callOf(ROOT_FRAME)).sum((call) => call.own);
  root.sort((a, b) => (b.value ?? 0) - (a.value ?? 0));
  root.eachAfter((box) => box.parent && (box.parent.data.ofSite += box.data.ofSite));
  return /** @type {Box} */ (d3.partition()(root));
}

/** @type {(data: Data, choice: Choice) => string} */
function captionOf(data, choice) {
  const who = choice.rank
    ? `rank ${choice.rank.rank}`
    : data.ranks.length > 1 || data.some_ranks
      ? allRanksText(data)
      : "the program";
  const [from, to] = spanOf(data, choice).map(timeText);
  const captions = {
    peak: `What ${who} had asked for at the peak${!choice.rank && data.ranks.length > 1 ? ", each at its own" : ""}.`,
    end: `What ${who} still held at the end.`,
    growth: `What grew in ${who} from ${from} to ${to}. Drag on the chart above to choose another time.`,
    median: `What rank ${rankInFocus(data, choice)?.rank} had at its peak beyond the median rank, ${data.median_rank}.`,
  };
  return captions[/** @type {keyof captions} */ (choice.mode)];
}

/** @type {(box: Box, key: string, isShown: (box: Box) => boolean) => Box | undefined | null} */
function neighbourOf(box, key, isShown) {
  const siblings = box.parent?.children?.filter(isShown) ?? [];
  const place = siblings.indexOf(box);
  return {
    ArrowUp: box.parent,
    ArrowDown: box.children?.find(isShown),
    ArrowLeft: siblings[place - 1],
    ArrowRight: siblings[place + 1],
  }[key];
}

/** @type {(input: HTMLInputElement, ifEmpty: number) => number} */
const typedIn = (input, ifEmpty) => (input.value === "" ? ifEmpty : Number(input.value));

/** @type {import("./types").Part} */
export function flamePart(data, choose) {
  byId("stacks").hidden = data.all.rows.length === 0;
  const holder = byId("flame");
  const [mode, memory, search, from, to] = ["mode", "memory", "search", "from", "to"].map(inputById);
  const used = new Set(data.sites.map(({ kind, is_inside }) => (is_inside ? "pool" : kind)));
  for (const [value, { label, kinds }] of Object.entries(MEMORIES))
    if (value === "host" || kinds.some((kind) => used.has(kind))) memory.append(make("option", { value }, label));
  memory.hidden = memory.children.length < 2;
  if (data.ranks.length < 2) byId("mode-median").remove();
  mode.addEventListener("change", () => choose({ mode: mode.value }));
  memory.addEventListener("change", () => choose({ memory: memory.value }));
  /** What the reader has typed stays as it is. @type {Choice["range"] | undefined} */
  let typedRange;
  for (const input of [from, to]) {
    input.addEventListener("change", () =>
      choose({ range: (typedRange = [typedIn(from, 0), typedIn(to, data.job.duration_s)]) }),
    );
  }
  search.addEventListener("input", () => choose({ search: search.value }, false));
  const lineOf = (/** @type {Box} */ { data: { frame } }) =>
    frame === ROOT_FRAME ? ["all", ""] : data.lines[data.frames[frame][1]];

  /** @type {(root: Box, choice: Choice) => void} */
  function drawBoxes(root, choice) {
    const amount = choice.memory === "mpi_object" ? objectsText : sizeText;
    const share = (/** @type {number} */ value) => `${amount(value)}, ${d3.format(".1%")(value / (root.value || 1))}`;
    const boxes = root.value ? root.descendants() : [];
    const zoomed = boxes.find((box) => box.data.frame === choice.zoom) ?? root;
    const above = new Set(zoomed.ancestors());
    const x = d3.scaleLinear().domain([zoomed.x0, zoomed.x1]).range([0, holder.clientWidth]).clamp(true);
    const isShown = (/** @type {Box} */ box) =>
      above.has(box) || (box.depth > zoomed.depth && x(box.x1) - x(box.x0) >= 2);

    const wanted = choice.search.trim().toLowerCase();
    const matches = new Set(
      wanted ? boxes.filter((box) => box.parent && lineOf(box).join(" ").toLowerCase().includes(wanted)) : [],
    );
    const outermost = [...matches].filter((box) => !box.ancestors().some((each) => each !== box && matches.has(each)));
    byId("matched").textContent = wanted ? `Matches: ${share(d3.sum(outermost, (box) => box.value))}` : "";

    const zoomTo = (/** @type {Box} */ box) => choose({ zoom: box.data.frame });
    const shown = boxes.filter(isShown);
    const buttons = shown.map((box) => {
      const [name, place] = lineOf(box);
      const title = `${name}${place && ` (${place})`}: ${share(box.value ?? 0)}`;
      const width = x(box.x1) - x(box.x0);
      const isMarked = wanted ? matches.has(box) : box.data.ofSite > 0;
      const shade = [...name].reduce((sum, letter) => sum + letter.charCodeAt(0), 0) % 4;
      const button = make("button", {
        id: `frame${box.data.frame}`,
        class: isMarked ? "marked" : `shade-${shade}`,
        title,
        tabindex: box === zoomed ? "0" : "-1",
        "data-value": String(box.value),
        style: `left: ${x(box.x0)}px; top: ${box.depth * FLAME_ROW}px; width: ${width}px`,
      });
      if (width > 28) button.append(name, make("span", {}, ` ${place}${place && " · "}${amount(box.value ?? 0)}`));
      button.onclick = () => zoomTo(box);
      button.onfocus = button.onmouseenter = () => (byId("frame-reading").textContent = title);
      button.onkeydown = (event) => {
        if (event.key === "Escape") zoomTo(root);
        if (!event.key.startsWith("Arrow")) return;
        event.preventDefault();
        const next = neighbourOf(box, event.key, isShown);
        if (next) byId(`frame${next.data.frame}`).focus();
      };
      return button;
    });
    holder.style.height = `${((d3.max(shown, (box) => box.depth) ?? -1) + 1) * FLAME_ROW}px`;
    refill(holder, buttons);
  }

  return (choice) => {
    [mode.value, memory.value] = [choice.mode, choice.memory];
    if (search.value !== choice.search) search.value = choice.search;
    if (choice.range !== typedRange)
      [from.value, to.value] = choice.range.map((s) => (choice.range === data.job.judged_s ? s.toFixed(2) : String(s)));
    byId("range").hidden = choice.mode !== "growth";
    byId("frame-reading").textContent = "";
    const values = valuesByStack(data, choice);
    const root = layOut(data, choice, values ?? []);
    const rank = choice.rank;
    const remedy = `memtrace report --ranks ${rank?.rank} --html shows it all.`;
    byId("flame-note").textContent = !values
      ? `This page had no room for the history of this rank's stacks. ${remedy}`
      : captionOf(data, choice) +
        (root.value ? "" : " Nothing.") +
        (rank && !rank.is_whole ? ` Only its largest stacks are named. ${remedy}` : "");
    drawBoxes(root, choice);
  };
}
