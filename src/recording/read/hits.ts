/** Turns samples into the columns of a batch. This is the cost of reading, so it allocates nothing. */
import { RecordHeader, RecordType } from "../../model/perf-records.ts";
import type { HitBatch, Stack, Time } from "../../model/records.ts";
import { halvesOfSeconds, ReadFormat, Sample, WORD } from "../layout.ts";
import type { Chunk } from "./order.ts";
import type { Source, Sources } from "./shapes.ts";
import { Threads } from "./threads.ts";

/** A sample whose parts have been found. The one object is used for every sample. */
export interface FoundSample {
  chunk: Chunk;
  source: Source;
  pid: number;
  /** Offsets in the chunk: the record's, its call chain's count, its raw data's, the next part's, and its end. */
  start: number;
  chain: number;
  raw: number;
  rest: number;
  end: number;
}

/** What takes more than the columns, and is done only if asked for. */
export interface Details {
  stack?(sample: FoundSample): Stack | undefined;
  format?(sample: FoundSample): number;
}

const CAPACITY = 8192;
const MAY_VARY = Sample.read | Sample.callChain;

export class HitReader {
  readonly threads = new Threads();
  /** Samples that were given out, and those that were too damaged to be. */
  count = 0;
  damaged = 0;
  private length = 0;
  private readonly format = new Uint32Array(CAPACITY);
  private readonly time = new Float64Array(CAPACITY);
  private readonly thread = new Uint32Array(CAPACITY);
  private readonly offset = new Uint32Array(CAPACITY);
  private readonly size = new Uint32Array(CAPACITY);
  private readonly stacks: (Stack | undefined)[] = [];
  private readonly originLow: number;
  private readonly originHigh: number;
  private found: FoundSample | undefined;

  constructor(
    private readonly sources: Sources,
    origin: number,
    private readonly details: Details,
  ) {
    ({ low: this.originLow, high: this.originHigh } = halvesOfSeconds(origin));
  }

  get full(): boolean {
    return this.length === CAPACITY;
  }

  /** The records that perf makes up at its start have a time of 0, which is before any origin. */
  timeAt(view: DataView, at: number): Time {
    const time = (view.getInt32(at + 4, true) - this.originHigh) * WORD + (view.getUint32(at, true) - this.originLow);
    return Math.max(time, 0);
  }

  /** Reads whole samples until another kind of record comes or the batch is full, and gives where it stopped. */
  read(chunk: Chunk, from: number): number {
    const { view, end } = chunk;
    const { sources, format, time, thread, offset, size: sizes } = this;
    const detailed = this.details.stack !== undefined || this.details.format !== undefined;
    let { length } = this;
    let at = from;
    let lastPid = 0;
    let lastTid = 0;
    let index = -1;
    for (let size = 0; length < CAPACITY && at + RecordHeader.end <= end; at += size) {
      size = view.getUint16(at + RecordHeader.size, true);
      const stop = at + size;
      if (view.getInt32(at + RecordHeader.type, true) !== RecordType.sample || size === 0 || size & 3 || stop > end)
        break;
      const source = sources.ofSample(view, at, size);
      if (source === undefined) {
        this.damaged++;
        continue;
      }
      const { sampleType } = source;
      let chain = at + source.tail;
      let raw = chain;
      if (sampleType & MAY_VARY) {
        if (sampleType & Sample.read) chain = afterCounters(view, chain, stop, source.readFormat);
        raw = sampleType & Sample.callChain ? afterList(view, chain, stop, 8) : chain;
      }
      let rawSize = 0;
      if (sampleType & Sample.raw) {
        rawSize = raw + 4 <= stop ? view.getInt32(raw, true) : 0;
        raw += 4;
      }
      if (rawSize < source.leastRaw || rawSize > stop - raw) {
        this.damaged++;
        continue;
      }
      const pid = source.thread === 0 ? -1 : view.getInt32(at + source.thread, true);
      const tid = source.thread === 0 ? -1 : view.getInt32(at + source.thread + 4, true);
      if (tid !== lastTid || pid !== lastPid || index < 0) {
        index = this.threads.indexOf(pid, tid);
        lastPid = pid;
        lastTid = tid;
      }
      format[length] = source.format;
      time[length] = source.time === 0 ? 0 : this.timeAt(view, at + source.time);
      thread[length] = index;
      offset[length] = raw + source.shift;
      sizes[length] = rawSize - source.shift;
      if (detailed) this.detail(length, chunk, source, pid, at, chain, raw, raw + rawSize, stop);
      length++;
    }
    this.length = length;
    return at;
  }

  /** The hits that were read since the last batch, if any. */
  batch(data: Buffer): HitBatch | undefined {
    const { length, format, time, thread, offset, size } = this;
    if (length === 0) return undefined;
    const threads = this.threads.list;
    this.count += length;
    this.length = 0;
    this.threads.trim();
    const stacks = this.details.stack && { stacks: this.stacks };
    return { type: "hits", length, format, time, thread, threads, offset, size, data, ...stacks };
  }

  private detail(
    hit: number,
    chunk: Chunk,
    source: Source,
    pid: number,
    start: number,
    chain: number,
    raw: number,
    rest: number,
    end: number,
  ): void {
    this.found ??= { chunk, source, pid, start, chain, raw, rest, end };
    const { found, details } = this;
    found.chunk = chunk;
    found.source = source;
    found.pid = pid;
    found.start = start;
    found.chain = chain;
    found.raw = raw;
    found.rest = rest;
    found.end = end;
    if (details.stack) this.stacks[hit] = details.stack(found);
    if (details.format) this.format[hit] = details.format(found);
  }
}

/** The end of a count and that many items. It is past `end` if they do not fit. */
export function afterList(view: DataView, at: number, end: number, itemSize: number): number {
  return at + 8 > end ? end + 8 : at + 8 + Math.min(view.getUint32(at, true), end) * itemSize;
}

function afterCounters(view: DataView, at: number, end: number, format: number): number {
  const times = (format & ReadFormat.enabled ? 8 : 0) + (format & ReadFormat.running ? 8 : 0);
  const counter = 8 + (format & ReadFormat.id ? 8 : 0) + (format & ReadFormat.lost ? 8 : 0);
  return times + (format & ReadFormat.group ? afterList(view, at, end, counter) : at + counter);
}
