/** The record stream, which every view reads. It is the same live and from a recording. */
import type { Address } from "./address.ts";
import type { Decoded } from "./decode.ts";
import type { Format } from "./payload.ts";
import type { Inexact, PlanObject, Skipped } from "./plan.ts";
import type { ValueType } from "./types.ts";

/** Nanoseconds since `StreamHeader.origin`. A double holds these exactly for 104 days. */
export type Time = number;

export interface StreamHeader {
  /** Indexed by `HitBatch.format`. */
  readonly formats: readonly Format[];
  /** Whole seconds of CLOCK_MONOTONIC. */
  readonly origin: number;
  /** The wall clock at `origin`, in milliseconds since 1970. */
  readonly wallClock?: number;
  readonly host?: string;
  /** The traced COMMAND, and the probes as typed. */
  readonly command?: readonly string[];
  readonly probes?: readonly string[];
  /** What holds the sites. */
  readonly objects?: readonly PlanObject[];
  /** Hits come with their stacks. */
  readonly stacks?: true;
}

/** The last record is a `Summary`. A record's buffers may be reused once the next one is asked for. */
export interface RecordStream extends AsyncIterable<StreamRecord> {
  readonly header: StreamHeader;
  /** Of a live stream: the summary so far. */
  summary?(): Summary;
  /** Its memory is gone, and no batch that it gave may be read any more. */
  readonly closed?: boolean;
}

export type StreamRecord = HitBatch | Tallies | SideRecord | Summary;

/** What an engine reports besides hits. It comes before any hit of a later time. */
export type SideRecord = Mapping | Fork | Poke | CodeSymbol;

export interface Thread {
  readonly pid: number;
  readonly tid: number;
  readonly comm: string;
}

export interface StackFrame {
  /** In the process. A caller's is its return address. */
  readonly address: Address;
  readonly function?: string;
  readonly file?: string;
  readonly line?: number;
  readonly inlined: boolean;
}

/** Innermost first. A source gives the same array again for the same stack, while it remembers it. */
export type Stack = readonly StackFrame[];

/** Hits in time order, as columns, of which the first `length` items count. */
export interface HitBatch {
  readonly type: "hits";
  readonly length: number;
  readonly format: Uint32Array;
  readonly time: Float64Array;
  /** Indexes into `threads`. */
  readonly thread: Uint32Array;
  readonly threads: readonly Thread[];
  /** Where each payload is in `data`. It starts at a multiple of 4, and has its format's `size` or more. */
  readonly offset: Uint32Array;
  readonly size: Uint32Array;
  readonly data: Buffer;
  readonly stacks?: readonly (Stack | undefined)[];
  /** Only for a view that asked for whole calls: 1 for a hit that failed the condition. */
  readonly rejected?: Uint8Array;
}

/** How many tallies a run or a view keeps apart. */
export const KEY_LIMIT = 2_000_000;

/** Amounts, such as durations, that were added under one key. */
export interface Tally {
  readonly event: string;
  readonly key: readonly Decoded[];
  readonly keyTypes: readonly ValueType[];
  /** The places in `key` of values that were cut at a limit. Hits that differ only beyond it are counted as one. */
  readonly truncated?: readonly number[] | undefined;
  readonly stack?: Stack;
  readonly count: number;
  /** `SiteLabel.inexact` of a site of its event. For a handler's table, only the summary tells. */
  readonly inexact?: string | undefined;
  /** What a handler keeps the amounts for. */
  readonly shows?: "sum" | "min" | "max" | "histogram";
  readonly amounts?: {
    readonly total: bigint;
    readonly min: bigint;
    readonly max: bigint;
    /** Counts by `bucketOf(amount)`. */
    readonly buckets: ReadonlyMap<number, number>;
  };
}

/** Everything aggregated at the probe so far. It replaces the one before. */
export interface Tallies {
  readonly type: "tallies";
  readonly tallies: readonly Tally[];
  /** By event: calls that were entered and not seen to return. */
  readonly unfinished: ReadonlyMap<string, number>;
}

/** Executable memory of a process, from `time` on. It replaces whatever it overlaps. */
export interface Mapping {
  readonly type: "mapping";
  readonly time: Time;
  readonly pid: number;
  readonly start: Address;
  readonly end: Address;
  readonly offset: number;
  /** As the process names the file, and where sonde can open it if that differs. */
  readonly name: string;
  readonly path?: string;
  readonly buildId?: string;
}

/** A new process, with its parent's mappings. */
export interface Fork {
  readonly type: "fork";
  readonly time: Time;
  readonly pid: number;
  readonly parent: number;
}

/** A change to machine code, in the kernel unless it has a `pid`. */
export interface Poke {
  readonly type: "poke";
  readonly time: Time;
  readonly pid?: number;
  readonly address: Address;
  readonly old: Uint8Array;
  readonly new: Uint8Array;
  /** The function that it is in, given with the first poke there. */
  readonly function?: FunctionImage;
}

export interface FunctionImage {
  readonly name: string;
  /** The file that it is in, unless that is the kernel. */
  readonly object?: string;
  readonly address: Address;
  readonly size: number;
  /** As they were at some moment, so true wherever no poke has been. Missing if they could not be read. */
  readonly bytes?: Uint8Array;
}

/** A page of out-of-line code, or a BPF program, that comes or goes. */
export interface CodeSymbol {
  readonly type: "symbol";
  readonly time: Time;
  readonly pid?: number;
  readonly name: string;
  readonly address: Address;
  readonly size: number;
  readonly kind: "ool" | "bpf";
  readonly registered: boolean;
}

export interface Summary {
  readonly type: "summary";
  readonly engine?: string;
  readonly sites: number;
  /** What passed the condition, and how many of those were dropped. */
  readonly hits: number;
  readonly lost: number;
  readonly skipped: readonly Skipped[];
  readonly inexact?: readonly Inexact[] | undefined;
  /** The recording ends before its run did. */
  readonly cut?: true;
}
