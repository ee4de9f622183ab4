/** What the HTML export writes, and its page reads. */
import type { CodeReport, ShownChange } from "./code.ts";
import type { StreamHeader, Summary, Time } from "./records.ts";

export interface Report extends Pick<StreamHeader, "command" | "probes" | "host" | "wallClock"> {
  readonly summary: Summary;
  /** Of the first and the last hit. */
  readonly first: Time;
  readonly last: Time;
  readonly read: number;
  /** The first this many hits are in the page one by one. Everything else in a report covers them all. */
  readonly listed: number;
  readonly sites: readonly ReportSite[];
  readonly lanes: readonly ReportLane[];
  /** Each is a frame on a line, innermost first. */
  readonly stacks: readonly string[];
  readonly flame: FlameNode;
  /** Whether paths were left out of it for being too rare or too deep. */
  readonly pruned: boolean;
  readonly latencies: readonly ReportLatency[];
  readonly code: ReportCode;
}

export interface ReportSite {
  readonly event: string;
  /** The function, for an end of a call, and else the event. */
  readonly name: string;
  readonly kind: "entry" | "return" | "point";
  readonly source: string;
  readonly hits: number;
}

/** A thread, or a goroutine. */
export interface ReportLane {
  readonly name: string;
  readonly id: string;
}

/** Its weights include its children's. */
export interface FlameNode {
  readonly name: string;
  readonly hits: number;
  readonly time: number;
  readonly children: FlameNode[];
}

export interface ReportLatency {
  readonly event: string;
  readonly count: number;
  readonly unfinished: number;
  readonly total: number;
  readonly figures?: Readonly<Record<"min" | "p50" | "p90" | "p99" | "max", number>>;
  readonly rows: readonly { readonly from: number; readonly to: number; readonly count: number }[];
}

export interface ReportCode {
  readonly probes: readonly {
    readonly place: CodeReport["probes"][number]["place"];
    readonly changes: readonly Omit<ShownChange, "old" | "new" | "probe">[];
  }[];
  /** How many probes, hooks of the jump engine's own and other changes are not shown. */
  readonly moreProbes: number;
  readonly hooks: number;
  readonly unrelated: number;
}

/**
 * The hits are in chunks, each deflated and in base64 in an element of its own. A chunk has these columns
 * one after the other, and then a line of text for each row, with its values.
 */
export const ROW_COLUMNS = {
  /** Since the row before. */
  time: Float64Array,
  /** Of a return, and else -1. */
  duration: Float64Array,
  /** An index into `sites`; or -1 for no hit, but the moment when a call was left without a return. */
  site: Int32Array,
  lane: Int32Array,
  depth: Int32Array,
  /** The row that began the call that this one ends, or -1. */
  entry: Int32Array,
  /** An index into `stacks`, or -1. */
  stack: Int32Array,
} as const;

export type RowColumns = { readonly [name in keyof typeof ROW_COLUMNS]: Float64Array | Int32Array };

export function rowColumns(rows: number): RowColumns {
  return Object.fromEntries(Object.entries(ROW_COLUMNS).map(([name, Type]) => [name, new Type(rows)])) as RowColumns;
}
