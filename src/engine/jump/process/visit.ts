/** A stopped process with its memory open, and the means to make system calls in it. */
import { type MapEntry, readMaps } from "../../../linux/proc.ts";
import { ProcessMemory } from "../../../linux/process-memory.ts";
import { SystemError } from "../../../linux/syscall.ts";
import { Injector } from "./injector.ts";
import type { StoppedProcess } from "./stopping.ts";

export class Visit implements Disposable {
  readonly memory: ProcessMemory;
  maps: readonly MapEntry[];

  constructor(readonly stopped: StoppedProcess) {
    this.memory = new ProcessMemory(stopped.tid);
    this.maps = readMaps(stopped.tid);
  }

  inject<T>(work: (injector: Injector) => T): T {
    const { threads, pid } = this.stopped;
    // If the process is killed, a wait for its first thread would last until the others were collected.
    using injector = new Injector(threads.find(({ tid }) => tid !== pid) ?? threads[0]!, this.memory, this.maps);
    return work(injector);
  }

  refresh(): void {
    this.maps = readMaps(this.stopped.tid);
  }

  [Symbol.dispose](): void {
    this.memory[Symbol.dispose]();
  }
}

/** The kernel would not let sonde do something to a process, or the process has ended. */
export function isDenial(error: unknown): boolean {
  return (
    error instanceof SystemError ||
    ["EACCES", "EPERM", "ENOENT", "ESRCH"].includes((error as NodeJS.ErrnoException).code ?? "")
  );
}
