/** A stopped process with its memory open, and the means to make system calls in it. */
import { type MapEntry, readMaps } from "../../../linux/proc.ts";
import { ProcessMemory } from "../../../linux/process-memory.ts";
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
    using injector = new Injector(this.stopped.threads[0]!, this.memory, this.maps);
    return work(injector);
  }

  refresh(): void {
    this.maps = readMaps(this.stopped.tid);
  }

  [Symbol.dispose](): void {
    this.memory[Symbol.dispose]();
  }
}
