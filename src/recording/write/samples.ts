/** Turns hits into samples. This is the cost of recording, so it works in words and allocates nothing. */
import { wordsOf } from "../../model/columns.ts";
import { type Field, PAYLOAD_HEADER } from "../../model/payload.ts";
import { Misc, RecordType } from "../../model/perf-records.ts";
import type { HitBatch, StreamHeader, Thread } from "../../model/records.ts";
import { halvesOfSeconds, LOOP_WORDS, RECORD_LIMIT, WORD } from "../layout.ts";
import type { SiteAddresses } from "./addresses.ts";
import type { TimedRecords } from "./encode.ts";
import type { PerfEvent } from "./events.ts";
import { DATA_LOC_SIZE } from "./fields.ts";
import { LONGEST_FLOAT, writeFloat } from "./floats.ts";
import { FLUSH_SIZE, type OutputFile } from "./output.ts";
import { StackTable } from "./stacks.ts";

/** A value of a payload as text for perf. */
export type Render = (field: Field, data: Buffer, start: number, size: number) => string;

/** Hits that the hot loop takes at a call: a function that is called often is compiled sooner and better. */
const STRIDE = 256;
const THREAD_LIMIT = 1 << 16;

export class SampleWriter {
  /** By format: its event's id below its samples' mode, and 1 if they need nothing but the payload. */
  private readonly kinds: Int32Array;
  private readonly plain: Uint8Array;
  private readonly origin: { readonly low: number; readonly high: number };
  private readonly stacks: StackTable | undefined;
  /** By tid, the thread whose name was written last. */
  private readonly named = new Map<number, Thread>();
  /** By index in a batch's `threads`: who is known to be named there, and that process's site addresses. */
  private ready: (Thread | undefined)[] = [];
  private readonly tables: Int32Array[] = [];

  constructor(
    private readonly output: OutputFile,
    header: StreamHeader,
    private readonly events: readonly PerfEvent[],
    private readonly addresses: SiteAddresses,
    private readonly timed: TimedRecords,
    private readonly render: Render,
  ) {
    const modeOf = (format: number) => ("kernel" in addresses.places[format]! ? Misc.kernel : Misc.user);
    this.kinds = Int32Array.from(events, ({ id }, format) => id | (modeOf(format) << 16));
    this.plain = Uint8Array.from(events, ({ rendered }) => (header.stacks || rendered.length > 0 ? 0 : 1));
    this.origin = halvesOfSeconds(header.origin);
    this.stacks = header.stacks && new StackTable(output);
  }

  mappingsChanged(): void {
    this.ready = [];
  }

  /** Stops early if the output is congested, and gives the next hit. */
  write(batch: HitBatch, from: number, to: number): number {
    const source = wordsOf(batch);
    let next = from;
    while (next < to && !this.output.congested) {
      const stop = Math.min(to, next + STRIDE);
      const end = this.stacks?.define(batch.stacks, next, stop) ?? stop;
      this.output.makeRoom();
      this.introduce(batch, next);
      next = this.fill(batch, source, next, end);
    }
    return next;
  }

  /** Writes samples until the buffer is full or a thread has to be introduced, and gives the next hit. */
  private fill(batch: HitBatch, source: Int32Array, from: number, to: number): number {
    const { output, kinds, plain } = this;
    const { format: formats, time: times, thread: indexes, offset: offsets, size: sizes } = batch;
    const { words } = output.buffer;
    const withId = kinds.length > 1;
    // The bundle makes variables of constants, which a loop would load again and again.
    const [full, sample, mostLooped, eventMask] = [FLUSH_SIZE >> 2, RecordType.sample, LOOP_WORDS, 0xffff];
    // The clock's high word changes every four seconds, and that ends a call.
    const high = Math.floor((times[from]! + this.origin.low) / WORD);
    const [start, end] = [high * WORD - this.origin.low, (high + 1) * WORD - this.origin.low];
    const clockHigh = (high + this.origin.high) | 0;
    let index = indexes[from]!;
    let addresses = this.tables[index]!;
    let { pid, tid } = batch.threads[index]!;
    let at = output.used >> 2;
    let hit = from;
    for (; hit < to && at < full; hit++) {
      const time = times[hit]!;
      if ((time < start || time >= end) && hit > from) break;
      if (indexes[hit] !== index) {
        index = indexes[hit]!;
        const thread = batch.threads[index]!;
        if (this.ready[index] !== thread) break;
        ({ pid, tid } = thread);
        addresses = this.tables[index]!;
      }
      const format = formats[hit]!;
      const kind = kinds[format]!;
      const head = at;
      if (withId) {
        words[at + 2] = format + 1;
        words[at + 3] = 0;
        at += 2;
      }
      words[at + 2] = addresses[2 * format]!;
      words[at + 3] = addresses[2 * format + 1]!;
      words[at + 4] = pid;
      words[at + 5] = tid;
      words[at + 6] = time - start;
      words[at + 7] = clockHigh;
      at += 8;
      const first = offsets[hit]! >> 2;
      const count = (sizes[hit]! + 3) >> 2;
      if (plain[format] === 1 && count <= mostLooped) {
        // The raw data's size, then the payload with the common fields in its header, up to a multiple of 8.
        words[at] = (count | 1) << 2;
        words[at + 1] = kind & eventMask;
        words[at + 2] = tid;
        for (let word = 2; word < count; word++) words[at + 1 + word] = source[first + word]!;
        words[at + 1 + count] = 0;
        at += 1 + (count | 1);
      } else at = this.elaborate(batch, hit, head, at);
      words[head] = sample;
      words[head + 1] = (kind >> 16) | ((at - head) << 18);
    }
    output.used = at << 2;
    return hit;
  }

  /** Ends a sample that is long, or has a stack or values as text, from word `from` on. Gives the next word. */
  private elaborate(batch: HitBatch, hit: number, head: number, from: number): number {
    const { data: bytes, words } = this.output.buffer;
    const { id, rendered } = this.events[batch.format[hit]!]!;
    const stack = this.stacks?.stored(batch.stacks?.[hit]);
    if (stack) words.set(stack.chain, from);
    const raw = from + 1 + (stack?.chain.length ?? 0);
    words[raw] = id;
    words[raw + 1] = batch.threads[batch.thread[hit]!]!.tid;
    const [start, size] = [batch.offset[hit]!, batch.size[hit]!];
    let end = (raw << 2) + PAYLOAD_HEADER + rendered.length * DATA_LOC_SIZE;
    if (size > LOOP_WORDS) end += batch.data.copy(bytes, end, start + PAYLOAD_HEADER, start + size);
    else for (let byte = PAYLOAD_HEADER; byte < size; byte++) bytes[end++] = batch.data[start + byte]!;
    end = this.addText(batch, hit, rendered, raw << 2, end, (head << 2) + RECORD_LIMIT);
    while ((end + (stack ? 4 : 0)) & 7) bytes[end++] = 0;
    let at = end >> 2;
    if (stack) words[at++] = stack.id;
    words[raw - 1] = (at - raw) << 2;
    return at;
  }

  /** Appends the values that perf cannot print, cut to end before `limit`, and gives where they end. */
  private addText(
    batch: HitBatch,
    hit: number,
    fields: readonly Field[],
    raw: number,
    from: number,
    limit: number,
  ): number {
    const { data: bytes, words } = this.output.buffer;
    // Kept free: a NUL for each value, padding and a stack's id.
    const last = limit - fields.length - 12;
    let at = from;
    for (let index = 0; index < fields.length; index++) {
      const field = fields[index]!;
      const start = batch.offset[hit]!;
      const quick = at + LONGEST_FLOAT <= last ? writeFloat(bytes, at, field, batch.data, start) - at : 0;
      const length =
        quick || bytes.write(this.render(field, batch.data, start, batch.size[hit]!), at, Math.max(0, last - at));
      bytes[at + length] = 0;
      words[(raw + PAYLOAD_HEADER + index * DATA_LOC_SIZE) >> 2] = (at - raw) | ((length + 1) << 16);
      at += length + 1;
    }
    return at;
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
