/** Sees one thread through an exec, under ptrace. */
import fs from "node:fs";
import { Syscall } from "../../../arch/x86/syscalls.ts";
import { tryLibc } from "../../../linux/libc.ts";
import type { Stop, Tracee } from "../../../linux/ptrace.ts";
import { cString } from "../../../linux/struct.ts";
import { letGo, StoppedProcess, stateOf, until } from "./stopping.ts";

const SET_ID = 0o6000;
/** What a system call's result is at its entry. */
const NOT_YET = -38;

/** The kernel withholds a program's privileges if its tracer has none, and it would then run differently. */
export function losesPrivileges(path: string): boolean {
  if (process.geteuid?.() === 0 || tryLibc("access", cString(path), fs.constants.X_OK) !== 0) return false;
  return (
    (fs.statSync(path).mode & SET_ID) !== 0 ||
    tryLibc("getxattr", cString(path), cString("security.capability"), 0, 0) > 0
  );
}

/**
 * Runs a paused thread to the end of its next exec, and gives the new program stopped before its first
 * instruction. If the exec fails, or `abandoned` says so, the thread is let go.
 */
export async function throughExec(
  tracee: Tracee,
  pid: number,
  from: Stop,
  abandoned: () => boolean,
): Promise<StoppedProcess | undefined> {
  let thread = tracee;
  let execed = false;
  for (let stop: Stop | "abandoned" = from; ; ) {
    thread.resume(stop.kind === "suspended" ? "listen" : "syscall", stop);
    stop = await until(() => thread.poll() ?? (abandoned() ? "abandoned" : undefined), pid);
    if (stop === "abandoned") {
      await letGo(thread);
      return undefined;
    }
    if (stop.kind === "gone") {
      if (thread.tid === pid) return undefined;
      const renamed = thread.renamed(pid);
      stop = await until((waited) => renamed.poll() ?? (waited > 1000 ? ({ kind: "gone" } as const) : undefined), pid);
      if (stop.kind !== "exec") return undefined;
      thread = renamed;
    }
    execed ||= stop.kind === "exec";
    if (stop.kind !== "syscall") continue;
    if (execed) return new StoppedProcess(pid, [thread]);
    const state = stateOf(thread);
    const isExec = state.get("syscall") === Syscall.execve || state.get("syscall") === Syscall.execveat;
    if (isExec && state.get("rax") !== NOT_YET && !state.restarts) {
      thread.resume("detach");
      return undefined;
    }
    // The thread may be waiting for sonde to empty a ring.
    if (state.get("syscall") === Syscall.nanosleep) await new Promise(setImmediate);
  }
}
