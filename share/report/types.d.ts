// The data that launcher/html puts in the page. Sizes are bytes, and times are seconds.

/** The largest value, then each in thousandths of that; -1 where there is none. */
export type PackedCurve = number[];

/** What one rank, or all together, held by stack. */
export interface Holdings {
  /** False if only its largest stacks are named. */
  is_whole: boolean;
  /** Four numbers for each stack: its index, at the peak, at the end, and allocations. */
  rows: number[];
  /** Stacks, with their levels at equal steps from 0 to the end, then before the teardown. Null if there was no room. */
  history: [number, PackedCurve][] | null;
  teardown_s?: number;
}

export interface Rank extends Holdings {
  rank: number;
  node: number;
  peak: number | null;
  peak_at_s: number;
  end: string;
  /** In the order of Data.parts. */
  parts: number[] | null;
  /** The last of them, memtrace's own, is no part of its peak. */
  own_is_apart: boolean;
  /** What each is, its site, and its bytes. Only some ranks have them. */
  owners?: [string, string, number][];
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
  is_on_device: boolean;
  rate: string;
  live: string;
  since_s: number;
  /** Lost or held, and by what. */
  state: string;
  confidence: string;
  seconds_to_limit: number | null;
  limit: string;
  /** All that `memtrace leaks` says of it. */
  text: string;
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
  lines: { label: string; figures: string; curve: PackedCurve }[];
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
  };
  verdict: { kind: "oom" | "failed" | "leak" | "clear" | "unknown"; title: string; details: string }[];
  /** What `memtrace peak` begins with. */
  need: string;
  ran_out: boolean;
  ran_out_on_device: boolean;
  /** A sentence and a phrase for the page's ranks. Both are empty if it has all. */
  scope: string;
  some_ranks: string;
  gaps: { text: string; from_s: number | null; to_s: number | null }[];
  warnings: string[];
  sections: { id: string; title: string; text: string }[];
  leaks: Leak[];
  leaks_found: number;
  /** A node is whole if the page has all of its ranks. */
  nodes: { host: string; peak: number | null; peak_at_s: number; is_whole: boolean; limit: number | null }[];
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
  /** As it was typed, so in either order. */
  range: [number, number];
  mode: string;
  memory: string;
  /** An index into Data.frames. */
  zoom: number;
  search: string;
  order: string;
  withMpi: boolean;
  allSites: boolean;
}

/** How a part of a choice stands in the page's address. `read` gives nothing for a text that means nothing. */
export interface Field<Value> {
  write: (value: Value) => string;
  read: (text: string) => Value | undefined;
}
export type Fields<Whole> = { [Name in keyof Whole]: Field<Whole[Name]> };

export type Choose = (change: Partial<Choice>, isStep?: boolean) => void;
/** Makes one part of the page, and returns what draws it for a choice. */
export type Part = (data: Data, choose: Choose) => (choice: Choice) => void;

/** One job among many. */
export interface Run {
  file: string;
  tags: string;
  started_unix_s: number;
  verdict: "ok" | "leak" | "oom" | "incomplete";
  peak: number;
  requested: number | null;
  /** Where it ran out or leaks. */
  site: string;
  /** What moved its peak, if that moved. */
  move: string;
}

/** The data of the page of many jobs. */
export interface Jobs {
  headline: string;
  /** Those of the text. The first of its rows is its headings. */
  tables: { id: string; title: string; alignment: string; rows: string[][]; left_out: number; note: string }[];
  programs: { name: string; runs: Run[] }[];
  /** Asked and used, for each row of the table with that id. */
  bars: Record<string, [number, number][]>;
}
