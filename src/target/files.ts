/** The bytes of files on disk. */
import fs from "node:fs";
import { getSystemErrorMap } from "node:util";
import { MapFlag, MappedMemory, Protection } from "../linux/memory.ts";
import { SondeError } from "../model/errors.ts";

/** A file up to this size is copied, which is as quick and leaves it free to be overwritten. */
const COPY_LIMIT = 1 << 20;
/** The most that a Buffer holds in Node 20. */
const SIZE_LIMIT = 2 ** 32;

/** Views of a file go everywhere, so it is mapped once, and stays so for as long as there is one. */
const mapped = new Map<string, WeakRef<MappedMemory>>();
const owners = new WeakMap<ArrayBuffer, MappedMemory>();

function mapOnce(stats: fs.Stats, descriptor: number): MappedMemory {
  const known = mapped.get(identityOf(stats))?.deref();
  if (known) return known;
  for (const [identity, memory] of mapped) if (!memory.deref()) mapped.delete(identity);
  const memory = new MappedMemory(stats.size, Protection.read, MapFlag.private, descriptor);
  memory.leaveToCollector();
  owners.set(memory.bytes, memory);
  mapped.set(identityOf(stats), new WeakRef(memory));
  return memory;
}

/** A smaller file costs less to keep in memory than to fault in again. */
const RELEASED_SIZE = 64 << 20;

export function releasePages(): void {
  for (const memory of Array.from(mapped.values(), (one) => one.deref())) {
    if (memory && memory.size > RELEASED_SIZE) memory.dropPages();
  }
}

/** Nothing unless a regular file is there. */
export function statFile(path: string): fs.Stats | undefined {
  try {
    const stats = fs.statSync(path, { throwIfNoEntry: false });
    return stats?.isFile() ? stats : undefined;
  } catch {
    return undefined;
  }
}

/** The same for two paths to one file, and another once the file changes. */
export function identityOf({ dev, ino, size, mtimeMs }: fs.Stats): string {
  return `${dev}:${ino}:${size}:${mtimeMs}`;
}

export function fileBytes(path: string, name = path): Buffer {
  let descriptor: number | undefined;
  try {
    // Opening a device or a pipe could have effects, or never end.
    if (!fs.statSync(path).isFile()) throw new SondeError(`${name} is not a regular file`);
    descriptor = fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
    const stats = fs.fstatSync(descriptor);
    if (stats.size <= COPY_LIMIT) return fs.readFileSync(descriptor);
    if (stats.size > SIZE_LIMIT)
      throw new SondeError(`${name} is larger than 4 GiB`, "Compress its debug sections, or split them off.");
    return Buffer.from(mapOnce(stats, descriptor).bytes);
  } catch (error) {
    const { errno } = error as { errno?: number };
    if (errno === undefined) throw error;
    throw new SondeError(`cannot read ${name}: ${getSystemErrorMap().get(-Math.abs(errno))?.[1] ?? `error ${errno}`}`);
  } finally {
    if (descriptor !== undefined) fs.closeSync(descriptor);
  }
}

/** What `open` gives, or nothing if the file is unreadable or damaged. */
export function ifReadable<Opened>(open: () => Opened): Opened | undefined {
  try {
    return open();
  } catch (error) {
    if (error instanceof SondeError) return undefined;
    throw error;
  }
}
