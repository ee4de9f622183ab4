/** What /proc says of a process. One that has ended has no mappings, threads or status. */
import fs from "node:fs";

export interface MapEntry {
  readonly start: number;
  readonly end: number;
  /** Such as `r-xp`. */
  readonly permissions: string;
  readonly offset: number;
  /** As `major:minor`, in hexadecimal. */
  readonly device: string;
  readonly inode: number;
  /** A path, a name such as `[stack]`, or nothing. */
  readonly name: string;
  readonly deleted: boolean;
}

const DELETED = " (deleted)";
const MAP_LINE = /^(\w+)-(\w+) (\S+) (\w+) (\S+) (\d+) *(.*)$/gm;

function unlessEnded<T>(read: () => T, otherwise: T): T {
  try {
    return read();
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ESRCH") return otherwise;
    throw error;
  }
}

export function readProc(pid: number | "self", file: string): string {
  return unlessEnded(() => fs.readFileSync(`/proc/${pid}/${file}`, "utf8"), "");
}

export function readMaps(pid: number | "self"): MapEntry[] {
  return Array.from(readProc(pid, "maps").matchAll(MAP_LINE), (match) => {
    const [, start = "", end = "", permissions = "", offset = "", device = "", inode, text = ""] = match;
    const deleted = text.endsWith(DELETED);
    return {
      start: parseInt(start, 16),
      end: parseInt(end, 16),
      permissions,
      offset: parseInt(offset, 16),
      device,
      inode: Number(inode),
      name: (deleted ? text.slice(0, -DELETED.length) : text).replaceAll("\\012", "\n"),
      deleted,
    };
  });
}

/** The fields of /proc/PID/status, such as `Tgid` and `Seccomp`. */
export function readStatus(pid: number | "self"): ReadonlyMap<string, string> {
  return new Map(Array.from(readProc(pid, "status").matchAll(/^(\w+):\s*(.*)$/gm), (match) => [match[1]!, match[2]!]));
}

/** This process's limit, in bytes. */
export function lockedMemoryLimit(): number {
  return Number(/^Max locked memory +(\d+)/m.exec(readProc("self", "limits"))?.[1] ?? Infinity);
}

function numbersIn(folder: string): number[] {
  return unlessEnded(() => fs.readdirSync(folder), [])
    .map(Number)
    .filter(Number.isInteger);
}

export function threadsOf(pid: number): number[] {
  return numbersIn(`/proc/${pid}/task`);
}

export function childrenOf(pid: number): number[] {
  return threadsOf(pid).flatMap((tid) => readProc(pid, `task/${tid}/children`).split(" ").filter(Boolean).map(Number));
}

/** The process that a thread belongs to. */
export function processOf(tid: number): number {
  return Number(readStatus(tid).get("Tgid") ?? tid);
}

/** The threads of a process and of all its descendants that still have their parents. */
export function threadsUnder(pid: number): number[] {
  return [...threadsOf(pid), ...childrenOf(pid).flatMap(threadsUnder)];
}

/** Once the first thread has exited, /proc shows a process's memory and files only under another. */
export function livingThread(pid: number): number {
  const lives = (tid: number): boolean => readStatus(tid).has("VmSize");
  return lives(pid) ? pid : (threadsOf(pid).find(lives) ?? pid);
}

/** A link to the very file that is mapped there, which only root may follow. */
export function mappedFile(tid: number, { start, end }: Pick<MapEntry, "start" | "end">): string {
  return `/proc/${tid}/map_files/${start.toString(16)}-${end.toString(16)}`;
}

export function allProcesses(): number[] {
  return numbersIn("/proc");
}

export const Auxiliary = { programHeaders: 3, interpreter: 7, entry: 9, hardware2: 26, vdso: 33 } as const;

/** The auxiliary vector that the kernel gave a 64-bit program. */
export function readAuxiliary(pid: number | "self"): ReadonlyMap<number, number> {
  const bytes = unlessEnded(() => fs.readFileSync(`/proc/${pid}/auxv`), Buffer.alloc(0));
  const vector = new Map<number, number>();
  for (let offset = 0; offset + 16 <= bytes.length; offset += 16) {
    vector.set(bytes.readUInt32LE(offset), Number(bytes.readBigUInt64LE(offset + 8)));
  }
  return vector;
}

/** How many nanoseconds a process's time namespace adds to the monotonic clock. */
export function clockOffsetOf(pid: number | "self"): bigint {
  const [, seconds = 0, rest = 0] = /^monotonic +(-?\d+) +(\d+)/m.exec(readProc(pid, "timens_offsets")) ?? [];
  return BigInt(seconds) * 1_000_000_000n + BigInt(rest);
}
