/**
 * Puts the records of perf's files in time order. perf writes each processor's records in turn, so a
 * file is made of runs that are in order. Only where each run lies is remembered, and runs are read
 * again to be merged, which keeps memory small however large a round is.
 */
import { RecordType } from "../../model/perf-records.ts";
import { allocate, LOOP_WORDS, type Memory, RECORD_LIMIT, WORD } from "../layout.ts";
import { decompressed, isCompressed } from "./compressed.ts";
import type { Input } from "./input.ts";
import type { Sources } from "./shapes.ts";
import { Damage, isDamage, sizeAt, typeOf, WINDOW_SIZE, Window } from "./window.ts";

/** Records from `start` on, of which the last may be partial. It is valid until the next chunk is asked for. */
export interface Chunk extends Memory {
  readonly start: number;
  readonly end: number;
}

interface Run {
  readonly input: Input;
  /** Among runs with equal times, the earlier in the file goes first. */
  readonly number: number;
  readonly start: number;
  end: number;
  /** Of its next record. */
  time: number;
  /** Of its last. */
  last: number;
  window: Window | undefined;
}

const RUN_LIMIT = 1 << 16;
/** Shared among the runs that are being merged. */
const MERGE_MEMORY = 16 << 20;
const HIGHEST_TYPE = 255;
/** Bytes that the hot loop takes at a call. */
const STRIDE = 1 << 13;
/** More than a double can be off by, so that the origin is never after the first time. */
const ROUNDING_SECONDS = 0.001;

export class TimeOrder implements Disposable {
  /** Whole seconds at or before the first time in the file. It is known once there is a chunk. */
  origin = 0;
  /** Why not all of the data could be read. */
  fault: Error | "cut" | undefined;
  /** Bytes of the files that were read so far. */
  done = 0;
  /** Times are kept relative to this high word, so that a double holds them exactly. */
  private epoch = -1;
  private earliest = Infinity;
  private latest = -Infinity;
  /** A heap by time. */
  private readonly runs: Run[] = [];
  private count = 0;
  private readonly opened: Input[] = [];
  private readonly out = allocate(WINDOW_SIZE + RECORD_LIMIT + 8);
  private readonly spare: Memory[] = [];

  constructor(private readonly sources: Sources) {}

  /** Rounds only say something about order where there is one file. */
  *chunks(windows: readonly Window[]): Generator<Chunk, undefined, number> {
    for (const window of windows) {
      try {
        yield* this.scan(window, windows.length === 1);
      } catch (error) {
        if (!isDamage(error)) throw error;
        this.fault = error;
      }
    }
    yield* this.merge(Infinity);
  }

  [Symbol.dispose](): void {
    for (const input of this.opened.splice(0)) input[Symbol.dispose]();
  }

  private *scan(file: Window, byRounds: boolean): Generator<Chunk, void, number> {
    const before = this.done;
    let window = file;
    /** No record of a later round is earlier than those of the round before this one. */
    let settled = -Infinity;
    while (window.size() > 0) {
      this.done = before + file.position;
      const type = window.words[window.at >> 2]!;
      if (type <= 0 || type > HIGHEST_TYPE) throw new Damage("a record has no known type");
      if (type < RecordType.attr) {
        this.scanRun(window);
        if (this.runs.length >= RUN_LIMIT) yield* this.merge(this.medianTime());
      } else if (isCompressed(type) && window === file) {
        window = new Window(decompressed(file), 0);
        this.opened.push(window.input);
      } else if (typeOf(window.take()!) === RecordType.finishedRound && byRounds && this.epoch >= 0) {
        yield* this.merge(settled);
        settled = this.latest;
        const starts = this.runs
          .filter(({ input }) => input === window.input)
          .map((run) => run.window?.position ?? run.start);
        window.input.release(starts.reduce((a, b) => Math.min(a, b), window.position));
      }
    }
    if (window.cut) this.fault ??= "cut";
  }

  private scanRun(window: Window): void {
    const start = window.position;
    const size = window.size();
    const time = size & 3 ? this.latest : this.timeOf(window.words, window.at, size, this.latest);
    const run: Run = {
      input: window.input,
      number: this.count++,
      start,
      end: start,
      time,
      last: time,
      window: undefined,
    };
    this.runs.push(run);
    this.rise(this.runs.length - 1);
    // Times only rise within a run, but for those of records that have none.
    do {
      run.last = this.advance(window, run.last, Infinity, run.last === -Infinity ? 1 : STRIDE);
      if (run.last !== -Infinity) this.earliest = Math.min(this.earliest, time === -Infinity ? run.last : time);
      this.latest = Math.max(this.latest, run.last);
      if (run.end === window.position) break;
      run.end = window.position;
    } while (window.size() > 0);
    if (run.end === start) throw new Damage("a record's size is not a multiple of 4");
  }

  /** Steps over about `bytes` of the kernel's records in the window, while times rise and stay before `until`. Gives the last. */
  private advance(window: Window, from: number, until: number, bytes: number): number {
    const { words, end } = window;
    const toolRecords = RecordType.attr;
    let { at } = window;
    let time = from;
    for (const stop = Math.min(at + bytes, end - 7); at < stop; ) {
      const type = words[at >> 2]!;
      const size = sizeAt(words, at);
      if (type <= 0 || type >= toolRecords || size < 8 || size & 3 || at + size > end) break;
      const next = this.timeOf(words, at, size, time);
      if (next < time || next >= until) break;
      time = next;
      at += size;
    }
    window.at = at;
    return time;
  }

  /** A record without a time stays where it is. */
  private timeOf(words: Int32Array, at: number, size: number, otherwise: number): number {
    const offset = this.sources.timeAt(words, at, size);
    if (offset === 0) return otherwise;
    const low = words[(at + offset) >> 2]!;
    const high = words[((at + offset) >> 2) + 1]!;
    if (high < 0 || (high === 0 && low === 0)) return otherwise;
    if (this.epoch < 0) this.epoch = high;
    return (high - this.epoch) * WORD + (low >>> 0);
  }

  private medianTime(): number {
    return Float64Array.from(this.runs, ({ time }) => time).sort()[this.runs.length >> 1]!;
  }

  private *merge(limit: number): Generator<Chunk, void, number> {
    const { runs } = this;
    const earliest = (this.epoch * WORD + this.earliest) / 1e9;
    if (this.earliest !== Infinity) this.origin = Math.max(0, Math.floor(earliest - ROUNDING_SECONDS));
    while (runs.length > 0 && runs[0]!.time <= limit) {
      if (this.firstIsAlone(limit)) {
        const window = this.windowOf(runs[0]!);
        while (window.size() > 0)
          window.at = yield { data: window.data, words: window.words, start: window.at, end: window.end };
        this.next();
      } else yield { data: this.out.data, words: this.out.words, start: 0, end: this.fill(limit) };
    }
  }

  /** A long run that no other overlaps is given out from where it is read. */
  private firstIsAlone(limit: number): boolean {
    const run = this.runs[0]!;
    return run.last <= limit && run.last < this.secondTime() && run.end - run.start > STRIDE;
  }

  private secondTime(): number {
    const { runs } = this;
    return Math.min(runs.length > 1 ? runs[1]!.time : Infinity, runs.length > 2 ? runs[2]!.time : Infinity);
  }

  private windowOf(run: Run): Window {
    if (run.window) return run.window;
    const share = Math.min(WINDOW_SIZE, run.end - run.start, Math.floor(MERGE_MEMORY / this.runs.length));
    const memory = share > WINDOW_SIZE / 8 ? (this.spare.pop() ?? allocate(WINDOW_SIZE)) : allocate(share);
    run.window = new Window(run.input, run.start, run.end, memory);
    return run.window;
  }

  /** Moves the earliest records up to a time into `out`, and gives their size. */
  private fill(limit: number): number {
    const { runs, out } = this;
    let used = 0;
    do {
      const run = runs[0]!;
      const window = this.windowOf(run);
      const size = window.size();
      const { words, at: from } = window;
      window.at += size;
      if (size > 0)
        run.time = this.advance(
          window,
          run.time,
          Math.min(limit, this.secondTime()),
          Math.min(STRIDE, WINDOW_SIZE - used - size),
        );
      const [first, end] = [from >> 2, window.at >> 2];
      if (end - first > LOOP_WORDS) out.words.set(words.subarray(first, end), used >> 2);
      else for (let word = first, to = used >> 2; word < end; word++) out.words[to++] = words[word]!;
      used += window.at - from;
      this.next();
    } while (used < WINDOW_SIZE && runs.length > 0 && runs[0]!.time <= limit && !this.firstIsAlone(limit));
    return used;
  }

  /** Puts the first run where its next record belongs, or drops it at its end. */
  private next(): void {
    const run = this.runs[0]!;
    const window = run.window!;
    const size = window.size();
    if (size > 0) run.time = this.timeOf(window.words, window.at, size, run.time);
    else {
      if (window.data.length === WINDOW_SIZE) this.spare.push({ data: window.data, words: window.words });
      const last = this.runs.pop()!;
      if (last !== run) this.runs[0] = last;
    }
    this.sink(0);
  }

  private precedes(a: number, b: number): boolean {
    const first = this.runs[a];
    const second = this.runs[b]!;
    return (
      first !== undefined && (first.time < second.time || (first.time === second.time && first.number < second.number))
    );
  }

  private swap(a: number, b: number): void {
    const run = this.runs[a]!;
    this.runs[a] = this.runs[b]!;
    this.runs[b] = run;
  }

  private rise(from: number): void {
    for (let at = from; at > 0 && this.precedes(at, (at - 1) >> 1); at = (at - 1) >> 1) this.swap(at, (at - 1) >> 1);
  }

  private sink(from: number): void {
    for (let at = from, child = 2 * at + 1; child < this.runs.length; at = child, child = 2 * at + 1) {
      if (child + 1 < this.runs.length && this.precedes(child + 1, child)) child++;
      if (!this.precedes(child, at)) return;
      this.swap(at, child);
    }
  }
}
