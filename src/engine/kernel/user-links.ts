/** Places the hooks of one file by `uprobe_multi` links, for one process or for all. */
import fs from "node:fs";
import { AttachType, linkUprobes, ProgramType } from "../../linux/bpf.ts";
import { closeInBackground, Descriptor } from "../../linux/descriptor.ts";
import { SystemError } from "../../linux/syscall.ts";
import type { Batch } from "./batches.ts";
import { Assembler } from "./link/assembler.ts";
import { load } from "./loader.ts";
import type { Placing } from "./placing.ts";
import type { UserSpot } from "./user-spots.ts";

const NEGATIVE_PID = 0xffffffff;

/**
 * The first kernels with these links took a pid to mean one thread, and so miss the hits of all others.
 * The change that mended that also made a negative pid invalid, where it had been a task that is not found.
 */
function filtersByThread(path: string, { program, spots }: Batch<UserSpot>): boolean {
  try {
    fs.closeSync(linkUprobes(program, path, spots.slice(0, 1), NEGATIVE_PID));
    return true;
  } catch (error) {
    if (error instanceof SystemError) return error.code === "ESRCH";
    throw error;
  }
}

/**
 * A child has its parent's breakpoints, and traps on them for nothing. Whenever a link goes, the kernel takes
 * its sites out of each process that no other link is for. So one comes and goes that does nothing else.
 */
function cleanChildren(path: string, spots: readonly UserSpot[], pid: number): Promise<void> {
  const idle = new Assembler();
  idle.exit(0);
  using program = new Descriptor(load(idle, { type: ProgramType.kprobe, attachType: AttachType.uprobeMulti }));
  return closeInBackground(linkUprobes(program.number, path, spots, pid));
}

/** Answers false if the kernel has no such links that work. */
export function placeByLink(placing: Placing, path: string, all: readonly UserSpot[]): boolean {
  const { tasks, descriptors } = placing;
  const pid = tasks.kind === "system" ? undefined : tasks.pid;
  let link: number | undefined;
  for (const batch of placing.load(all, { space: "user", key: "cookie", filter: pid ? undefined : placing.filter })) {
    if (link === undefined && pid && filtersByThread(path, batch)) return false;
    const open = (): number => descriptors.keep(linkUprobes(batch.program, path, batch.spots, pid));
    try {
      link = open();
    } catch (error) {
      if (link === undefined && error instanceof SystemError && error.code === "EINVAL") return false;
      throw error;
    }
    if (!pid) continue;
    const own = [link];
    const restore = (): void => {
      for (const stale of own.splice(0)) descriptors.closeOne(stale);
      own.push(open());
    };
    placing.mendWith({ restore, clean: () => cleanChildren(path, batch.spots, pid) });
  }
  return true;
}
