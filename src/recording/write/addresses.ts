/** Works out where each site is in each process, so that perf can name a sample's function. */
import type { Address } from "../../model/address.ts";
import { KERNEL_PID } from "../../model/perf-records.ts";
import type { Fork, Mapping } from "../../model/records.ts";
import { WORD } from "../layout.ts";

/** A site is at an offset in a mapped file, or in the kernel. An address of 0 is not known. */
export type SitePlace = { readonly names: readonly string[]; readonly offset: number } | { readonly kernel: Address };

/** No exit is reported, so past either of these the process that was heard of longest ago is forgotten. */
const PROCESS_LIMIT = 1 << 15;
const BYTE_LIMIT = 64 << 20;

export class SiteAddresses {
  /** By pid, the two words of the address of each format's site. A table is never changed, so a child shares its parent's. */
  private readonly tables = new Map<number, Int32Array>();
  private readonly unmapped: Int32Array;
  private readonly byFile = new Map<string, { readonly format: number; readonly offset: number }[]>();

  constructor(readonly places: readonly SitePlace[]) {
    this.unmapped = new Int32Array(2 * places.length);
    for (const [format, place] of places.entries()) {
      if ("kernel" in place) {
        store(this.unmapped, format, place.kernel);
        continue;
      }
      for (const name of new Set(place.names)) {
        if (!this.byFile.has(name)) this.byFile.set(name, []);
        this.byFile.get(name)!.push({ format, offset: place.offset });
      }
    }
  }

  of(pid: number): Int32Array {
    const table = this.tables.get(pid);
    if (table) this.set(pid, table);
    return table ?? this.unmapped;
  }

  add(side: Mapping | Fork): void {
    if (side.type === "fork") this.set(side.pid, this.of(side.parent));
    else this.map(side);
  }

  private map(side: Mapping): void {
    const sites = this.byFile.get(side.buildId ?? "") ?? this.byFile.get(side.name) ?? this.byFile.get(side.path ?? "");
    if (!sites || side.pid === KERNEL_PID) return;
    const table = this.of(side.pid).slice();
    for (const { format, offset } of sites) {
      const address = side.start + offset - side.offset;
      if (address >= side.start && address < side.end) store(table, format, address);
    }
    this.set(side.pid, table);
  }

  private set(pid: number, table: Int32Array): void {
    const { tables } = this;
    tables.delete(pid);
    if (tables.size >= PROCESS_LIMIT || tables.size * table.byteLength >= BYTE_LIMIT)
      tables.delete(tables.keys().next().value!);
    tables.set(pid, table);
  }
}

function store(table: Int32Array, format: number, address: Address): void {
  table.set([address, Math.floor(address / WORD)], 2 * format);
}
