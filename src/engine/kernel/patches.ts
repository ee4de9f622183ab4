/**
 * Finds code that a running process has changed, as the jump engine does. A uprobe steps through the
 * instruction in the file, so one on changed code would make the process run half of each.
 */
import fs from "node:fs";
import { Opcode } from "../../arch/x86/opcodes.ts";
import { allProcesses, livingThread, mappedFile, readMaps } from "../../linux/proc.ts";
import { ProcessMemory } from "../../linux/process-memory.ts";
import { formatAddress } from "../../model/address.ts";
import { EngineRefusal } from "../../model/errors.ts";
import { movedIn } from "../jump/leftovers.ts";
import type { Tasks } from "./placing.ts";
import type { UserSpot } from "./user-spots.ts";

function changedSpot(pid: number, file: fs.Stats, spots: readonly UserSpot[]): UserSpot | undefined {
  const mappings = readMaps(pid).filter(
    (entry) =>
      entry.inode === file.ino &&
      entry.permissions.includes("x") &&
      fs.statSync(mappedFile(pid, entry)).dev === file.dev,
  );
  if (mappings.length === 0) return undefined;
  using memory = new ProcessMemory(pid);
  const moved = movedIn(pid);
  return spots.find(({ offset, instruction }) =>
    mappings.some(({ start, end, offset: first }) => {
      if (offset < first || offset - first >= end - start) return false;
      if (moved.has(start + offset - first)) return true;
      const actual = memory.readSome(start + offset - first, instruction.length);
      return actual.some((byte, at) => byte !== instruction[at] && byte !== Opcode.int3);
    }),
  );
}

/** A uprobe is in the file's page, so it misses a program that has put an anonymous copy of its code there. */
function copiedSpot(pid: number, file: fs.Stats, spots: readonly UserSpot[]): UserSpot | undefined {
  const program = fs.statSync(`/proc/${pid}/exe`);
  if (program.ino !== file.ino || program.dev !== file.dev) return undefined;
  const mappings = readMaps(pid).filter(({ inode }) => inode === file.ino);
  return mappings.length === 0
    ? undefined
    : spots.find(
        (spot) =>
          !mappings.some(({ start, end, offset }) => spot.offset >= offset && spot.offset - offset < end - start),
      );
}

export function refuseChangedCode(tasks: Tasks, path: string, spots: readonly UserSpot[]): void {
  if (tasks.kind === "command") return;
  const file = fs.statSync(path);
  for (const pid of tasks.kind === "system" ? allProcesses() : [tasks.pid]) {
    let changed: UserSpot | undefined;
    try {
      changed = changedSpot(livingThread(pid), file, spots);
      if (tasks.kind === "process") changed ??= copiedSpot(livingThread(pid), file, spots);
    } catch (error) {
      // The process has ended, or this user may probe it but not read it.
      if (!["ENOENT", "ESRCH", "EACCES", "EPERM"].includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
    }
    if (!changed) continue;
    throw new EngineRefusal(
      `process ${pid} has changed its code at ${formatAddress(changed.base)}, so the kernel cannot probe there`,
      "End the other tracer first.",
    );
  }
}
