/**
 * Puts the records of perf's files in time order. perf writes each processor's records in turn, so a
 * file is made of runs that are in order. Only where each run lies is remembered, and runs are read
 * again to be merged, which keeps memory small however large a round is.
 */
import { RecordHeader, RecordType } from "../../model/perf-records.ts";
import { RECORD_LIMIT, WORD } from "../layout.ts";
import { decompressed, isCompressed } from "./compressed.ts";
import type { Input } from "./input.ts";
import type { Sources } from "./shapes.ts";
import { Damage, isDamage, typeOf, WINDOW_SIZE, Window } from "./window.ts";

/** Whole records, valid until the next chunk is asked for. Its buffer starts at a multiple of 8. */
export interface Chunk {
  readonly data: Buffer;
  readonly view: DataView;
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
  window: Window | undefined;
}

const RUN_LIMIT = 1 << 16;
/** Shared among the runs that are being merged. */
const MERGE_MEMORY = 16 << 20;
const HIGHEST_TYPE = 255;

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
  private readonly out = Buffer.allocUnsafeSlow(WINDOW_SIZE + RECORD_LIMIT + 8);
  private readonly outView = new DataView(this.out.buffer);

  constructor(private readonly sources: Sources) {}

  /** Rounds only say something about order where there is one file. */
  *chunks(windows: readonly Window[]): Generator<Chunk, undefined> {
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

  private *scan(file: Window, byRounds: boolean): Generator<Chunk> {
    const before = this.done;
    let window = file;
    /** No record of a later round is earlier than those of the round before this one. */
    let settled = -Infinity;
    while (window.size() > 0) {
      this.done = before + file.position;
      const type = window.view.getUint32(window.at + RecordHeader.type, true);
      if (type === 0 || type > HIGHEST_TYPE) throw new Damage("a record has no known type");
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
    let time = this.timeOf(window, window.size(), this.latest);
    const run: Run = { input: window.input, number: this.count++, start, end: start, time, window: undefined };
    this.runs.push(run);
    this.rise(this.runs.length - 1);
    try {
      for (let size = window.size(); size > 0; size = window.size()) {
        const type = window.view.getUint32(window.at + RecordHeader.type, true);
        if (type >= RecordType.attr || type === 0) break;
        if (size & 3) throw new Damage("a record's size is not a multiple of 4");
        const next = this.timeOf(window, size, time);
        if (next < time) break;
        if (next < this.earliest && next !== -Infinity) this.earliest = next;
        time = next;
        window.at += size;
      }
    } finally {
      run.end = window.position;
      this.latest = Math.max(this.latest, time);
    }
  }

  /** A record without a time stays where it is. */
  private timeOf(window: Window, size: number, otherwise: number): number {
    const { view, at } = window;
    const offset = this.sources.timeAt(view, at, size);
    if (offset === 0) return otherwise;
    const low = view.getUint32(at + offset, true);
    const high = view.getInt32(at + offset + 4, true);
    if (high < 0 || (high === 0 && low === 0)) return otherwise;
    if (this.epoch < 0) this.epoch = high;
    return (high - this.epoch) * WORD + low;
  }

  private medianTime(): number {
    return Float64Array.from(this.runs, ({ time }) => time).sort()[this.runs.length >> 1]!;
  }

  private *merge(limit: number): Generator<Chunk> {
    for (let end = this.fill(limit); end > 0; end = this.fill(limit)) {
      if (this.earliest !== Infinity)
        this.origin = Math.max(0, Math.floor((this.epoch * WORD + this.earliest) / 1e9 - 0.001));
      yield { data: this.out, view: this.outView, start: 0, end };
    }
  }

  /** Moves the earliest records up to a time into `out`, and gives their size. */
  private fill(limit: number): number {
    const { runs } = this;
    let used = 0;
    while (used < WINDOW_SIZE && runs.length > 0 && runs[0]!.time <= limit) {
      const run = runs[0]!;
      const share = Math.min(WINDOW_SIZE, run.end - run.start, Math.floor(MERGE_MEMORY / runs.length));
      run.window ??= new Window(run.input, run.start, run.end, share);
      if (run.window.size() > 0) {
        const until = Math.min(limit, runs[1]?.time ?? limit, runs[2]?.time ?? limit);
        used = this.move(run, run.window, until, used);
      }
      const size = run.window.size();
      if (size > 0) run.time = this.timeOf(run.window, size, run.time);
      else {
        const last = runs.pop()!;
        if (last !== run) runs[0] = last;
      }
      this.sink(0);
    }
    return used;
  }

  /** Copies the run's first record, and those after it in the window that come before a time. */
  private move(run: Run, window: Window, until: number, used: number): number {
    const { view, end } = window;
    const from = window.at;
    window.at += view.getUint16(from + RecordHeader.size, true);
    while (window.at + RecordHeader.end <= end && used + window.at - from < WINDOW_SIZE) {
      const size = view.getUint16(window.at + RecordHeader.size, true);
      if (size < RecordHeader.end || window.at + size > end) break;
      const time = this.timeOf(window, size, run.time);
      if (time >= until) break;
      run.time = time;
      window.at += size;
    }
    const length = window.at - from;
    if (length > 256) window.data.copy(this.out, used, from, window.at);
    else
      for (let at = 0; at + 4 <= length; at += 4)
        this.outView.setInt32(used + at, view.getInt32(from + at, true), true);
    return used + length;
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
