/** Turns hits into samples. This is the cost of recording, so it works in words and allocates nothing. */
import { type Field, PAYLOAD_HEADER } from "../../model/payload.ts";
import { Misc, RecordType } from "../../model/perf-records.ts";
import type { HitBatch, StreamHeader, Thread } from "../../model/records.ts";
import { halvesOfSeconds, RECORD_LIMIT, WORD } from "../layout.ts";
import type { SiteAddresses } from "./addresses.ts";
import type { TimedRecords } from "./encode.ts";
import type { PerfEvent } from "./events.ts";
import { DATA_LOC_SIZE } from "./fields.ts";
import { FLUSH_SIZE, type OutputFile } from "./output.ts";
import { StackTable } from "./stacks.ts";

/** A value of a payload as text for perf. */
export type Render = (field: Field, data: Buffer, start: number, size: number) => string;

/** Up to this many words, a loop copies faster than a call does. */
const LOOP_WORDS = 48;
const HEADER_WORDS = PAYLOAD_HEADER / 4;
const THREAD_LIMIT = 1 << 16;

export class SampleWriter {
  private readonly eventIds: Int32Array;
  private readonly modes: Int32Array;
  private readonly origin: { readonly low: number; readonly high: number };
  private readonly stacks: StackTable | undefined;
  /** By tid, the thread whose name was written last. */
  private readonly named = new Map<number, Thread>();
  /** By index in a batch's `threads`: who is known to be named there, and that process's site addresses. */
  private ready: (Thread | undefined)[] = [];
  private readonly tables: Float64Array[] = [];

  constructor(
    private readonly output: OutputFile,
    header: StreamHeader,
    private readonly events: readonly PerfEvent[],
    private readonly addresses: SiteAddresses,
    private readonly timed: TimedRecords,
    private readonly render: Render,
  ) {
    this.eventIds = Int32Array.from(events, ({ id }) => id);
    this.modes = Int32Array.from(addresses.places, (place) => ("kernel" in place ? Misc.kernel : Misc.user));
    this.origin = halvesOfSeconds(header.origin);
    this.stacks = header.stacks && new StackTable(output);
  }

  mappingsChanged(): void {
    this.ready = [];
  }

  write(batch: HitBatch, from: number, to: number): void {
    const { data } = batch;
    const aligned = data.byteOffset % 4 === 0 ? data : new Uint8Array(data);
    const source = new Int32Array(aligned.buffer, aligned.byteOffset, aligned.length >> 2);
    for (let next = from; next < to; ) {
      if (this.output.used >= FLUSH_SIZE) this.output.flush();
      this.introduce(batch, next);
      next = this.fill(batch, source, next, to);
    }
  }

  /** Writes samples until the buffer is full or a thread has to be introduced, and gives the next hit. */
  private fill(batch: HitBatch, source: Int32Array, from: number, to: number): number {
    const { output, events, eventIds, modes, ready, tables, stacks } = this;
    const { format: formats, time: times, thread: indexes, threads, offset: offsets, size: sizes } = batch;
    const { words } = output;
    const { low: originLow, high: originHigh } = this.origin;
    const withId = events.length > 1;
    let at = output.used >> 2;
    let hit = from;
    for (; hit < to && at < FLUSH_SIZE >> 2; hit++) {
      const index = indexes[hit]!;
      const thread = threads[index]!;
      if (ready[index] !== thread) break;
      let stack: ReturnType<StackTable["stored"]> | undefined;
      if (stacks) {
        output.used = at << 2;
        stack = stacks.stored(batch.stacks?.[hit]);
        at = output.used >> 2;
      }
      const format = formats[hit]!;
      const start = at;
      at += 2;
      if (withId) {
        words[at++] = format + 1;
        words[at++] = 0;
      }
      const address = tables[index]![format]!;
      const time = times[hit]! + originLow;
      words[at++] = address;
      words[at++] = Math.floor(address / WORD);
      words[at++] = thread.pid;
      words[at++] = thread.tid;
      words[at++] = time;
      words[at++] = Math.floor(time / WORD) + originHigh;
      if (stack) at += stack.chain.copy(output.bytes, at << 2) >> 2;

      const raw = ++at;
      const { rendered } = events[format]!;
      words[at++] = eventIds[format]!;
      words[at++] = thread.tid;
      at += rendered.length;
      const first = (offsets[hit]! >> 2) + HEADER_WORDS;
      const end = (offsets[hit]! + sizes[hit]! + 3) >> 2;
      if (end - first <= LOOP_WORDS) for (let word = first; word < end; word++) words[at++] = source[word]!;
      else {
        words.set(source.subarray(first, end), at);
        at += end - first;
      }
      if (rendered.length > 0) at = this.addText(batch, hit, rendered, raw << 2, at << 2, (start << 2) + RECORD_LIMIT);
      // A stack's id is the last word of the raw data, which ends at a multiple of 8.
      if ((at + (stack ? 1 : 0)) & 1) words[at++] = 0;
      if (stack) words[at++] = stack.id;
      words[raw - 1] = (at - raw) << 2;
      words[start] = RecordType.sample;
      words[start + 1] = modes[format]! | ((at - start) << 18);
    }
    output.used = at << 2;
    return hit;
  }

  /** Appends the values that perf cannot print, cut to end before `limit`, and gives the next word. */
  private addText(
    batch: HitBatch,
    hit: number,
    fields: readonly Field[],
    raw: number,
    from: number,
    limit: number,
  ): number {
    const { bytes, words } = this.output;
    // Kept free: a NUL for each value, padding and a stack's id.
    const last = limit - fields.length - 12;
    let at = from;
    for (let index = 0; index < fields.length; index++) {
      const text = this.render(fields[index]!, batch.data, batch.offset[hit]!, batch.size[hit]!);
      const length = bytes.write(text, at, Math.max(0, last - at));
      bytes[at + length] = 0;
      words[(raw + PAYLOAD_HEADER + index * DATA_LOC_SIZE) >> 2] = (at - raw) | ((length + 1) << 16);
      at += length + 1;
    }
    while (at & 3) bytes[at++] = 0;
    return at >> 2;
  }

  private introduce(batch: HitBatch, hit: number): void {
    const index = batch.thread[hit]!;
    const thread = batch.threads[index]!;
    if (this.ready[index] === thread) return;
    const before = this.named.get(thread.tid);
    if (before?.comm !== thread.comm || before.pid !== thread.pid) {
      if (this.named.size >= THREAD_LIMIT) this.named.clear();
      // The thread may be listed under its other name too, and must be named again if that comes back.
      if (before || this.named.size === 0) this.ready = [];
      this.named.set(thread.tid, thread);
      this.output.append(this.timed.comm(thread, batch.time[hit]!));
    }
    this.ready[index] = thread;
    this.tables[index] = this.addresses.of(thread.pid);
  }
}
