/** The file being written, behind one buffer that samples are built in. */
import fs from "node:fs";
import { SondeError } from "../../model/errors.ts";
import { RECORD_LIMIT } from "../layout.ts";
import { systemReason, whenReady } from "../system.ts";

/** Small enough to stay in the processor's cache between being filled and being written. */
export const FLUSH_SIZE = 1 << 18;
const OWNER_ONLY = 0o600;
const STANDARD_OUTPUT = 1;

export class OutputFile implements Disposable {
  /** There is room for any one record while `used` is below `FLUSH_SIZE`. */
  readonly bytes = Buffer.alloc(FLUSH_SIZE + RECORD_LIMIT);
  readonly words = new Int32Array(this.bytes.buffer, this.bytes.byteOffset, this.bytes.length / 4);
  used = 0;
  /** Whether this is a file of our own making, whose start can be written again. */
  readonly created: boolean;
  private written = 0;
  private readonly descriptor: number;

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
    return this.written + this.used;
  }

  append(records: Buffer): void {
    if (this.used + records.length >= FLUSH_SIZE) this.flush();
    if (records.length >= FLUSH_SIZE) this.write(records, records.length);
    else this.used += records.copy(this.bytes, this.used);
  }

  flush(): void {
    const size = this.used;
    this.used = 0;
    this.write(this.bytes, size);
  }

  replaceStart(bytes: Buffer): void {
    this.flush();
    this.write(bytes, bytes.length, 0);
  }

  [Symbol.dispose](): void {
    if (this.descriptor !== STANDARD_OUTPUT) fs.closeSync(this.descriptor);
  }

  private write(bytes: Buffer, size: number, position?: number): void {
    try {
      for (let done = 0; done < size; ) {
        const at = position === undefined ? null : position + done;
        done += whenReady(() => fs.writeSync(this.descriptor, bytes, done, size - done, at));
      }
      if (position === undefined) this.written += size;
    } catch (error) {
      throw new SondeError(
        `cannot write ${this.path}: ${systemReason(error)}`,
        "what was written can be read; for the rest, make room or name another file with -o",
      );
    }
  }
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
