// Reads the page's data. Nothing here draws.

/** @import { Choice, Data, Figures, Holdings, Leak, PackedCurve, Rank } from "./types" */

/** The kinds that may be added up. @type {Record<string, { label: string, kinds: string[] }>} */
export const MEMORIES = {
  host: { label: "Host memory", kinds: ["heap", "mapped", "pinned", "shared"] },
  device: { label: "Device memory", kinds: ["device", "managed"] },
  pool: { label: "Inside other blocks", kinds: ["pool"] },
  mpi_object: { label: "MPI objects", kinds: ["mpi_object"] },
};

/** @param {string} kind */
export const memoryOf = (kind) => Object.keys(MEMORIES).find((key) => MEMORIES[key].kinds.includes(kind)) ?? "host";

/** @type {(data: Data, number: number | null) => Rank | null} */
export const rankNumbered = (data, number) => data.ranks.find((rank) => rank.rank === number) ?? null;

/**
 * The figure and the kind of memory in which that leak shows.
 * @type {(data: Data, leak?: Pick<Leak, "kind" | "is_on_device">) => Pick<Choice, "figure" | "memory">}
 */
export function viewOfLeak(data, leak) {
  const figure = data.figures.findIndex(({ name }) => name === (leak?.is_on_device ? "device" : "resident"));
  return { figure: Math.max(0, figure), memory: memoryOf(leak?.kind ?? "") };
}

/** The chosen range, in order and within the job. @type {(data: Data, choice: Choice) => number[]} */
export const spanOf = (data, choice) =>
  choice.range.map((seconds) => Math.max(0, Math.min(data.job.duration_s, seconds))).sort(d3.ascending);

/** @param {Data} data */
export const allRanksText = (data) => data.some_ranks || "all ranks";

/** NaN where there is no value. @param {PackedCurve} packed */
export function unpackCurve(packed) {
  const values = new Float32Array(packed.length - 1);
  for (let i = 0; i < values.length; i++) values[i] = packed[i + 1] < 0 ? NaN : (packed[i + 1] * packed[0]) / 1000;
  return values;
}

/**
 * Remembers what a function of one argument gave.
 * @template Key, Value
 * @param {(key: Key) => Value} compute
 * @returns {(key: Key) => Value}
 */
export function remembered(compute) {
  const known = new Map();
  return (key) => (known.has(key) ? known : known.set(key, compute(key))).get(key);
}

export const curvesOf = remembered((/** @type {Data["figures"][number]} */ figure) => figure.curves.map(unpackCurve));

/** @type {(data: Data, curves: Float32Array[]) => Float32Array[]} */
export function sumByNode(data, curves) {
  const sums = data.nodes.map(() => new Float32Array(curves[0].length).fill(NaN));
  curves.forEach((curve, index) => {
    const sum = sums[data.ranks[index].node];
    curve.forEach((value, cell) => (sum[cell] = Number.isNaN(value) ? sum[cell] : (sum[cell] || 0) + value));
  });
  return sums;
}

/**
 * The ranks may reach their highest in a cell at different moments, so the node's own peak bounds their sum.
 * @type {(data: Data, sums: Float32Array[]) => Float32Array[]}
 */
export function withPeaksOfNodes(data, sums) {
  data.nodes.forEach(({ peak, peak_at_s, is_whole }, index) => {
    if (peak === null) return;
    const sum = (sums[index] = sums[index].map((value) => Math.min(value, peak)));
    const cell = Math.floor((Math.max(0, peak_at_s) / data.job.duration_s) * sum.length) || 0;
    if (is_whole) sum[Math.min(cell, sum.length - 1)] = peak;
  });
  return sums;
}

/** For each cell, that quantile of the curves. @type {(curves: Float32Array[], shares: number[]) => Float32Array[]} */
function quantiles(curves, shares) {
  const results = shares.map(() => new Float32Array(curves[0].length));
  const column = new Float32Array(curves.length);
  for (let cell = 0; cell < curves[0].length; cell++) {
    let count = 0;
    for (const curve of curves) if (!Number.isNaN(curve[cell])) column[count++] = curve[cell];
    const sorted = column.subarray(0, count).sort();
    shares.forEach((share, i) => (results[i][cell] = count ? sorted[Math.floor(share * (count - 1))] : NaN));
  }
  return results;
}

/** The few curves that lie far from the rest, and the band that the rest make. @param {Float32Array[]} curves */
export function bandOf(curves) {
  const MOST_APART = 4;
  if (curves.length < 3) return { apart: curves.map((_, index) => index), band: null };
  const [median] = quantiles(curves, [0.5]);
  const distances = curves.map((curve) =>
    curve.reduce((sum, value, cell) => sum + (Math.abs(value - median[cell]) || 0), 0),
  );
  const far = Math.max(5 * (d3.median(distances) ?? 0), 0.1 * d3.sum(median));
  const apart = d3
    .range(curves.length)
    .filter((index) => distances[index] > far)
    .sort((a, b) => distances[b] - distances[a])
    .slice(0, MOST_APART);
  const rest = curves.filter((_, index) => !apart.includes(index));
  return { apart, band: quantiles(rest, [0, 0.25, 0.5, 0.75, 1]) };
}

/** By stack. @param {Holdings} holdings */
export function figuresOf({ rows }) {
  /** @type {Map<number, Figures>} */
  const figures = new Map();
  for (let i = 0; i < rows.length; i += 4)
    figures.set(rows[i], { at_peak: rows[i + 1], live: rows[i + 2], allocations: rows[i + 3] });
  return figures;
}

/** @type {(data: Data, rank: Rank, median: Rank) => [number, number][]} */
function excessOver(data, rank, median) {
  const excess = new Map([...figuresOf(rank)].map(([stack, figures]) => [stack, figures.at_peak]));
  for (const [stack, figures] of figuresOf(median)) {
    // Where the rank names only its largest stacks, the others are in the sum of their kind.
    const counterpart = excess.has(stack) || rank.is_whole ? stack : data.stacks[stack][1];
    excess.set(counterpart, (excess.get(counterpart) ?? 0) - figures.at_peak);
  }
  return [...excess];
}

/** @type {(data: Data, choice: Choice) => Rank | null} */
export const rankInFocus = (data, choice) => choice.rank ?? rankNumbered(data, data.largest_rank);

/**
 * Each stack with what the flame graph is to show of it. Null if the page does not have that.
 * @type {(data: Data, choice: Choice) => [number, number][] | null}
 */
export function valuesByStack(data, choice) {
  const holdings = choice.rank ?? data.all;
  if (choice.mode === "growth") {
    const [fromS, toS] = spanOf(data, choice);
    const growth = (/** @type {PackedCurve} */ packed) => {
      const levels = unpackCurve(packed);
      const steps = levels.length - 2;
      // Rounded up, so that a range which begins after start-up has none of that.
      const at = (/** @type {number} */ s) => levels[Math.ceil((s / data.job.duration_s) * steps)];
      // What is freed on the way out has still grown.
      const teardownS = holdings.teardown_s ?? Infinity;
      const reachesEnd = fromS < teardownS && toS + data.job.duration_s / steps >= teardownS;
      return Math.round(Math.max(at(toS), reachesEnd ? levels[levels.length - 1] : 0) - at(fromS));
    };
    return holdings.history?.map(([stack, packed]) => [stack, growth(packed)]) ?? null;
  }
  if (choice.mode === "median") {
    const [rank, median] = [rankInFocus(data, choice), rankNumbered(data, data.median_rank)];
    return rank && median ? excessOver(data, rank, median) : [];
  }
  return [...figuresOf(holdings)].map(([stack, { at_peak, live }]) => [stack, choice.mode === "end" ? live : at_peak]);
}

/** The rate at which those ranks leak together. @type {(leak: Leak, counts: (rank: number) => boolean) => number} */
export const leakRate = (leak, counts) => d3.sum(leak.rates.filter((_, index) => counts(leak.ranks[index])));
