/** What a script sees of a hit and of its state. At the probe these are not objects: the handler is compiled. */
import type { Decoded } from "../../model/decode.ts";
import type { Stack } from "../../model/records.ts";

/** By the text of each probe, its variables. `sonde types` writes a file that adds to this. */
// biome-ignore lint/suspicious/noEmptyInterface: it is there to be added to
export interface Probes {}

/** An address, 0 if it is null. `p.member` and `p[0]` read through it. */
export type Pointer<Target = unknown> = number & { readonly [index: number]: Target } & (Target extends object
    ? Target
    : unknown);

// biome-ignore lint/suspicious/noExplicitAny: without declarations, any path may be right
export type Untyped = any;

export type VariablesOf<Spec extends string> = Spec extends keyof Probes ? Probes[Spec] : Record<string, Untyped>;

declare const stackBrand: unique symbol;

/** A call stack, which can be a key, be emitted or be kept in a table. */
export interface CallStack {
  readonly [stackBrand]: true;
}

/** A value that cannot be read at this hit is `undefined`, and so is everything behind it. */
export interface ProbeHit<Variables = Record<string, Untyped>> {
  /** Parameters, locals, globals, and any VALUE or NAME of the probe, such as `vars.$arg1` and `vars["%di"]`. */
  readonly vars: Variables;
  /** At a return: the result, and nanoseconds since the entry. */
  readonly retval: Variables extends { readonly $retval: infer Result } ? Result : Untyped;
  readonly duration: number;
  readonly event: string;
  readonly function: string;
  readonly file: string;
  readonly line: number;
  readonly pid: number;
  readonly tid: number;
  readonly comm: string;
  /** CLOCK_MONOTONIC, in nanoseconds. */
  readonly time: number;
  readonly stack: CallStack;
}

/** Where a probe is, unless the command line's `-x`, `-m` or `-K`, or the usual search, is to say. */
export type Where = { readonly file: string } | { readonly module: string } | "kernel";

export type KeyPart = number | bigint | boolean | string | null | undefined | object;

export interface Row {
  /** Without the stack. */
  readonly key: readonly Decoded[];
  readonly stack?: Stack;
  /** How often `add` was called with the key. */
  readonly count: number;
  /** The count, sum, minimum or maximum. For a histogram, the count. */
  readonly value: number;
  /** Of a histogram. */
  readonly distribution?: Distribution;
}

export interface Distribution {
  readonly total: number;
  readonly min: number;
  readonly p50: number;
  readonly p90: number;
  readonly p99: number;
  readonly max: number;
  readonly buckets: readonly { readonly from: number; readonly to: number; readonly count: number }[];
}

/** For timers, listeners and `onEnd`. */
export interface Readable {
  /** Everything so far, the largest value first. */
  rows(): Row[];
  /** The value of one key. */
  get(...key: readonly Decoded[]): number | undefined;
}

export interface Counts extends Readable {
  add(...key: readonly KeyPart[]): void;
}

export interface Amounts extends Readable {
  add(amount: number | bigint, ...key: readonly KeyPart[]): void;
}

export interface AggregateOptions {
  /** False keeps it out of the results that are printed. */
  readonly print?: boolean;
}

interface Kept {
  number: number;
  /** From 0 to 2^64 - 1. */
  pointer: number;
  boolean: boolean;
  string: string;
  stack: CallStack;
}

export type KeptType = keyof Kept;
export type TableShape = KeptType | { readonly [member: string]: KeptType };
export type EntryOf<Shape extends TableShape> = Shape extends KeptType
  ? Kept[Shape]
  : { readonly [Member in keyof Shape]: Kept[Shape[Member] & KeptType] };

/** For handlers only. A key is one value, or an array of them, which is compared item by item. */
export interface Table<Entry> {
  get(key: KeyPart): Entry | undefined;
  has(key: KeyPart): boolean;
  set(key: KeyPart, entry: Entry): void;
  delete(key: KeyPart): boolean;
  /** In a table of numbers: adds in one atomic step, to 0 if the key is new, and gives the sum. */
  add(key: KeyPart, amount: number): number;
}

export interface TableOptions {
  /** At least this many keys fit. */
  readonly capacity?: number;
  /** A string is cut after this many bytes. */
  readonly textBytes?: number;
}
