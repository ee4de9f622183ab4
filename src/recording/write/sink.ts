/**
 * Where a recording's bytes go. Filling fresh pages of the page cache can cost more than all the rest of
 * recording, and a fast disk takes bytes directly for less. So bursts go whichever way has proved faster.
 */
import fs from "node:fs";
import { SondeError } from "../../model/errors.ts";
import { RETRY_MILLISECONDS, systemReason } from "../../model/system.ts";

const OWNER_ONLY = 0o600;
const STANDARD_OUTPUT = 1;
/** Up to here a file stays in the cache, from where it is read again soonest. */
const ALWAYS_CACHED = 32 << 20;
/** One burst in so many goes the slower way, in case that has changed. */
const RETRY_EVERY = 64;

interface Way {
  readonly descriptor: number;
  /** Milliseconds for a byte, of late. */
  cost: number;
}

export class Sink implements Disposable {
  /** Whether this is a file of our own making, whose start can be written again. */
  readonly created: boolean;
  private readonly cached: Way;
  private direct: Way | undefined;
  private bursts = 0;

  /** `-` is the standard output. */
  constructor(private readonly path: string) {
    try {
      this.created = path !== "-" && isOrdinary(path);
      if (this.created) keepOlder(path);
      const descriptor = path === "-" ? STANDARD_OUTPUT : fs.openSync(path, this.created ? "wx" : "w", OWNER_ONLY);
      this.cached = { descriptor, cost: 0 };
    } catch (error) {
      throw new SondeError(`cannot create ${path}: ${systemReason(error)}`, "Name another file with -o.");
    }
    if (this.created) this.direct = openDirect(this.cached.descriptor);
  }

  /** @param burst the parts are many, and whole pages both in memory and in the file */
  async write(parts: Buffer[], position: number, burst: boolean): Promise<void> {
    for (let at = position; parts.length > 0; ) {
      const way = burst && at === position && position >= ALWAYS_CACHED ? this.choose() : this.cached;
      const start = performance.now();
      const [error, count] = await writev(way.descriptor, parts, this.created ? at : undefined);
      if (!error) {
        const cost = (performance.now() - start) / count;
        if (burst) way.cost = way.cost === 0 ? cost : (3 * way.cost + cost) / 4;
        dropWritten(parts, count);
        at += count;
      } else if (way === this.direct) this.closeDirect();
      // An inherited pipe may be in non-blocking mode.
      else if (error.code === "EAGAIN") await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
      else {
        throw new SondeError(
          `cannot write ${this.path === "-" ? "the standard output" : this.path}: ${systemReason(error)}`,
          error.code === "EPIPE"
            ? "Its reader ended first; record to a file with -o."
            : "What was written can be read; for the rest, make room or name another file with -o.",
        );
      }
    }
  }

  [Symbol.dispose](): void {
    this.closeDirect();
    if (this.cached.descriptor !== STANDARD_OUTPUT) fs.closeSync(this.cached.descriptor);
  }

  private choose(): Way {
    const { cached, direct = cached } = this;
    const isRetry = ++this.bursts % RETRY_EVERY === 0;
    return direct.cost < cached.cost !== isRetry ? direct : cached;
  }

  private closeDirect(): void {
    if (this.direct) fs.closeSync(this.direct.descriptor);
    this.direct = undefined;
  }
}

/** Not every system or file system can. */
function openDirect(descriptor: number): Way | undefined {
  try {
    return {
      descriptor: fs.openSync(`/proc/self/fd/${descriptor}`, fs.constants.O_WRONLY | fs.constants.O_DIRECT),
      cost: 0,
    };
  } catch {
    return undefined;
  }
}

function writev(
  descriptor: number,
  parts: Buffer[],
  at: number | undefined,
): Promise<[NodeJS.ErrnoException | null, number]> {
  return new Promise((resolve) =>
    fs.writev(descriptor, parts, at as number, (error, count) => resolve([error, count])),
  );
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
