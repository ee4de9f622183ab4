/** How x86-64 Linux numbers and makes the system calls that generated code makes or watches. */
import { type Assembler, type Gpr, type Immediate, type Memory, r8, r9, r10, rax, rdi, rdx, rsi } from "./assembler.ts";

export const Syscall = {
  read: 0,
  write: 1,
  open: 2,
  close: 3,
  mmap: 9,
  munmap: 11,
  rt_sigprocmask: 14,
  madvise: 28,
  nanosleep: 35,
  getpid: 39,
  recvmsg: 47,
  socketpair: 53,
  clone: 56,
  fork: 57,
  vfork: 58,
  execve: 59,
  fcntl: 72,
  prctl: 157,
  arch_prctl: 158,
  gettid: 186,
  futex: 202,
  clock_gettime: 228,
  exit_group: 231,
  unshare: 272,
  setns: 308,
  process_vm_readv: 310,
  seccomp: 317,
  execveat: 322,
  clone3: 435,
} as const;

export type SyscallName = keyof typeof Syscall;

const SYSCALL_ARGUMENTS: readonly Gpr[] = [rdi, rsi, rdx, r10, r8, r9];
export const SYSCALL_LENGTH = 2;

/** Sets the arguments in order, so none may use the register of an earlier one. Memory gives its address. */
export function emitSyscall(code: Assembler, name: SyscallName, ...given: (Gpr | Immediate | Memory)[]): void {
  given.forEach((argument, index) => {
    const register = SYSCALL_ARGUMENTS[index]!;
    if (typeof argument === "number") {
      if (argument !== register) code.load(register, argument);
    } else if ("immediate" in argument) code.store(register, argument);
    else code.lea(register, argument);
  });
  code.set(rax, Syscall[name]);
  code.emit("syscall");
}
