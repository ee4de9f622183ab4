/** Walks the records in a range of an input, through a buffer that always starts at a record. */
import { RecordHeader, RecordType } from "../../model/perf-records.ts";
import { AuxtraceRecord, allocate, readCount, TracingDataRecord } from "../layout.ts";
import type { Input } from "./input.ts";

/** Small enough to stay in the processor's cache from being read until a view has used it. */
export const WINDOW_SIZE = 1 << 19;

/** The data cannot be read on from here. */
export class Damage extends Error {}

export class Window {
  data: Buffer;
  words: Int32Array;
  /** The current record's offset in `data`, and where the bytes that were read end. */
  at = 0;
  end = 0;
  /** The position of `data` in the input. */
  private base: number;

  constructor(
    readonly input: Input,
    start: number,
    readonly limit = Infinity,
    memory = allocate(WINDOW_SIZE),
  ) {
    this.base = start;
    this.data = memory.data;
    this.words = memory.words;
  }

  get position(): number {
    return this.base + this.at;
  }

  /** Whether the range ended inside a record, or before its limit. It is known once `size` gives 0. */
  get cut(): boolean {
    return this.at < this.end || (this.limit !== Infinity && this.position !== this.limit);
  }

  /** The size of the current record, which is then wholly in `data`, or 0 if there is no whole record. */
  size(): number {
    if (this.at + RecordHeader.end > this.end && !this.fill(RecordHeader.end)) return 0;
    const size = sizeAt(this.words, this.at);
    if (size < RecordHeader.end) throw new Damage("a record is shorter than its header");
    return this.at + size <= this.end || this.fill(size) ? size : 0;
  }

  /** Takes the current record, and skips any bytes that belong to it beyond its size. It is valid until the next. */
  take(): Buffer | undefined {
    const size = this.size();
    if (size === 0) return undefined;
    const record = this.data.subarray(this.at, this.at + size);
    this.at += size;
    const extra = bytesBeyond(record);
    // A record of perf's own may have any size, and the next must start at a word of the buffer.
    if (extra > 0 || size & 3) {
      this.base = this.position + extra;
      this.at = this.end = 0;
    }
    return record;
  }

  private fill(needed: number): boolean {
    this.base = this.position;
    this.at = this.end = 0;
    if (needed > this.data.length) ({ data: this.data, words: this.words } = allocate(needed));
    const room = Math.max(0, Math.min(this.data.length, this.limit - this.base));
    while (this.end < Math.min(needed, room)) {
      const count = this.input.read(this.data.subarray(this.end, room), this.base + this.end);
      if (count === 0) break;
      this.end += count;
    }
    return this.end >= needed;
  }
}

/** A header is two words: the type, and then `misc` below the size. */
export function sizeAt(words: Int32Array, at: number): number {
  return words[(at >> 2) + 1]! >>> 16;
}

export function typeOf(record: Buffer): number {
  return record.readUInt32LE(RecordHeader.type);
}

export function bytesBeyond(record: Buffer): number {
  if (typeOf(record) === RecordType.tracingData) return record.readUInt32LE(TracingDataRecord.size);
  return typeOf(record) === RecordType.auxtrace ? readCount(record, AuxtraceRecord.size) : 0;
}

/** Reading past the end of a record throws a RangeError, and that is damage too. */
export function isDamage(error: unknown): error is Error {
  return error instanceof Damage || error instanceof RangeError;
}
