/** Named stretches of code in one address space, each with the time for which it lasted. */

import type { Address } from "./address.ts";
import { PAGE_SIZE } from "./address.ts";
import type { CodeSymbol, FunctionImage, Time } from "./records.ts";

export interface Region extends FunctionImage {
  readonly kind: CodeSymbol["kind"] | "function";
  readonly from: Time;
  /** It is still there at this time: a page's last poke may bear the time of its going. */
  readonly until: Time;
}

type Open = { -readonly [Key in keyof Region]: Region[Key] };

const MOST_PAGES = 64;

export class Regions {
  readonly all: Open[] = [];
  private readonly byPage = new Map<number, Open[]>();
  private readonly large: Open[] = [];

  add(image: FunctionImage, kind: Region["kind"], from: Time): void {
    const region = { ...image, kind, from, until: Infinity };
    this.all.push(region);
    if (region.size > MOST_PAGES * PAGE_SIZE) this.large.push(region);
    else {
      for (let page = Math.floor(region.address / PAGE_SIZE); page * PAGE_SIZE < region.address + region.size; page++) {
        if (!this.byPage.has(page)) this.byPage.set(page, []);
        this.byPage.get(page)!.push(region);
      }
    }
  }

  /** A symbol that comes ends any that was at its address, and one that goes unannounced had always been there. */
  announce({ name, address, size, kind, time, registered }: CodeSymbol): void {
    const current = this.at(address, Infinity);
    if (registered) this.add({ name, address, size }, kind, time);
    else if (!current) this.add({ name, address, size }, kind, -Infinity);
    const ended = registered ? current : this.at(address, Infinity);
    if (ended) (ended as Open).until = time;
  }

  /** Ends what overlaps a range. */
  end(start: Address, end: Address, time: Time): void {
    for (const region of this.all) {
      if (region.address < end && region.address + region.size > start) region.until = Math.min(region.until, time);
    }
  }

  /** The latest to have come, of those that hold the address at that time. */
  at(address: Address, time: Time): Region | undefined {
    const holds = (region: Region) =>
      address >= region.address &&
      address < region.address + region.size &&
      time >= region.from &&
      time <= region.until;
    return this.byPage.get(Math.floor(address / PAGE_SIZE))?.findLast(holds) ?? this.large.findLast(holds);
  }
}
