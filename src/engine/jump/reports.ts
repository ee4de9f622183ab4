/** Collects the side records: what processes map, and what the engine does to their code. */
import { type MapEntry, readStatus } from "../../linux/proc.ts";
import type { Address } from "../../model/address.ts";
import type { SideRecord } from "../../model/records.ts";
import { pathOfMapped } from "../../target/objects.ts";
import type { AttachOptions } from "../engine.ts";
import type { ArenaImage } from "./code/arena.ts";
import type { Arena } from "./process/home.ts";
import type { Change } from "./process/journal.ts";

const REMEMBERED_PROCESSES = 4096;

export class Reports {
  private records: SideRecord[] = [];
  private readonly mapped = new Map<number, Set<string>>();
  private floor: number;

  constructor(private readonly options: AttachOptions) {
    this.floor = this.now();
  }

  take(): SideRecord[] {
    const taken = this.records;
    this.records = [];
    this.floor = this.now();
    return taken.sort((a, b) => a.time - b.time);
  }

  /** A child is heard of during its first hit, which may have read the clock already, so it is dated earlier. */
  newProcess(pid: number, tid: number, maps: readonly MapEntry[]): void {
    if (!this.options.mappings || this.mapped.has(pid)) return;
    const parent = Number(readStatus(tid).get("PPid") ?? 0);
    this.records.push({ type: "fork", time: this.floor, pid, parent });
    // The fork stands for what it inherited, which readers then keep only once.
    const inherited = this.mapped.get(parent);
    if (inherited) for (const each of [parent, pid]) this.remember(each, inherited);
    this.mappings(pid, tid, maps, this.floor);
  }

  /** Everything that the process had is gone. */
  exec(pid: number, arenas: readonly Arena[]): void {
    this.mapped.delete(pid);
    for (const { start, size } of arenas) this.arena(pid, start, size);
  }

  /** Tells whether any code has gone since the last time. */
  mappings(pid: number, tid: number, maps: readonly MapEntry[], time = this.now()): boolean {
    if (!this.options.mappings) return false;
    const [known, present] = [this.mapped.get(pid), new Set<string>()];
    for (const map of maps) {
      const { start, end, offset, name, inode, permissions } = map;
      if (permissions[2] !== "x" || (inode === 0 && name !== "[vdso]")) continue;
      const key = `${start} ${end} ${offset} ${inode}`;
      present.add(key);
      if (known?.has(key)) continue;
      const path = inode === 0 ? undefined : pathOfMapped(tid, map);
      this.records.push({
        type: "mapping",
        time,
        pid,
        start,
        end,
        offset,
        name,
        ...(path && path !== name && { path }),
      });
    }
    this.remember(pid, present);
    return [...(known ?? [])].some((key) => !present.has(key));
  }

  private remember(pid: number, present: Set<string>): void {
    this.mapped.delete(pid);
    if (this.mapped.size >= REMEMBERED_PROCESSES) this.mapped.delete(this.mapped.keys().next().value!);
    this.mapped.set(pid, present);
  }

  arena(pid: number, address: Address, size: number, image?: ArenaImage): void {
    if (!this.options.code) return;
    const registered = image !== undefined;
    this.records.push({
      type: "symbol",
      time: this.now(),
      pid,
      name: "sonde_trampolines",
      address,
      size,
      kind: "ool",
      registered,
    });
    for (const { start, end } of image ? [image.runtime, ...image.trampolines] : []) {
      const bytes = image!.code.subarray(start - address, end - address);
      this.records.push({ type: "poke", time: this.now(), pid, address: start, old: new Uint8Array(), new: bytes });
    }
  }

  pokes(pid: number, changes: readonly Change[]): void {
    if (!this.options.code) return;
    const time = this.now();
    for (const change of changes)
      this.records.push({ type: "poke", time, pid, address: change.address, old: change.old, new: change.new });
  }

  private now(): number {
    const [seconds, nanoseconds] = process.hrtime();
    return (seconds - this.options.origin) * 1e9 + nanoseconds;
  }
}
