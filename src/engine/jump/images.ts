/** Notices afterwards that a process has made an exec that no watch saw, such as one from generated code. */
import { ProcessMemory } from "../../linux/process-memory.ts";
import { Control } from "./layout.ts";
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

  constructor(private readonly shared: SharedMemory) {}

  add(pid: number, home: Home): void {
    this.known.set(pid, { home, started: startTimeOf(pid) });
  }

  delete(pid: number): void {
    this.known.delete(pid);
  }

  /** The processes that run on without their home. Each is given once. */
  takeReplaced(): number[] {
    const replaced: number[] = [];
    for (const [pid, { home, started }] of this.known) {
      if (hasHome(pid, home, this.shared.gate)) continue;
      const maps = mapsOfProcess(pid);
      if (homesIn(maps).some(({ inode }) => inode === home.inode)) continue;
      this.known.delete(pid);
      // The maps of a process that ends while they are read are cut short, so they must still be there afterwards.
      if (maps.length > 0 && mapsOfProcess(pid).length > 0 && startTimeOf(pid) === started) replaced.push(pid);
    }
    return replaced;
  }
}
