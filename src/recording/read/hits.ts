/** Turns samples into the columns of a batch. This is the cost of reading, so it allocates nothing. */
import { RecordHeader, RecordType } from "../../model/perf-records.ts";
import type { HitBatch, Stack, Time } from "../../model/records.ts";
import { halvesOfSeconds, ReadFormat, Sample, WORD } from "../layout.ts";
import type { Chunk } from "./order.ts";
import { type Columns, plainReader, type ReadPlain } from "./plain.ts";
import type { Source, Sources } from "./shapes.ts";
import { Threads } from "./threads.ts";
import { sizeAt } from "./window.ts";

/** A sample whose parts have been found. */
export interface FoundSample {
  readonly chunk: Chunk;
  readonly source: Source;
  readonly pid: number;
  /** Offsets in the chunk: the record's, its call chain's count, its raw data's, the next part's, and its end. */
  readonly start: number;
  readonly chain: number;
  readonly raw: number;
  readonly rest: number;
  readonly end: number;
}

/** What takes more than the columns, and is done only if asked for. */
export interface Details {
  stack?(sample: FoundSample): Stack | undefined;
  format?(sample: FoundSample): number;
}

const CAPACITY = 8192;
/** Samples read at a call: a function that is called often is compiled sooner and better than a long loop. */
const STRIDE = 128;
const MAY_VARY = Sample.read | Sample.callChain;

export class HitReader {
  readonly threads = new Threads();
  /** Samples that were given out, and those that were too damaged to be. */
  count = 0;
  damaged = 0;
  private readonly columns: Columns = {
    length: 0,
    format: new Uint32Array(CAPACITY),
    time: new Float64Array(CAPACITY),
    thread: new Uint32Array(CAPACITY),
    offset: new Uint32Array(CAPACITY),
    size: new Uint32Array(CAPACITY),
  };
  private readonly readPlain: ReadPlain | undefined;
  private readonly stacks: (Stack | undefined)[] = [];
  private readonly originLow: number;
  private readonly originHigh: number;
  private readonly detailed: boolean;

  constructor(
    private readonly sources: Sources,
    origin: number,
    private readonly details: Details,
  ) {
    ({ low: this.originLow, high: this.originHigh } = halvesOfSeconds(origin));
    this.detailed = details.stack !== undefined || details.format !== undefined;
    this.readPlain = this.detailed ? undefined : plainReader(sources, this.threads, origin, this.columns);
  }

  get full(): boolean {
    return this.columns.length === CAPACITY;
  }

  /** The records that perf makes up at its start have a time of 0, which is before any origin. */
  timeAt(words: Int32Array, at: number): Time {
    const time = (words[(at >> 2) + 1]! - this.originHigh) * WORD + (words[at >> 2]! >>> 0) - this.originLow;
    return Math.max(time, 0);
  }

  /** Reads whole samples until another kind of record comes or the batch is full, and gives where it stopped. */
  read(chunk: Chunk, from: number): number {
    const { words, end } = chunk;
    let at = from;
    while (this.columns.length < CAPACITY && at + RecordHeader.end <= end && words[at >> 2] === RecordType.sample) {
      const size = sizeAt(words, at);
      if (size < RecordHeader.end || size & 3 || at + size > end) break;
      const before = this.columns.length;
      const limit = Math.min(CAPACITY, before + STRIDE);
      if (this.readPlain) at = this.readPlain(chunk, at, limit);
      if (this.columns.length === before) at = this.readSome(chunk, at, this.readPlain ? before + 1 : limit);
      if (this.columns.length > before) continue;
      this.damaged++;
      at += size;
    }
    return at;
  }

  /** Reads samples while they are sound, until the columns have `limit`. */
  private readSome(chunk: Chunk, from: number, limit: number): number {
    const { words, end } = chunk;
    const { sources, detailed } = this;
    const { format, time, thread, offset, size: sizes } = this.columns;
    const [sampleRecord, mayVary, hasRaw] = [RecordType.sample, MAY_VARY, Sample.raw];
    let { length } = this.columns;
    let at = from;
    let lastPid = 0;
    let lastTid = 0;
    let index = -1;
    while (length < limit && at + 8 <= end && words[at >> 2] === sampleRecord) {
      const size = sizeAt(words, at);
      const stop = at + size;
      if (size & 3 || stop > end) break;
      const source = sources.ofSample(words, at, size);
      if (source === undefined) break;
      const { sampleType } = source;
      let chain = at + source.tail;
      let raw = chain;
      if (sampleType & mayVary) {
        if (sampleType & Sample.read) chain = afterCounters(words, chain, stop, source.readFormat);
        raw = sampleType & Sample.callChain ? afterList(words, chain, stop, 8) : chain;
      }
      let rawSize = 0;
      if (sampleType & hasRaw) {
        rawSize = raw < stop ? words[raw >> 2]! : 0;
        raw += 4;
      }
      if (rawSize < source.leastRaw || rawSize > stop - raw) break;
      const pid = source.thread === 0 ? -1 : words[(at + source.thread) >> 2]!;
      const tid = source.thread === 0 ? -1 : words[((at + source.thread) >> 2) + 1]!;
      if (tid !== lastTid || pid !== lastPid || index < 0) {
        index = this.threads.indexOf(pid, tid);
        lastPid = pid;
        lastTid = tid;
      }
      format[length] = source.format;
      time[length] = source.time === 0 ? 0 : this.timeAt(words, at + source.time);
      thread[length] = index;
      offset[length] = raw + source.shift;
      sizes[length] = rawSize - source.shift;
      if (detailed) this.detail(length, { chunk, source, pid, start: at, chain, raw, rest: raw + rawSize, end: stop });
      length++;
      at = stop;
    }
    this.columns.length = length;
    return at;
  }

  /** The hits that were read since the last batch, if any. */
  batch(data: Buffer): HitBatch | undefined {
    const { length, format, time, thread, offset, size } = this.columns;
    if (length === 0) return undefined;
    const threads = this.threads.list;
    this.count += length;
    this.columns.length = 0;
    this.threads.trim();
    const stacks = this.details.stack && { stacks: this.stacks };
    return { type: "hits", length, format, time, thread, threads, offset, size, data, ...stacks };
  }

  private detail(hit: number, found: FoundSample): void {
    const { details } = this;
    if (details.stack) this.stacks[hit] = details.stack(found);
    if (details.format) this.columns.format[hit] = details.format(found);
  }
}

/** The end of a count and that many items. It is past `end` if they do not fit. */
export function afterList(words: Int32Array, at: number, end: number, itemSize: number): number {
  return at + 8 > end ? end + 8 : at + 8 + Math.min(words[at >> 2]! >>> 0, end) * itemSize;
}

function afterCounters(words: Int32Array, at: number, end: number, format: number): number {
  const times = (format & ReadFormat.enabled ? 8 : 0) + (format & ReadFormat.running ? 8 : 0);
  const counter = 8 + (format & ReadFormat.id ? 8 : 0) + (format & ReadFormat.lost ? 8 : 0);
  return times + (format & ReadFormat.group ? afterList(words, at, end, counter) : at + counter);
}
