/** A sonde's home in a process: finding it, making it, and the list of arenas that it leads to. */
import fs from "node:fs";
import { MapFlag, Protection } from "../../../linux/memory.ts";
import type { MapEntry } from "../../../linux/proc.ts";
import type { ProcessMemory } from "../../../linux/process-memory.ts";
import { member } from "../../../linux/struct.ts";
import type { Address } from "../../../model/address.ts";
import { ARENA, ARENA_HEADER_SIZE, Control, GATE_OPEN, PRIVATE_SIZE, Process, SHARED_NAME } from "../layout.ts";
import type { SharedMemory } from "../shared.ts";
import { handOver } from "./handover.ts";
import type { Injector } from "./injector.ts";
import { type Change, decodeJournal, JOURNAL_ENTRY_SIZE } from "./journal.ts";

const FIXED = 0x10;
const WIPE_ON_FORK = 18;
const Limit = { arenas: 4096, journal: 1 << 22 } as const;

export interface Home {
  readonly control: Address;
  readonly end: Address;
  /** Tells one sonde's from another's. */
  readonly inode: number;
}

export interface Arena {
  readonly start: Address;
  readonly size: number;
  readonly bias: number;
  readonly inode: number;
  readonly next: Address;
  readonly origins: Address;
  readonly journal: Address;
  readonly journalLength: number;
}

export function homesIn(maps: readonly MapEntry[]): Home[] {
  const named = maps.filter(({ name, offset }) => name === `/memfd:${SHARED_NAME}` && offset === 0);
  // Sonde itself maps the memory too, with nothing of its own below.
  const housed = named.filter(({ start }) =>
    maps.some((each) => each.end === start && each.start === start + Process.firstArena),
  );
  return housed.map(({ start, end, inode }) => ({ control: start, end, inode }));
}

/** The thread id of the sonde that a home belongs to, or 0 if that has left or died. */
export function ownerOf(memory: ProcessMemory, home: Home): number {
  return memory.integer(home.control + Control.gate, 4) & GATE_OPEN;
}

export function makeHome(
  injector: Injector,
  memory: ProcessMemory,
  pid: number,
  tid: number,
  shared: SharedMemory,
): Home {
  const access = Protection.read | Protection.write;
  const size = PRIVATE_SIZE + shared.size;
  const start = injector.call("mmap", 0, size, access, MapFlag.private | MapFlag.anonymous | MapFlag.noReserve, -1, 0);
  const control = start + PRIVATE_SIZE;
  try {
    injector.call("madvise", start, PRIVATE_SIZE + Process.firstArena, WIPE_ON_FORK);
    const descriptor = handOver(injector, memory, pid, tid, shared.descriptor);
    try {
      if (fs.statSync(`/proc/${tid}/fd/${descriptor}`).ino !== shared.inode)
        throw new Error("the wrong file was shared");
      injector.call("mmap", control, shared.size, access, MapFlag.shared | FIXED, descriptor, 0);
    } finally {
      injector.attempt("close", descriptor);
    }
  } catch (error) {
    injector.attempt("munmap", start, size);
    throw error;
  }
  return { control, end: start + size, inode: shared.inode };
}

export function arenasOf(memory: ProcessMemory, home: Home): Arena[] {
  const arenas: Arena[] = [];
  for (
    let start = memory.integer(home.control + Process.firstArena, 8);
    start !== 0 && arenas.length < Limit.arenas && !arenas.some((each) => each.start === start);
  ) {
    const header = memory.readSome(start, ARENA_HEADER_SIZE);
    if (header.length < ARENA_HEADER_SIZE || member(header, ARENA.control) !== home.control) break;
    const field = (name: keyof typeof ARENA): number => member(header, ARENA[name]);
    const [size, bias, inode, next] = [field("size"), field("bias"), field("inode"), field("next")];
    const journalLength = Math.min(field("journalLength"), Limit.journal);
    arenas.push({
      start,
      size,
      bias,
      inode,
      next,
      origins: start + field("origins"),
      journal: start + field("journal"),
      journalLength,
    });
    start = next;
  }
  return arenas;
}

export function journalOf(memory: ProcessMemory, arena: Arena): Change[] {
  return decodeJournal(memory.readSome(arena.journal, arena.journalLength * JOURNAL_ENTRY_SIZE));
}

export function unlink(memory: ProcessMemory, home: Home, start: Address): void {
  const arenas = arenasOf(memory, home);
  const previous = arenas.find(({ next }) => next === start);
  const link = previous ? previous.start + ARENA.next[0] : home.control + Process.firstArena;
  memory.setInteger(link, 8, arenas.find((each) => each.start === start)?.next ?? 0);
}
