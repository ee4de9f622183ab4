/** Makes system calls in a stopped thread. If sonde dies at any step, the thread finds its own way back. */
import { constants } from "node:os";
import { Syscall, type SyscallName } from "../../../arch/x86/syscalls.ts";
import { ARGUMENT_NAMES, RED_ZONE, selfRestoringCall, type ThreadState } from "../../../arch/x86/thread-state.ts";
import type { MapEntry } from "../../../linux/proc.ts";
import type { ProcessMemory } from "../../../linux/process-memory.ts";
import type { Stop, Tracee } from "../../../linux/ptrace.ts";
import { checked, SystemError } from "../../../linux/syscall.ts";
import { EngineRefusal } from "../../../model/errors.ts";
import { stateOf } from "./stopping.ts";

const SCRATCH_SIZE = 256;

export class Injector implements Disposable {
  /** Bytes of the thread's stack that are free for arguments and results. */
  readonly scratch: number;
  private readonly before: ThreadState;
  private readonly mask: Buffer;
  private readonly ready: ThreadState;
  private readonly stub: number;
  private readonly covered: Buffer;
  /** The descriptor that the thread closes if sonde dies. */
  private descriptor = -1;

  /** The code goes at the end of the vDSO, which holds padding or section headers. */
  constructor(
    private readonly tracee: Tracee,
    private readonly memory: ProcessMemory,
    maps: readonly MapEntry[],
  ) {
    const vdso = maps.find(({ name }) => name === "[vdso]");
    if (!vdso) throw new EngineRefusal(`process ${tracee.tid} has no vDSO`);
    const { code, plain } = selfRestoringCall();
    this.stub = vdso.end - code.length;
    this.before = stateOf(tracee);
    this.mask = tracee.signalMask();
    const frame = this.before.returnFrame(this.mask);
    const rsp = this.before.get("rsp") - RED_ZONE - frame.length;
    this.scratch = Math.floor(rsp / 16) * 16 - SCRATCH_SIZE;
    this.covered = memory.read(this.stub, code.length);
    memory.write(rsp, frame);
    memory.write(this.stub, code);
    this.ready = this.before.with({ rip: this.stub + plain, rsp, rbx: -1, syscall: -1, rax: Syscall.getpid });
    tracee.setRegisters(this.ready.bytes);
    tracee.setSignalMask(Buffer.alloc(this.mask.length, 0xff));
  }

  /** Gives the result, or the negated error number. */
  attempt(name: SyscallName, ...given: number[]): number {
    const values = Object.fromEntries(given.map((value, index) => [ARGUMENT_NAMES[index], value]));
    if (name === "close" && given[0] === this.descriptor) this.descriptor = -1;
    const start = name === "open" ? { rip: this.stub } : { rbx: this.descriptor };
    this.tracee.setRegisters(this.ready.with({ ...values, ...start, rax: Syscall[name] }).bytes);
    for (const _side of ["entry", "exit"]) this.runUntil("syscall");
    const result = stateOf(this.tracee).get("rax");
    if (name === "open") this.descriptor = result;
    return result;
  }

  call(name: SyscallName, ...given: number[]): number {
    return checked(`${name} in process ${this.tracee.tid}`, this.attempt(name, ...given));
  }

  /** Only SIGSTOP gets through the mask. The kernel makes the thread stop again once it is let go. */
  private runUntil(kind: "syscall" | "paused"): void {
    let stop: Stop | undefined;
    do {
      if (kind === "paused") this.tracee.interrupt();
      this.tracee.resume(kind === "syscall" ? "syscall" : "continue", stop);
      stop = this.tracee.poll(true);
      if (stop?.kind === "gone") throw new SystemError("ptrace", constants.errno.ESRCH);
    } while (stop?.kind !== kind && !(kind === "paused" && stop?.kind === "suspended"));
  }

  /** It ends in the kind of stop in which the kernel decides whether an interrupted call is made again. */
  [Symbol.dispose](): void {
    this.tracee.setSignalMask(this.mask);
    this.tracee.setRegisters(this.before.bytes);
    this.memory.write(this.stub, this.covered);
    this.runUntil("paused");
  }
}
