/** Places the hooks of one file: by a link where that will do, and else by a temporary tracefs event. */
import fs from "node:fs";
import { linkUprobes } from "../../linux/bpf.ts";
import { Descriptor } from "../../linux/descriptor.ts";
import { PAGE_SIZE } from "../../linux/memory.ts";
import { PerfSample, setPerfEventProgram } from "../../linux/perf-event.ts";
import { SystemError } from "../../linux/syscall.ts";
import { byDistinctKeys, type Dispatch } from "./batches.ts";
import { UPROBE_OFFSET } from "./link/program.ts";
import { refuseChangedCode } from "./patches.ts";
import type { Placing } from "./placing.ts";
import type { UserSpot } from "./user-spots.ts";

export function placeUserHooks(placing: Placing, path: string, spots: readonly UserSpot[]): void {
  // Tracefs takes no path with a space in it.
  using file = new Descriptor(fs.openSync(path, "r"));
  const alias = `/proc/self/fd/${file.number}`;
  refuseChangedCode(placing.tasks, alias, spots);
  // A link follows threads and execs, but not forks.
  if (placing.tasks.kind === "command" || !placeByLink(placing, alias, spots)) placeByEvent(placing, alias, spots);
}

/** Answers false if the kernel has no such links. */
function placeByLink(placing: Placing, path: string, all: readonly UserSpot[]): boolean {
  const { tasks, filter } = placing;
  const pid = tasks.kind === "system" ? undefined : tasks.pid;
  let linked = false;
  for (const { program, spots } of placing.load(all, {
    space: "user",
    key: "cookie",
    filter: pid ? undefined : filter,
  })) {
    try {
      placing.descriptors.keep(linkUprobes(program, path, spots, pid));
    } catch (error) {
      if (!linked && error instanceof SystemError && error.code === "EINVAL") return false;
      throw error;
    }
    linked = true;
  }
  return true;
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

function placeByEvent(placing: Placing, path: string, all: readonly UserSpot[]): void {
  const { tasks, events } = placing;
  const filter = tasks.kind === "command" ? undefined : placing.filter;
  for (const { program, spots } of placing.load(all, { ...dispatchOf(placing, all), filter })) {
    const places = spots.map(({ offset, semaphore }) => `${path}:${offset}${semaphore ? `(${semaphore})` : ""}`);
    const id = events.define("uprobe", "p", places);
    // The kernel puts breakpoints only in the tasks that have the event open, and runs the program only there.
    setPerfEventProgram(events.open(id, tasks.kind === "system" ? { cpu: 0 } : { pid: tasks.pid }), program);
    if (tasks.kind === "command") follow(placing, id, tasks.pid);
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
