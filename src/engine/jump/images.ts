/**
 * Notices afterwards that a process has made an exec that no watch saw, such as one from generated code: by the
 * kernel's log, and by looking for the home, which needs no perf events but finds only what still runs.
 */
import { ProcessMemory } from "../../linux/process-memory.ts";
import { Control } from "./layout.ts";
import type { ExecLog, Replaced } from "./process/execs.ts";
import { type Home, homesIn } from "./process/home.ts";
import { mapsOfProcess, startTimeOf } from "./removing.ts";
import type { SharedMemory } from "./shared.ts";

/** Far cheaper than reading the maps, which is left for when this fails. */
function hasHome(pid: number, { control }: Home, gate: Buffer): boolean {
  try {
    using memory = new ProcessMemory(pid);
    return memory.readSome(control + Control.gate, gate.length).equals(gate);
  } catch {
    return false;
  }
}

export class Images {
  private readonly known = new Map<number, { readonly home: Home; readonly started: number }>();

  constructor(
    private readonly shared: SharedMemory,
    private readonly log: ExecLog,
  ) {}

  add(pid: number, home: Home): void {
    this.known.set(pid, { home, started: startTimeOf(pid) });
    this.log.watch(pid);
  }

  delete(pid: number): void {
    this.known.delete(pid);
    this.log.unwatch(pid);
  }

  /** The processes that an exec has taken the home from. Each is given once. */
  takeReplaced(): Replaced[] {
    const homeless = this.takeHomeless();
    const logged = this.log.take();
    for (const { pid } of logged) this.known.delete(pid);
    const unlogged = homeless.filter((pid) => !logged.some((each) => each.pid === pid));
    return [...logged, ...unlogged.map((pid) => ({ pid, running: true }))];
  }

  private takeHomeless(): number[] {
    const replaced: number[] = [];
    for (const [pid, { home, started }] of this.known) {
      if (hasHome(pid, home, this.shared.gate)) continue;
      const maps = mapsOfProcess(pid);
      if (homesIn(maps).some(({ inode }) => inode === home.inode)) continue;
      this.known.delete(pid);
      // The maps of a process that ends while they are read are cut short, so they must still be there afterwards.
      if (maps.length > 0 && mapsOfProcess(pid).length > 0 && startTimeOf(pid) === started) replaced.push(pid);
    }
    for (const pid of replaced) this.log.unwatch(pid);
    return replaced;
  }
}
