/** The slots and trampolines of a run's kprobes. To free them is the last step of a probe's life. */
import { type Address, PAGE_SIZE } from "../../model/address.ts";
import type { SideRecord } from "../../model/records.ts";

export class KprobeSlots {
  private readonly taken = new Set<Address>();

  /** @param placing the kernel's out-of-line pages, and the pokes that placed the probes */
  constructor(placing: readonly SideRecord[]) {
    const pages = new Set<Address>();
    for (const record of placing) {
      // The other such pages are ftrace's trampolines, which outlive their probes.
      if (record.type === "symbol" && record.name.startsWith("kprobe_")) pages.add(record.address / PAGE_SIZE);
      else if (record.type === "poke" && record.old.length === 0 && pages.has(Math.floor(record.address / PAGE_SIZE)))
        this.taken.add(record.address);
      else this.follow([record]);
    }
  }

  get remain(): boolean {
    return this.taken.size > 0;
  }

  follow(records: readonly SideRecord[]): void {
    for (const record of records)
      if (record.type === "poke" && record.new.length === 0) this.taken.delete(record.address);
  }
}
