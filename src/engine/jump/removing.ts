/** Takes a sonde's work out of a process: the patches at once, and its memory when no thread is left in it. */
import { allProcesses, type MapEntry, readMaps, readProc, threadsOf } from "../../linux/proc.ts";
import { EngineRefusal } from "../../model/errors.ts";
import { thisMachine } from "./features.ts";
import { ARENA, Forbidden, PRIVATE_SIZE, Process } from "./layout.ts";
import { arenasOf, type Home, homesIn, journalOf, ownerOf, unlink } from "./process/home.ts";
import { isApplied, undoChanges } from "./process/journal.ts";
import { forbiddenIn } from "./process/restrictions.ts";
import type { Visit } from "./process/visit.ts";
import { programCounters } from "./process/whereabouts.ts";
import type { Reports } from "./reports.ts";

const START_TIME_FIELD = 19;

/** @returns false if a thread is still in a trampoline, so that the memory has to stay for now */
export function remove(visit: Visit, home: Home, reports?: Reports): boolean {
  const { memory, maps, stopped } = visit;
  const arenas = arenasOf(memory, home);
  for (const arena of arenas) {
    // A library that was unloaded unseen may have another in its place.
    const journal = journalOf(memory, arena);
    const undone = isApplied(memory, journal) ? undoChanges(memory, journal) : [];
    memory.setInteger(arena.start + ARENA.journalLength[0], 4, 0);
    reports?.pokes(stopped.pid, undone);
  }
  // A thread in the vDSO may have been called there by the `clock` service.
  const vdso = maps.filter(({ name }) => name === "[vdso]" && !thisMachine().clock);
  const ranges = [...arenas.map(({ start, size }) => ({ start, end: start + size })), ...vdso];
  if (
    programCounters(stopped.threads, memory, maps).some((pc) =>
      ranges.some(({ start, end }) => start <= pc && pc < end),
    )
  )
    return false;
  const entangled = memory.integer(home.control + Process.entangled, 4) !== 0;
  if (entangled || forbiddenIn(stopped.threads) & Forbidden.syscalls) return true;
  visit.inject((injector) => {
    for (const { start, size } of arenas) {
      unlink(memory, home, start);
      injector.call("munmap", start, size);
      reports?.arena(stopped.pid, start, size);
    }
    injector.call("munmap", home.control - PRIVATE_SIZE, home.end - home.control + PRIVATE_SIZE);
  });
  visit.refresh();
  return true;
}

/** Removes what sondes that were killed have left. */
export function removeOrphans(visit: Visit): void {
  for (const home of homesIn(visit.maps)) {
    if (ownerOf(visit.memory, home) !== 0)
      throw new EngineRefusal(`another sonde has its jumps in process ${visit.stopped.pid}`, "End that one first.");
    remove(visit, home);
  }
}

/** In clock ticks since boot; -1 if it has ended. */
export function startTimeOf(pid: number): number {
  const stat = readProc(pid, "stat");
  return Number(stat.slice(stat.lastIndexOf(")") + 2).split(" ")[START_TIME_FIELD] ?? -1);
}

/** Through any thread that is alive. Nothing if sonde may not look. */
export function mapsOfProcess(pid: number): MapEntry[] {
  try {
    const maps = readMaps(pid);
    return maps.length > 0 ? maps : readMaps(threadsOf(pid).at(-1) ?? pid);
  } catch {
    return [];
  }
}

/** The processes that have a home with this inode, parents before their children. */
export function housedProcesses(inode: number, notBefore: number): number[] {
  return allProcesses()
    .map((pid) => ({ pid, started: startTimeOf(pid) }))
    .filter(
      ({ pid, started }) =>
        started >= notBefore && pid !== process.pid && homesIn(mapsOfProcess(pid)).some((home) => home.inode === inode),
    )
    .sort((a, b) => a.started - b.started || a.pid - b.pid)
    .map(({ pid }) => pid);
}
