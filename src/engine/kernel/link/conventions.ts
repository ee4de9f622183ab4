/** What the parts of a linked program agree on: registers, stack slots, maps, and the kind of hook. */

import type { Register } from "../../../compile/ebpf/instructions.ts";
import { alignUp } from "../../../model/address.ts";
import type { Assembler } from "./assembler.ts";

/** The engine's registers. In a loop's callback, `OUTER_FRAME` stands for the main function's r10. */
export const CONTEXT = 6;
export const ROW = 7;
export const SCRATCH = 8;
export const OUTER_FRAME = 9;

/** The engine's stack words, which lie below the routines' frame. */
const SLOTS = ["context", "row", "thread", "threadPointer", "first", "second"] as const;
export type Slot = (typeof SLOTS)[number];

export function slotOffsets(frameSize: number): Readonly<Record<Slot, number>> {
  const top = -alignUp(frameSize);
  return Object.fromEntries(SLOTS.map((name, index) => [name, top - 8 * (index + 1)])) as Record<Slot, number>;
}

/**
 * What a program knows about one hook, as 64-bit words: a value of its map of rows. `zero` is 0, though the
 * verifier cannot know. `base` is the bias of kernel code, or where a uprobe really stands, as linked.
 */
export const Row = { routine: 0, zero: 8, address: 16, base: 24, parameters: 32 } as const;

/** The engine's page, behind the program's memory. Routines run only while `enabled` is not 0. */
export const Control = { enabled: 0, missed: 8 } as const;

/** Where a hit's key in the map of rows comes from. */
export type KeySource =
  /** There is one row, under 0. */
  | "none"
  | "cookie"
  /** Of a uprobe in a tracefs event, which has no cookie. The first needs no BTF. */
  | "pageOffset"
  | "fileOffset"
  /** Of a kprobe and of a return probe in a tracefs event. */
  | "address"
  | "function";

export interface HookKind {
  /** User code is sleepable, so that it may fault pages in. */
  readonly space: "user" | "kernel" | "tracepoint";
  readonly key: KeySource;
}

/** The tasks whose hits count: those of one process, those of all but one, or those in a map. */
export type TaskFilter =
  { readonly kind: "only" | "except"; readonly pid: number } | { readonly kind: "members"; readonly map: number };

/** What every program of one attachment shares. */
export interface Environment {
  /** An array of one value: the program's memory, then the control page at `control`. */
  readonly memory: number;
  readonly control: number;
  /** Sonde's pid namespace, unless it is the first. */
  readonly namespace?: { readonly device: number; readonly inode: number };
  /** What sonde's time namespace adds to the kernel's CLOCK_MONOTONIC, in nanoseconds. */
  readonly clockOffset: bigint;
  /** A member's offset in a structure of the running kernel, if the kernel has BTF. */
  offsetOf(struct: string, path: string): number | undefined;
}

/** Where code is being put. */
export interface Writer {
  readonly code: Assembler;
  readonly frame: Register;
  readonly slots: Readonly<Record<Slot, number>>;
  /** Where services keep arguments, from r10: a pointer into the stack may not be stored in a caller's frame. */
  readonly saved: { readonly to: number; readonly size: number };
  readonly space: HookKind["space"];
  readonly environment: Environment;
}

/** Makes the verifier lose all that it knows about the number in `register`. */
export function forget({ code }: Writer, register: Register, scratch: Register = SCRATCH): void {
  code.load(8, scratch, ROW, Row.zero);
  code.alu("xor", register, scratch);
}
