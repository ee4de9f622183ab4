/**
 * The file being written. Samples are built in a buffer, and full buffers are written by another
 * thread, in order: the kernel's part of a write costs more than building what is written.
 */
import { PAGE_SIZE } from "../../model/address.ts";
import { type Memory, RECORD_LIMIT } from "../layout.ts";
import { Sink } from "./sink.ts";

export const FLUSH_SIZE = 1 << 18;
/** How many buffers may wait while as many are being written, and how many show that hits come fast. */
const BACKLOG = 16;
const BURST = 2;

export type AddressOf = (buffer: Uint8Array) => number;

/** A byte has the same place in its page here as in the file. */
interface Waiting {
  readonly buffer: Memory;
  readonly from: number;
  readonly to: number;
}

export class OutputFile implements AsyncDisposable {
  /** There is room for any one record while `used` is below `FLUSH_SIZE`. */
  buffer: Memory;
  used = 0;
  private from = 0;
  private flushed = 0;
  private written = 0;
  private readonly sink: Sink;
  private readonly waiting: Waiting[] = [];
  private readonly spare: Memory[] = [];
  /** The write under way. By the time that it settles, the next one has begun. */
  private writing: Promise<void> | undefined;
  private failure: unknown;

  constructor(
    path: string,
    private readonly addressOf: AddressOf,
  ) {
    this.buffer = this.allocate();
    this.sink = new Sink(path);
  }

  get position(): number {
    return this.flushed + this.used - this.from;
  }

  /** Whether to wait for `room` before adding much more. */
  get congested(): boolean {
    return this.waiting.length >= BACKLOG || this.failure !== undefined;
  }

  append(records: Buffer): void {
    for (let done = 0; done < records.length; ) {
      const count = records.copy(this.buffer.data, this.used, done);
      this.used += count;
      done += count;
      this.makeRoom();
    }
  }

  /** Has a full buffer written. What is beyond its last page goes on in the next. */
  makeRoom(): void {
    if (this.used >= FLUSH_SIZE) this.send(FLUSH_SIZE);
  }

  /** Has everything so far written, without waiting for that. */
  flush(): void {
    if (this.used > this.from) this.send(this.used);
  }

  async room(): Promise<void> {
    await this.writing;
    if (this.failure) throw this.failure;
  }

  /** Waits until everything so far is in the file. */
  async settle(): Promise<void> {
    this.flush();
    do await this.room();
    while (this.writing);
  }

  /** Appends `tail` and then writes `header` over the start, unless this is no file of our own. */
  async close(tail: Buffer, header: Buffer): Promise<void> {
    if (this.sink.created) this.append(tail);
    await this.settle();
    if (this.sink.created) await this.sink.write([header], 0, false);
  }

  /** After an error elsewhere, what there is still goes into the file. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.flush();
    while (this.writing) await this.writing;
    this.sink[Symbol.dispose]();
  }

  private allocate(): Memory {
    const size = FLUSH_SIZE + RECORD_LIMIT;
    const bytes = new Uint8Array(size + PAGE_SIZE);
    const skipped = PAGE_SIZE - (this.addressOf(bytes) % PAGE_SIZE);
    return { data: Buffer.from(bytes.buffer, skipped, size), words: new Int32Array(bytes.buffer, skipped, size / 4) };
  }

  private send(to: number): void {
    const { buffer, from } = this;
    this.buffer = this.spare.pop() ?? this.allocate();
    this.from = to % PAGE_SIZE;
    this.used = this.from + buffer.data.copy(this.buffer.data, this.from, to, this.used);
    this.flushed += to - from;
    if (this.failure) return;
    this.waiting.push({ buffer, from, to });
    this.writing ??= this.writeWaiting();
  }

  private async writeWaiting(): Promise<void> {
    const taken = this.waiting.splice(0);
    const parts = taken.map(({ buffer, from, to }) => buffer.data.subarray(from, to));
    const position = this.written;
    for (const { length } of parts) this.written += length;
    const burst = taken.length >= BURST && taken.every(({ from, to }) => from === 0 && to === FLUSH_SIZE);
    try {
      await this.sink.write(parts, position, burst);
    } catch (error) {
      this.failure = error;
    }
    for (const { buffer } of taken) this.spare.push(buffer);
    this.writing = this.waiting.length > 0 && !this.failure ? this.writeWaiting() : undefined;
  }
}
