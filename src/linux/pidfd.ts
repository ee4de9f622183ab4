/** Process descriptors, which name one process even after its number is reused, and waiting for children. */
import fs from "node:fs";
import { constants } from "node:os";
import { tryLibc } from "./libc.ts";
import { checked, foreign, trySyscall } from "./syscall.ts";

/** The same on every architecture. */
const Call = { sendSignal: 424, open: 434, getDescriptor: 438 } as const;

export const WaitFlag = { noHang: 1, stopped: 2, exited: 4, keep: 0x1000000, threads: 0x40000000 } as const;
const BY_PID = 1;
const SIGINFO = { size: 128, code: 8, pid: 16, status: 24 } as const;
const Cause = { exited: 1, dumped: 3 } as const;

/** An end has its status as a shell gives it. A stop has the signal, and above it the ptrace event. */
export type ChildState = { readonly kind: "ended" | "stopped"; readonly status: number };

/** Gives nothing if the task has nothing to report, and "unknown" if it is neither a child nor traced. */
export function waitFor(pid: number, flags: number): ChildState | "unknown" | undefined {
  const info = Buffer.alloc(SIGINFO.size);
  let result: number;
  do result = tryLibc("waitid", BY_PID, pid, info, flags);
  while (result === -constants.errno.EINTR);
  if (result === -constants.errno.ECHILD) return "unknown";
  checked("waitid", result);
  if (info.readInt32LE(SIGINFO.pid) === 0) return undefined;
  const [code, status] = [info.readInt32LE(SIGINFO.code), info.readInt32LE(SIGINFO.status)];
  if (code > Cause.dumped) return { kind: "stopped", status };
  return { kind: "ended", status: code === Cause.exited ? status : 128 + status };
}

export class ProcessHandle implements Disposable {
  private readonly descriptor: number;
  private watcher?: { close(): void };
  private open = true;

  constructor(readonly pid: number) {
    this.descriptor = checked("pidfd_open", trySyscall(Call.open, pid));
  }

  /** Settles when the last thread ends. Call it once. It keeps Node running until then, or until disposal. */
  ended(): Promise<void> {
    return new Promise((resolve) => {
      this.watcher = foreign().koffi.node.poll(this.descriptor, { readable: true }, () => {
        this.unwatch();
        resolve();
      });
    });
  }

  /** Does nothing if the process has ended. */
  signal(number: number): void {
    if (this.open) trySyscall(Call.sendSignal, this.descriptor, number);
  }

  /** A copy of one of the process's descriptors. */
  borrow(descriptor: number): number {
    return checked("pidfd_getfd", trySyscall(Call.getDescriptor, this.descriptor, descriptor));
  }

  private unwatch(): void {
    this.watcher?.close();
    this.watcher = undefined;
  }

  [Symbol.dispose](): void {
    this.unwatch();
    if (this.open) fs.closeSync(this.descriptor);
    this.open = false;
  }
}
