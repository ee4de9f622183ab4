/**
 * The file being written. Samples are built in a buffer, and full buffers are written by another
 * thread, in order: the kernel's part of a write costs more than building what is written.
 */
import fs from "node:fs";
import { SondeError } from "../../model/errors.ts";
import { allocate, type Memory, RECORD_LIMIT } from "../layout.ts";
import { RETRY_MILLISECONDS, systemReason } from "../system.ts";

export const FLUSH_SIZE = 1 << 18;
/** How many buffers may wait while as many are being written. */
const BACKLOG = 8;
const OWNER_ONLY = 0o600;
const STANDARD_OUTPUT = 1;

export class OutputFile implements AsyncDisposable {
  /** There is room for any one record while `used` is below `FLUSH_SIZE`. */
  buffer = allocate(FLUSH_SIZE + RECORD_LIMIT);
  used = 0;
  /** Whether this is a file of our own making, whose start can be written again. */
  readonly created: boolean;
  private flushed = 0;
  private readonly descriptor: number;
  private readonly waiting: { readonly buffer: Memory; readonly size: number }[] = [];
  private readonly spare: Memory[] = [];
  /** The write under way. By the time that it settles, the next one has begun. */
  private writing: Promise<void> | undefined;
  private failure: SondeError | undefined;

  /** `-` is the standard output. */
  constructor(private readonly path: string) {
    try {
      this.created = path !== "-" && isOrdinary(path);
      if (this.created) keepOlder(path);
      this.descriptor = path === "-" ? STANDARD_OUTPUT : fs.openSync(path, this.created ? "wx" : "w", OWNER_ONLY);
    } catch (error) {
      throw new SondeError(`cannot create ${path}: ${systemReason(error)}`, "name another file with -o");
    }
  }

  get position(): number {
    return this.flushed + this.used;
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
      if (this.used >= FLUSH_SIZE) this.flush();
    }
  }

  /** Has everything so far written, without waiting for that. */
  flush(): void {
    if (this.used === 0) return;
    if (!this.failure) {
      this.waiting.push({ buffer: this.buffer, size: this.used });
      this.buffer = this.spare.pop() ?? allocate(FLUSH_SIZE + RECORD_LIMIT);
      this.writing ??= this.writeWaiting();
    }
    this.flushed += this.used;
    this.used = 0;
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

  async replaceStart(bytes: Buffer): Promise<void> {
    await this.settle();
    await this.write([bytes], 0);
    await this.room();
  }

  /** After an error elsewhere, what there is still goes into the file. */
  async [Symbol.asyncDispose](): Promise<void> {
    this.flush();
    while (this.writing) await this.writing;
    if (this.descriptor !== STANDARD_OUTPUT) fs.closeSync(this.descriptor);
  }

  private async writeWaiting(): Promise<void> {
    const taken = this.waiting.splice(0);
    await this.write(taken.map(({ buffer, size }) => buffer.data.subarray(0, size)));
    for (const { buffer } of taken) this.spare.push(buffer);
    this.writing = this.waiting.length > 0 && !this.failure ? this.writeWaiting() : undefined;
  }

  private async write(parts: Buffer[], position?: number): Promise<void> {
    while (parts.length > 0) {
      const [error, count] = await new Promise<[NodeJS.ErrnoException | null, number]>((resolve) =>
        fs.writev(this.descriptor, parts, position as number, (...result) => resolve([result[0], result[1]])),
      );
      // An inherited pipe may be in non-blocking mode.
      if (error?.code === "EAGAIN") await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
      else if (error) {
        this.failure = new SondeError(
          `cannot write ${this.path === "-" ? "the standard output" : this.path}: ${systemReason(error)}`,
          "what was written can be read; for the rest, make room or name another file with -o",
        );
        return;
      } else dropWritten(parts, count);
    }
  }
}

function dropWritten(parts: Buffer[], count: number): void {
  let rest = count;
  while (parts[0] && parts[0].length <= rest) rest -= parts.shift()!.length;
  if (parts[0]) parts[0] = parts[0].subarray(rest);
}

/** Devices, pipes and descriptors are written as they are. A link to a file is set aside, never written through. */
function isOrdinary(path: string): boolean {
  if (/^\/(dev\/(fd\/|std)|proc\/)/.test(path)) return false;
  return fs.statSync(path, { throwIfNoEntry: false })?.isFile() ?? true;
}

function keepOlder(path: string): void {
  const older = fs.lstatSync(path, { throwIfNoEntry: false });
  if (older?.size === 0) fs.unlinkSync(path);
  else if (older) fs.renameSync(path, `${path}.old`);
}
