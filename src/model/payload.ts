/**
 * The bytes that a hit carries. A payload is laid out like a tracefs record, so that it goes into
 * perf.data as it is: 8 bytes for the container's own use, fields at fixed offsets, then the data
 * that pointers led to. Offsets count from the payload's first byte, and numbers are little-endian.
 */
import type { Call, SiteLabel } from "./plan.ts";
import type { ValueType } from "./types.ts";

export const PAYLOAD_HEADER = 8;

/** It must fit, with a sample's header and call chain, in the 16-bit size of a perf record. */
export const PAYLOAD_LIMIT = 61440;

/**
 * What replaces the 8-byte pointer of an `IndirectType` once the probe has followed it. The first
 * four bytes are a `__data_loc` word. Text is stored with a NUL after it, which `length` counts.
 */
export const Link = { offset: 0, length: 2, fault: 4, cut: 5 } as const;

/** Why a value is not there, found out at the hit. A link whose own pointer is null has `isNull`. */
export const Fault = {
  none: 0,
  isNull: 1,
  nullOnTheWay: 2,
  unreadable: 3,
  entryNotSeen: 4,
  unavailable: 5,
  floatRegister: 6,
  noRoom: 7,
  /** Only a handler's arithmetic gives it. */
  notANumber: 8,
  outOfRange: 9,
  otherCase: 10,
  empty: 11,
} as const;

export interface Field {
  readonly name: string;
  readonly type: ValueType;
  readonly offset: number;
  /** The offset of a `Fault` byte, unless the value is always there. */
  readonly fault?: number;
}

/** One kind of hit: the site that it comes from, and the layout of its payload. */
export interface Format extends SiteLabel {
  /** The name of the file, module or kernel. */
  readonly object?: string;
  readonly fields: readonly Field[];
  /** Where the fixed fields end. */
  readonly size: number;
  /** Of a return: the offset of its duration, 8 bytes of nanoseconds. */
  readonly duration?: number;
  /** Of a return, and of the entry of the same function: the offset of `FrameKey.frame`, 8 bytes. */
  readonly frame?: number;
  /** Of such an entry: the offset of `FrameKey.caller`, and `Call.tail`. They tell a tail call from a throw. */
  readonly caller?: number;
  readonly tail?: Call["tail"];
  /** Of what a handler emits: the number of the script's function that takes it. */
  readonly listener?: number;
}

/** The event of the entry that a return belongs with. perf numbers further sites after the suffix: `f__return_1`. */
export function entryEvent(format: Format): string {
  return format.kind === "return" ? format.event.replace(/__return(?=(_\d+)?$)/, "") : format.event;
}
