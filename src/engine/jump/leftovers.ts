/** What the other engine has to know about jumps in a process: a uprobe on a moved instruction would never fire. */
import { livingThread } from "../../linux/proc.ts";
import { ProcessMemory } from "../../linux/process-memory.ts";
import { member } from "../../linux/struct.ts";
import type { Address } from "../../model/address.ts";
import { EngineRefusal } from "../../model/errors.ts";
import { ORIGIN_SIZE, Origin } from "./layout.ts";
import { arenasOf, homesIn, ownerOf } from "./process/home.ts";
import { StoppedProcess } from "./process/stopping.ts";
import { isDenial, Visit } from "./process/visit.ts";
import { mapsOfProcess, removeOrphans } from "./removing.ts";

const ORIGINS_LIMIT = 64 << 20;

/** The addresses of the instructions that now run in trampolines. */
export function movedIn(pid: number): Set<Address> {
  using memory = new ProcessMemory(livingThread(pid));
  const arenas = homesIn(mapsOfProcess(pid)).flatMap((home) => arenasOf(memory, home));
  const moved = new Set<Address>();
  for (const { origins, journal } of arenas.filter(({ journalLength }) => journalLength > 0)) {
    const bytes = memory.readSome(origins, Math.min(Math.max(0, journal - origins), ORIGINS_LIMIT));
    for (let at = 0; at + ORIGIN_SIZE <= bytes.length; at += ORIGIN_SIZE)
      moved.add(member(bytes, [at + Origin.address, 8]));
  }
  return moved;
}

/**
 * Removes the jumps of sondes that were killed. The process is stopped only if it has any. If this user may
 * probe it but not stop it, they stay, and do nothing.
 */
export async function clearOrphans(pid: number): Promise<void> {
  const homes = homesIn(mapsOfProcess(pid));
  if (homes.length === 0) return;
  try {
    using memory = new ProcessMemory(livingThread(pid));
    if (homes.some((home) => ownerOf(memory, home) !== 0)) return;
    using stopped = await StoppedProcess.stop(pid);
    if (stopped.threads.length === 0) return;
    using visit = new Visit(stopped);
    removeOrphans(visit);
  } catch (error) {
    if (!(error instanceof EngineRefusal || isDenial(error))) throw error;
  }
}
