/**
 * Brings a stopped process up to date: a home, and an arena and patches for each object that lacks them. The
 * process is correct after every single write, so sonde may be killed between any two.
 */

import fs from "node:fs";
import { LOWEST_ADDRESS } from "../../arch/x86/piece.ts";
import { MapFlag, Protection } from "../../linux/memory.ts";
import type { MapEntry } from "../../linux/proc.ts";
import type { ProcessMemory } from "../../linux/process-memory.ts";
import { pack } from "../../linux/struct.ts";
import { type Address, formatAddress, PAGE_SIZE } from "../../model/address.ts";
import { EngineRefusal } from "../../model/errors.ts";
import type { Catalog, Loaded } from "./catalog.ts";
import { arenaSize, buildArena, type Range } from "./code/arena.ts";
import type { Runtime } from "./code/runtime.ts";
import { clockOffset, thisMachine } from "./features.ts";
import type { Images } from "./images.ts";
import { ARENA, ARENA_HEADER_SIZE, CONTROL_SIZE, Process, Wiped } from "./layout.ts";
import { type Arena, arenasOf, type Home, journalOf, makeHome, unlink } from "./process/home.ts";
import type { Injector } from "./process/injector.ts";
import { applyChanges, type Change, encodeJournal, firstMismatch, isApplied } from "./process/journal.ts";
import { refuseIfRestricted } from "./process/restrictions.ts";
import type { Visit } from "./process/visit.ts";
import { evacuate } from "./process/whereabouts.ts";
import type { Reports } from "./reports.ts";
import type { SharedMemory } from "./shared.ts";

export interface Session {
  readonly catalog: Catalog;
  readonly runtime: Runtime;
  readonly shared: SharedMemory;
  readonly reports: Reports;
  readonly images: Images;
}

const FIXED_IF_FREE = 0x100000;
const REACH = 2 ** 31 - PAGE_SIZE;
const NO_BYTES = Buffer.alloc(0);

/** Just below the object if possible. Above a program is its heap, so there it goes as far off as it can. */
function findRoom(taken: readonly Range[], { subject, bias }: Loaded, size: number): Address {
  const { loads } = subject.binary.elf;
  const low = bias + Math.min(...loads.map(({ address }) => address));
  const high = bias + Math.max(...loads.map(({ address, memorySize }) => address + memorySize));
  const sorted = taken.toSorted((a, b) => a.start - b.start);
  const starts = sorted.flatMap(({ start }, index) => {
    const top = Math.min(start, low - (low % PAGE_SIZE) + REACH - (1 << 24));
    return top - size >= Math.max(sorted[index - 1]?.end ?? LOWEST_ADDRESS, high - REACH) ? top - size : [];
  });
  const room = starts.findLast((start) => start < low) ?? starts[0];
  if (room === undefined)
    throw new EngineRefusal(`there is no free memory within a jump's reach of ${subject.binary.name}`);
  return room;
}

/** The objects that have no arena, and the arenas whose object was unloaded. */
export function differences(
  loaded: readonly Loaded[],
  memory: ProcessMemory,
  home: Home | undefined,
): { missing: Loaded[]; stale: Arena[] } {
  const arenas = home ? arenasOf(memory, home) : [];
  const serves = (arena: Arena, { inode, bias }: Loaded): boolean => arena.inode === inode && arena.bias === bias;
  return {
    missing: loaded.filter((each) => each.subject.windows.length > 0 && !arenas.some((arena) => serves(arena, each))),
    stale: arenas.filter(
      (arena) => !loaded.some((each) => serves(arena, each)) && !isApplied(memory, journalOf(memory, arena)),
    ),
  };
}

function settle({ memory, stopped }: Visit, injector: Injector, shared: SharedMemory, forbidden: number): Home {
  const { pid, tid, threads } = stopped;
  const home = makeHome(injector, memory, pid, tid, shared);
  const namespaces = ["pid", "pid_for_children"].map((name) => {
    // The link is missing until the namespace has its first process.
    const link = `/proc/${tid}/ns/${name}`;
    return fs.existsSync(link) && fs.readlinkSync(link);
  });
  const foreign = namespaces.some((each) => each !== fs.readlinkSync("/proc/self/ns/pid"));
  memory.setInteger(home.control + Process.forbidden, 4, forbidden);
  memory.setInteger(home.control + Process.foreign, 4, Number(foreign));
  const own = injector.call("getpid");
  for (const word of [Wiped.pid, Wiped.original]) memory.setInteger(home.control + word, 4, own);
  memory.setInteger(home.control + Wiped.threaded, 4, Number(threads.length > 1));
  return home;
}

function headerFor(tid: number, maps: readonly MapEntry[], { control }: Home) {
  const startOf = (name: string): Address => maps.find((each) => each.name === name)?.start ?? 0;
  const clockFunction = startOf("[vdso]") + thisMachine().clockFunction;
  return {
    control,
    memory: control + CONTROL_SIZE,
    clockData: startOf("[vvar]"),
    clockFunction,
    clockOffset: clockOffset(tid),
  };
}

/** Nothing makes a section header tell the truth, so the maps decide. */
function constantsOf({ subject, bias, inode }: Loaded, maps: readonly MapEntry[]) {
  const { address = 0, size = 0, offset = 0 } = subject.binary.elf.section(".rodata") ?? {};
  const start = address + bias;
  const map = maps.find((each) => each.start <= start && start + size <= each.end);
  const backed = subject.binary.elf.offsetOf(address + size - 1) === offset + size - 1;
  const readable = backed && map?.inode === inode && map.permissions.startsWith("r-");
  return readable ? { constants: start, constantsSize: size } : {};
}

function patch({ runtime, reports }: Session, visit: Visit, home: Home, loaded: Loaded, { start, end }: Range): void {
  const { subject, bias, inode } = loaded;
  const { memory, maps, stopped } = visit;
  const image = buildArena(subject, runtime, bias, start);
  const semaphores = new Set(subject.hooks.flatMap(({ semaphore }) => semaphore ?? []));
  const raised = [...semaphores].map(
    (address): Change => ({ address: address + bias, phase: 0, old: NO_BYTES, new: NO_BYTES }),
  );
  // Without a journal, an arena that is refused is still found, and so neither tried again nor left behind.
  const mismatch = firstMismatch(memory, image.originals);
  const changes = mismatch ? [] : [...image.changes, ...raised];
  const list = home.control + Process.firstArena;
  const own = {
    ...constantsOf(loaded, maps),
    bias,
    inode,
    size: end - start,
    next: memory.integer(list, 8),
    origins: image.origins,
    journal: image.code.length,
    journalLength: changes.length,
  };
  image.code.set(pack(ARENA, ARENA_HEADER_SIZE, { ...headerFor(stopped.tid, maps, home), ...own }));
  memory.write(start, Buffer.concat([image.code, encodeJournal(changes)]));
  memory.setInteger(list, 8, start);
  if (mismatch) {
    throw new EngineRefusal(
      `the code of ${subject.binary.name} at ${formatAddress(mismatch.address - bias)} in process ${stopped.pid} is not what the file holds`,
      "Remove the breakpoint or probe that another tool has there.",
    );
  }
  reports.arena(stopped.pid, start, end - start, image);
  evacuate(stopped.threads, memory, maps, image.detours);
  reports.pokes(stopped.pid, applyChanges(memory, changes));
}

/** @param forbidden what the process's seccomp filters take away */
export function place(session: Session, visit: Visit, existing: Home | undefined, forbidden: number): void {
  const { memory, stopped } = visit;
  const { catalog, runtime, shared, reports } = session;
  reports.mappings(stopped.pid, stopped.tid, visit.maps);
  const loaded = catalog.loadedIn(stopped.tid, visit.maps);
  const { missing, stale } = differences(loaded, memory, existing);
  refuseIfRestricted(stopped.tid, forbidden);
  const { home, rooms } = visit.inject((injector) => {
    const home = existing ?? settle(visit, injector, shared, forbidden);
    for (const { start, size } of stale) {
      unlink(memory, home, start);
      injector.call("munmap", start, size);
      reports.arena(stopped.pid, start, size);
    }
    visit.refresh();
    const rooms: Range[] = [];
    for (const each of missing) {
      const size = arenaSize(each.subject, runtime);
      const start = findRoom([...visit.maps, ...rooms], each, size);
      injector.call(
        "mmap",
        start,
        size,
        Protection.read | Protection.execute,
        MapFlag.private | MapFlag.anonymous | FIXED_IF_FREE,
        -1,
        0,
      );
      rooms.push({ start, end: start + size });
    }
    return { home, rooms };
  });
  session.images.add(stopped.pid, home);
  const failures = missing.flatMap((each, index) => {
    try {
      patch(session, visit, home, each, rooms[index]!);
      return [];
    } catch (error) {
      return [error];
    }
  });
  if (failures.length > 0) throw failures[0];
}
