/** Places the hooks of one file: by a link where that will do, and else by a temporary tracefs event. */

import fs from "node:fs";
import { constants } from "node:os";
import { PerfSample, setPerfEventProgram } from "../../linux/perf-event.ts";
import { livingThread, threadsOf, threadsUnder } from "../../linux/proc.ts";
import { SystemError } from "../../linux/syscall.ts";
import { PAGE_SIZE } from "../../model/address.ts";
import { byDistinctKeys, type Dispatch } from "./batches.ts";
import { UPROBE_OFFSET } from "./link/program.ts";
import { refuseChangedCode } from "./patches.ts";
import type { Placing } from "./placing.ts";
import { placeByLink } from "./user-links.ts";
import type { UserSpot } from "./user-spots.ts";

/** The oldest threads of a process, any one of which keeps its probes in place. */
const ANCHOR_THREADS = 16;

export function placeUserHooks(placing: Placing, path: string, spots: readonly UserSpot[]): void {
  // Tracefs takes no path with a space in it, and a link may have to be made again when the path is gone.
  const alias = `/proc/self/fd/${placing.descriptors.keep(fs.openSync(path, "r"))}`;
  refuseChangedCode(placing.tasks, alias, spots);
  // A link follows threads and execs, but not forks, and finds a process's memory by its first thread alone.
  const { tasks } = placing;
  const linkable = tasks.kind === "system" || (tasks.kind === "process" && livingThread(tasks.pid) === tasks.pid);
  if (!linkable || !placeByLink(placing, alias, spots)) placeByEvent(placing, alias, spots);
}

/** Sites of one event have no cookie. Where they are in their page often tells them apart, and needs no BTF. */
function dispatchOf({ environment }: Placing, spots: readonly UserSpot[]): Dispatch<UserSpot> {
  const keysOf = (spot: UserSpot): number[] => [spot.offset % PAGE_SIZE];
  const clash = spots.length > PAGE_SIZE || byDistinctKeys(spots, keysOf).length > 1;
  if (clash && UPROBE_OFFSET.every((member) => environment.offsetOf(...member) !== undefined)) {
    return { space: "user", key: "fileOffset", keysOf: (spot) => [spot.offset] };
  }
  return { space: "user", key: "pageOffset", keysOf };
}

/** Gives what `open` does for each of the threads that has not ended. */
function onLiving<Result>(threads: readonly number[], open: (tid: number) => Result): Result[] {
  return threads.flatMap((tid) => {
    try {
      return [open(tid)];
    } catch (error) {
      if (error instanceof SystemError && error.code === "ESRCH") return [];
      throw error;
    }
  });
}

/** The kernel keeps breakpoints, and runs the program, only where some living thread has the event open. */
function openOnTasks({ tasks, events }: Placing, id: number): number {
  if (tasks.kind === "system") return events.open(id, { cpu: 0 });
  const [first] = onLiving(threadsOf(tasks.pid).slice(0, ANCHOR_THREADS), (pid) => events.open(id, { pid }));
  if (first === undefined) throw new SystemError("perf_event_open", constants.errno.ESRCH);
  return first;
}

function placeByEvent(placing: Placing, path: string, all: readonly UserSpot[]): void {
  const { tasks, events } = placing;
  const filter = tasks.kind === "command" ? undefined : placing.filter;
  for (const { program, spots } of placing.load(all, { ...dispatchOf(placing, all), filter })) {
    const places = spots.map(({ offset, semaphore }) => `${path}:${offset}${semaphore ? `(${semaphore})` : ""}`);
    const id = events.define("uprobe", "p", places);
    setPerfEventProgram(openOnTasks(placing, id), program);
    if (tasks.kind === "process") placing.mendWith({ restore: () => openOnTasks(placing, id) });
    if (tasks.kind !== "command") continue;
    follow(placing, id, tasks.pid);
    const restoreThread = (pid: number): void => {
      events.open(id, { pid });
      follow(placing, id, pid);
    };
    placing.mendWith({ restore: (pid) => onLiving(threadsUnder(pid), restoreThread) });
  }
}

/**
 * Opens the event again for every descendant to inherit. The program cannot hang on this one, since the
 * first child to exit would take it off. Asking for counts in samples stops the scheduler from swapping
 * two tasks' events. Where the kernel refuses that, `ForkGuard` does the same job.
 */
function follow(placing: Placing, id: number, pid: number): void {
  const { events } = placing;
  try {
    events.open(id, { pid, flags: ["inherit"], sampleType: PerfSample.read | PerfSample.tid });
  } catch (error) {
    if (!(error instanceof SystemError && error.code === "EINVAL")) throw error;
    events.open(id, { pid, flags: ["inherit"] });
    placing.guardForks(pid);
  }
}
