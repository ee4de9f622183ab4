/** Where results go: buffered, synchronous writes to a file or to the standard output that COMMAND shares. */
import fs from "node:fs";
import { NO_DESCRIPTORS, SondeError } from "../model/errors.ts";
import { systemReason, whenReady } from "../model/system.ts";
import { ByteWriter } from "./bytes.ts";
import { isTerminal, type Paint, paintFor, type TerminalSize, terminalSize, USUAL_SIZE } from "./terminal.ts";

const STANDARD_OUTPUT = 1;
const STANDARD_ERROR = 2;
const FLUSH_AT = 1 << 16;

/** A view gives its output whole lines, so that they do not mix with COMMAND's. */
export class Output extends ByteWriter implements Disposable {
  readonly terminal: boolean;
  readonly paint: Paint;
  /** Nobody reads any more, as after `| head`. What is written is dropped, and a view stops. */
  closed = false;

  constructor(
    private readonly descriptor: number,
    private readonly name: string,
  ) {
    super(2 * FLUSH_AT);
    this.terminal = isTerminal(descriptor);
    this.paint = paintFor(this.terminal);
  }

  get size(): TerminalSize {
    return this.terminal ? terminalSize(this.descriptor) : USUAL_SIZE;
  }

  line(text = ""): void {
    this.text(text);
    this.endLine();
  }

  endLine(): void {
    this.byte(0x0a);
    this.flushIfFull();
  }

  flushIfFull(): void {
    if (this.at >= FLUSH_AT) this.flush();
  }

  flush(): void {
    const end = this.at;
    this.at = 0;
    if (end > 0 && this.terminal) clearStatus();
    for (let done = 0; done < end && !this.closed; ) done += this.writeSome(done, end);
  }

  private writeSome(from: number, to: number): number {
    try {
      return whenReady(() => fs.writeSync(this.descriptor, this.buffer, from, to - from));
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      this.closed = true;
      const readerLeft = code === "EPIPE" || code === "ECONNRESET" || (code === "EIO" && this.terminal);
      if (!readerLeft && this.descriptor !== STANDARD_ERROR) throw cannotWrite(this.name, error);
      return 0;
    }
  }

  [Symbol.dispose](): void {
    try {
      this.flush();
    } finally {
      if (this.descriptor > STANDARD_ERROR) fs.closeSync(this.descriptor);
    }
  }
}

function cannotWrite(name: string, error: unknown): SondeError {
  const { code } = error as NodeJS.ErrnoException;
  if (code === "EMFILE") return new SondeError(`cannot write ${name}: ${NO_DESCRIPTORS.cause}`, NO_DESCRIPTORS.next);
  const full = code === "ENOSPC" || code === "EDQUOT";
  return new SondeError(
    `cannot write ${name}: ${systemReason(error)}`,
    `${full ? "Free some space, or name" : "Name"} another file with -o.`,
  );
}

function identityOf(path: string): string | undefined {
  const status = fs.existsSync(path) ? fs.statSync(path) : undefined;
  return status?.isFile() ? `${status.dev} ${status.ino}` : undefined;
}

/**
 * Standard output, without a path or with "-". A new file is its owner's alone: it holds a program's data.
 * @param recording the file or folder that is being read, which is refused as the output
 */
export function openOutput(path?: string, recording?: string): Output {
  if (path === undefined || path === "-") return new Output(STANDARD_OUTPUT, "the standard output");
  const identity = recording && identityOf(path);
  if (identity && [recording, `${recording}/data`].map(identityOf).includes(identity)) {
    throw new SondeError(`${path} is the recording itself`, "Name another file with -o.");
  }
  try {
    return new Output(fs.openSync(path, "w", 0o600), path);
  } catch (error) {
    throw cannotWrite(path, error);
  }
}

let errors: Output | undefined;
let statusShown = false;

export function standardError(): Output {
  errors ??= new Output(STANDARD_ERROR, "the standard error");
  return errors;
}

/** Writes a line to standard error at once. The text is not escaped. */
export function notice(text: string): void {
  standardError().line(text);
  standardError().flush();
}

/** Shows one line on standard error's terminal until anything else is written to a terminal. */
export function showStatus(text: string): void {
  statusShown = false;
  standardError().text(`\r${text}\x1b[K`);
  standardError().flush();
  statusShown = true;
}

export function clearStatus(): void {
  if (!statusShown) return;
  statusShown = false;
  fs.writeSync(STANDARD_ERROR, "\r\x1b[K");
}
