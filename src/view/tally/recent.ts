/** A short way to the group of a hit whose key is one plain number: by the number's bits, without writing the key. */
import { readInt32 } from "../../model/decode.ts";
import { Fault, type Field } from "../../model/payload.ts";
import type { HitBatch } from "../../model/records.ts";

const SLOT_BITS = 12;
const GOLDEN = 0x9e3779b1 | 0;

/** Where such a number is in a payload. `high` is `low` again if it has one word, and `fault` may be -1. */
export interface Bits {
  readonly low: number;
  readonly high: number;
  readonly fault: number;
}

export function bitsOf({ type, offset, fault = -1 }: Field, payloadSize: number): Bits | undefined {
  const isNumber = type.kind === "int" || type.kind === "enum" || type.kind === "pointer";
  if (!isNumber || (type.size !== 4 && type.size !== 8) || offset + type.size > payloadSize) return undefined;
  return { low: offset, high: offset + type.size - 4, fault };
}

export class Recent<Group> {
  private readonly formats = new Int32Array(1 << SLOT_BITS).fill(-1);
  private readonly lows = new Int32Array(1 << SLOT_BITS);
  private readonly highs = new Int32Array(1 << SLOT_BITS);
  private readonly groups = new Array<Group | undefined>(1 << SLOT_BITS).fill(undefined);

  constructor(private readonly find: (batch: HitBatch, hit: number) => Group) {}

  of(bits: Bits, batch: HitBatch, hit: number): Group {
    const { data } = batch;
    const start = batch.offset[hit]!;
    if (bits.fault >= 0 && data[start + bits.fault] !== Fault.none) return this.find(batch, hit);
    const format = batch.format[hit]!;
    const low = readInt32(data, start + bits.low);
    const high = readInt32(data, start + bits.high);
    const slot = Math.imul(low + Math.imul(high + (format << 8), GOLDEN), GOLDEN) >>> (32 - SLOT_BITS);
    if (this.lows[slot] !== low || this.highs[slot] !== high || this.formats[slot] !== format) {
      this.groups[slot] = this.find(batch, hit);
      this.formats[slot] = format;
      this.lows[slot] = low;
      this.highs[slot] = high;
    }
    return this.groups[slot]!;
  }
}
