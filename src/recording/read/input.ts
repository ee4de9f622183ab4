/** Bytes that can be read at any position: a file, or a stream of which only the part still needed is kept. */
import fs from "node:fs";
import { SondeError } from "../../model/errors.ts";
import { systemReason, whenReady } from "../../model/system.ts";

export interface Input extends Disposable {
  /** Reads some bytes to the start of `target`, and gives their number: 0 only at the end. */
  read(target: Buffer, position: number): number;
  /** Nothing before this position will be read again. */
  release(position: number): void;
  /** Of a file. */
  readonly size?: number;
}

const STANDARD_INPUT = 0;
const PIECE_SIZE = 1 << 20;
/** A backlog beyond this many pieces goes to a temporary file. */
const PIECES_IN_MEMORY = 24;

/** `-` is the standard input. */
export function openInput(path: string): Input {
  const failed = (error: unknown) =>
    new SondeError(
      `cannot read ${path}: ${systemReason(error)}`,
      "Name a recording with -i; `sonde record` makes one.",
    );
  let descriptor: number;
  try {
    descriptor = path === "-" ? STANDARD_INPUT : fs.openSync(path, "r");
  } catch (error) {
    throw failed(error);
  }
  const close = () => descriptor === STANDARD_INPUT || fs.closeSync(descriptor);
  const read = (target: Buffer, position: number | null): number => {
    try {
      return whenReady(() => fs.readSync(descriptor, target, 0, target.length, position));
    } catch (error) {
      throw failed(error);
    }
  };
  const status = fs.fstatSync(descriptor);
  if (status.isFile()) {
    const { size } = status;
    return { size, read: (target, at) => (at < size ? read(target, at) : 0), release() {}, [Symbol.dispose]: close };
  }
  const scratch = Buffer.allocUnsafe(1 << 16);
  return new Spool(() => scratch.subarray(0, read(scratch, null)), close);
}

/** Up to `size` bytes: fewer only at the end. */
export function readBytes(input: Input, position: number, size: number): Buffer {
  const bytes = Buffer.alloc(Math.max(0, Math.min(size, (input.size ?? Infinity) - position)));
  let done = 0;
  for (let count = 1; count > 0 && done < bytes.length; done += count)
    count = input.read(bytes.subarray(done), position + done);
  return bytes.subarray(0, done);
}

/** Makes an input of a stream, which gives no bytes at its end. */
export class Spool implements Input {
  /** By their number in the stream. A piece that was spilled is its offset in the temporary file. */
  private readonly pieces = new Map<number, Buffer | number>();
  private readonly spare: Buffer[] = [];
  private readonly spareOffsets: number[] = [];
  private buffers = 0;
  private length = 0;
  private spill: { readonly descriptor: number; size: number } | undefined;

  constructor(
    private readonly pull: () => Uint8Array,
    private readonly close?: () => void,
  ) {}

  read(target: Buffer, position: number): number {
    while (this.length <= position) {
      const bytes = this.pull();
      if (bytes.length === 0) return 0;
      this.append(bytes);
    }
    const piece = this.pieces.get(Math.floor(position / PIECE_SIZE));
    const at = position % PIECE_SIZE;
    const count = Math.min(target.length, PIECE_SIZE - at, this.length - position);
    if (typeof piece === "number") return fs.readSync(this.spill!.descriptor, target, 0, count, piece + at);
    return piece?.copy(target, 0, at, at + count) ?? 0;
  }

  release(position: number): void {
    for (const [number, piece] of this.pieces) {
      if ((number + 1) * PIECE_SIZE > Math.min(position, this.length)) return;
      if (typeof piece === "number") this.spareOffsets.push(piece);
      else this.spare.push(piece);
      this.pieces.delete(number);
    }
  }

  [Symbol.dispose](): void {
    if (this.spill) fs.closeSync(this.spill.descriptor);
    this.close?.();
  }

  private append(bytes: Uint8Array): void {
    for (let done = 0; done < bytes.length; ) {
      const [number, at] = [Math.floor(this.length / PIECE_SIZE), this.length % PIECE_SIZE];
      if (at === 0) this.pieces.set(number, this.spare.pop() ?? this.freeBuffer(number - 1));
      const count = Math.min(bytes.length - done, PIECE_SIZE - at);
      (this.pieces.get(number) as Buffer).set(bytes.subarray(done, done + count), at);
      done += count;
      this.length += count;
    }
  }

  /** A new buffer or, past the limit, that of the last piece, which goes to the temporary file. */
  private freeBuffer(last: number): Buffer {
    if (this.buffers++ < PIECES_IN_MEMORY) return Buffer.allocUnsafe(PIECE_SIZE);
    const buffer = this.pieces.get(last) as Buffer;
    try {
      this.spill ??= { descriptor: openNameless(), size: 0 };
      const offset = this.spareOffsets.pop() ?? this.spill.size;
      this.spill.size = Math.max(this.spill.size, offset + PIECE_SIZE);
      for (let done = 0; done < PIECE_SIZE; )
        done += fs.writeSync(this.spill.descriptor, buffer, done, PIECE_SIZE - done, offset + done);
      this.pieces.set(last, offset);
    } catch (error) {
      throw new SondeError(
        `putting this recording in time order takes a temporary file: ${systemReason(error)}`,
        "Set TMPDIR to a folder that has room.",
      );
    }
    return buffer;
  }
}

/** O_TMPFILE, whose number includes O_DIRECTORY's: the file has no name, so nothing is ever left behind. */
function openNameless(): number {
  const { O_DIRECTORY, O_RDWR } = fs.constants;
  return fs.openSync(process.env.TMPDIR ?? "/tmp", 0o20000000 | O_DIRECTORY | O_RDWR, 0o600);
}
