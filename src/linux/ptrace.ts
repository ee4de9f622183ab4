/** One thread under ptrace. Nothing here sends it a signal, so it runs on unharmed if sonde dies. */
import { constants } from "node:os";
import { tryLibc } from "./libc.ts";
import { WaitFlag, waitFor } from "./pidfd.ts";
import { readStatus } from "./proc.ts";
import { FILTER_INSTRUCTION_SIZE } from "./seccomp.ts";
import { type Argument, checked } from "./syscall.ts";

const Request = {
  continue: 7,
  getRegisters: 12,
  setRegisters: 13,
  detach: 17,
  syscall: 24,
  seize: 0x4206,
  interrupt: 0x4207,
  listen: 0x4208,
  getSignalMask: 0x420a,
  setSignalMask: 0x420b,
  getFilter: 0x420c,
} as const;
const Option = { markSyscalls: 1, exec: 0x10 } as const;
const Event = { exec: 4, stop: 128 } as const;
const SYSCALL_STOP = constants.signals.SIGTRAP | 0x80;
const MASK_SIZE = 8;
const COLLECT_PERIOD = 10;

export type Stop =
  /** `paused` is by `interrupt`, and `suspended` by job control. */
  | { readonly kind: "paused" | "suspended" | "syscall" | "exec" | "gone" }
  /** The signal is lost unless it is passed on. */
  | { readonly kind: "signal"; readonly signal: number };

export class Tracee {
  private constructor(readonly tid: number) {}

  /** Gives the error number if it fails. The thread keeps running. */
  static seize(tid: number): Tracee | number {
    const result = tryLibc("ptrace", Request.seize, tid, 0, Option.markSyscalls | Option.exec);
    return result < 0 ? -result : new Tracee(tid);
  }

  /** A thread that execs takes its process's id. */
  renamed(pid: number): Tracee {
    return new Tracee(pid);
  }

  private request(request: number, address: Argument = 0, data: Argument = 0): number {
    return tryLibc("ptrace", request, this.tid, address, data);
  }

  /** It does nothing to a thread that was killed meanwhile, which the next wait then reports. */
  interrupt(): void {
    this.request(Request.interrupt);
  }

  /** Goes on from a stop, as far as the next one. A thread that job control stopped stays so under `listen`. */
  resume(how: "continue" | "syscall" | "listen" | "detach", from?: Stop): void {
    const result = this.request(Request[how], 0, from?.kind === "signal" ? from.signal : 0);
    if (result < 0 && how === "detach") this.abandon();
  }

  /** Collects a dying thread whenever it ends, since until then its parent cannot. */
  abandon(): void {
    const timer = setInterval(() => this.poll() && clearInterval(timer), COLLECT_PERIOD).unref();
  }

  /** The stop that the thread is in, if any. It stays pending, so that a signal outlives sonde. */
  poll(block = false): Stop | undefined {
    const flags = WaitFlag.exited | WaitFlag.threads;
    const state = waitFor(this.tid, flags | WaitFlag.stopped | WaitFlag.keep | (block ? 0 : WaitFlag.noHang));
    if (state === undefined) return undefined;
    if (state === "unknown") return { kind: "gone" };
    if (state.kind === "ended") {
      // A tracer must collect the thread before its parent can, but sonde's own children are collected elsewhere.
      const status = readStatus(this.tid);
      if (status.get("PPid") !== `${process.pid}` || status.get("Tgid") !== `${this.tid}`) waitFor(this.tid, flags);
      return { kind: "gone" };
    }
    const [signal, event] = [state.status & 0xff, state.status >> 8];
    if (event === Event.exec) {
      // A thread whose id has changed obeys no request until this stop has been collected.
      waitFor(this.tid, WaitFlag.stopped | WaitFlag.threads | WaitFlag.noHang);
      return { kind: "exec" };
    }
    if (event === Event.stop) return { kind: signal === constants.signals.SIGTRAP ? "paused" : "suspended" };
    return signal === SYSCALL_STOP ? { kind: "syscall" } : { kind: "signal", signal };
  }

  registers(size: number): Buffer {
    const bytes = Buffer.alloc(size);
    checked("ptrace", this.request(Request.getRegisters, 0, bytes));
    return bytes;
  }

  setRegisters(bytes: Buffer): void {
    checked("ptrace", this.request(Request.setRegisters, 0, bytes));
  }

  signalMask(): Buffer {
    const mask = Buffer.alloc(MASK_SIZE);
    checked("ptrace", this.request(Request.getSignalMask, MASK_SIZE, mask));
    return mask;
  }

  setSignalMask(mask: Buffer): void {
    checked("ptrace", this.request(Request.setSignalMask, MASK_SIZE, mask));
  }

  /** Reading one takes CAP_SYS_ADMIN. */
  seccompFilter(index: number): Buffer | undefined {
    const length = this.request(Request.getFilter, index);
    if (length < 0) return undefined;
    const filter = Buffer.alloc(length * FILTER_INSTRUCTION_SIZE);
    return this.request(Request.getFilter, index, filter) < 0 ? undefined : filter;
  }
}
