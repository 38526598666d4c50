// The data that launcher/html puts in the page. Sizes are bytes, and times are seconds.

/** The largest value, then each in thousandths of that; -1 where there is none. */
export type PackedCurve = number[];

/** What one rank, or all together, held by stack. */
export interface Holdings {
  /** False if only its largest stacks are named. */
  is_whole: boolean;
  /** Four numbers for each stack: its index, at the peak, at the end, and allocations. */
  rows: number[];
  /** Stacks, with their levels at equal steps from 0 to the end. Null if the page had no room for them. */
  history: [number, PackedCurve][] | null;
}

export interface Rank extends Holdings {
  rank: number;
  node: number;
  peak: number | null;
  peak_at_s: number;
  end: string;
  /** In the order of Data.parts. */
  parts: number[] | null;
}

export interface Leak {
  site: number | null;
  name: string;
  place: string;
  kind: string;
  ranks: number[];
  rates: number[];
  where: string;
  fastest: number;
  bytes_per_s: number;
  count_per_s: number;
  live: number;
  confidence: string;
  seconds_to_limit: number | null;
  limit: string;
  note: string;
}

export interface Figures {
  at_peak: number;
  live: number;
  allocations: number;
}

export interface Site extends Figures {
  id: number;
  name: string;
  place: string;
  origin: string;
  kind: string;
  is_mpi: boolean;
  /** It lies in memory that another site has. */
  is_inside: boolean;
  ranks: number;
  at_peak_error: number;
  live_error: number;
  allocations_error: number;
}

export interface Chart {
  unit: string;
  /** What one step of its curves is in that unit. */
  scale: number;
  lines: { label: string; curve: PackedCurve }[];
}

/** A small chart or a table, of a rank or else of its node. */
export interface Panel {
  group: "devices" | "telemetry";
  host: string;
  rank: number | null;
  title: string;
  chart?: Chart;
  /** Its first row is its headings. */
  table?: string[][];
}

export interface Data {
  job: {
    command: string;
    has_program: boolean;
    headline: string;
    id: string;
    version: string;
    started_unix_s: number;
    duration_s: number;
    /** The time between start-up and teardown. */
    judged_s: [number, number];
    tags: Record<string, string>;
    warnings: string[];
  };
  verdict: { kind: "oom" | "failed" | "leak" | "clear" | "unknown"; title: string; details: string }[];
  leaks: Leak[];
  leaks_found: number;
  nodes: { host: string; peak: number | null; limit: number | null }[];
  ranks: Rank[];
  median_rank: number | null;
  largest_rank: number | null;
  failed_rank: number | null;
  parts: string[];
  /** Each has one curve for each rank: the most that it was in equal cells of time. */
  figures: { name: "resident" | "host" | "device"; curves: PackedCurve[] }[];
  marks: { name: string; time_s: number }[];
  /** Of a few ranks. A band is its start, its end, and the number of calls in it. */
  regions: { rank: number; found: number; lanes: { name: string; bands: [number, number, number][] }[] }[];
  sites: Site[];
  sites_found: number;
  kinds: string[];
  /** A function and its place. */
  lines: [string, string][];
  /** Its caller's index or -1, and its line. */
  frames: [number, number][];
  /** Its innermost frame, its kind, and its site or -1. The first few sum the smaller stacks of each kind. */
  stacks: [number, number, number][];
  all: Holdings;
  panels: Panel[];
}

/** What the reader has chosen. */
export interface Choice {
  rank: Rank | null;
  leak: Leak | null;
  site: number | null;
  /** An index into Data.figures. */
  figure: number;
  byNode: boolean;
  toLimit: boolean;
  range: [number, number];
  mode: string;
  memory: string;
}

export type Choose = (change: Partial<Choice>) => void;
/** Makes one part of the page, and returns what draws it for a choice. */
export type Part = (data: Data, choose: Choose) => (choice: Choice) => void;
