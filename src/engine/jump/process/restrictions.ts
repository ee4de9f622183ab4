/** What in a process could turn the engine's work against it: seccomp filters and shadow stacks. */
import { Syscall, type SyscallName } from "../../../arch/x86/syscalls.ts";
import { readStatus } from "../../../linux/proc.ts";
import type { Tracee } from "../../../linux/ptrace.ts";
import { alwaysAllows, SeccompMode } from "../../../linux/seccomp.ts";
import { EngineRefusal } from "../../../model/errors.ts";
import { Forbidden } from "../layout.ts";

/** Those of trampolines, and those that sonde injects. */
// biome-ignore format: a list
const NEEDED: readonly SyscallName[] = [
  "gettid", "getpid", "prctl", "arch_prctl", "futex", "nanosleep", "rt_sigprocmask", "clock_gettime",
  "mmap", "munmap", "madvise", "open", "close", "socketpair", "recvmsg",
];

export const STRICT = Forbidden.copying | Forbidden.syscalls | Forbidden.counter;

export function forbiddenBy(filter: Buffer): number {
  if (!NEEDED.every((name) => alwaysAllows(filter, Syscall[name]))) return Forbidden.copying | Forbidden.syscalls;
  return alwaysAllows(filter, Syscall.process_vm_readv) ? 0 : Forbidden.copying;
}

const filtersOf = (status: ReadonlyMap<string, string>): number => Number(status.get("Seccomp_filters") ?? 0);

/** A process with no more filters than sonde is taken to share them, as all in one container do. */
export function forbiddenIn(threads: readonly Tracee[]): number {
  const own = filtersOf(readStatus("self"));
  let forbidden = 0;
  for (const thread of threads) {
    const status = readStatus(thread.tid);
    if (Number(status.get("Seccomp")) === SeccompMode.strict) return STRICT;
    for (let index = 0; filtersOf(status) > own && index < filtersOf(status); index++) {
      const filter = thread.seccompFilter(index);
      forbidden |= filter ? forbiddenBy(filter) : Forbidden.copying | Forbidden.syscalls;
    }
  }
  return forbidden;
}

export function refuseIfRestricted(tid: number, forbidden: number): void {
  if (forbidden & Forbidden.syscalls) {
    throw new EngineRefusal(`process ${tid} has a seccomp filter that may forbid the jump engine's system calls`);
  }
  if (readStatus(tid).get("x86_Thread_features")?.includes("shstk")) {
    throw new EngineRefusal(`process ${tid} has a shadow stack, which a moved call would upset`);
  }
}
