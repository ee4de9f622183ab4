/** The memory that probes share with sonde: where each part is, and the structures that both sides know. */

import { alignUp, PAGE_SIZE } from "../../model/address.ts";
import type { EngineTraits } from "../program.ts";

/** Threads that run at once mostly use different lanes, and so different cache lines. */
export const LANES = 16;

/** Two cache lines, since processors fetch them in pairs. */
export const APART = 128;

/** Words at the very start. */
export const Control = {
  /** Hits that passed the condition and could not be kept. */
  lost: 0,
  /** Hits so far, counted only under `--max-hits`. */
  taken: APART,
  /** Stacks that were given a number. */
  stacks: APART + 8,
  /** How often a library was unloaded, if the engine holds a thread while it hears of that. Only sonde writes it. */
  unloads: 2 * APART,
  size: 3 * APART,
} as const;

/** The verifier bounds an access by its mask, not by what the code knows, so the memory ends with spare room. */
const SPARE = 256 * 1024;

export const MEGABYTE = 2 ** 20;

export interface RingRegion {
  readonly kind: "ring";
  readonly lanes: number;
  /** `RingHead`s. */
  readonly heads: number;
  readonly data: number;
  /** A power of two. A record that starts before a lane's end goes on past it, into the rest of `stride`. */
  readonly capacity: number;
  readonly stride: number;
}

/** A position counts bytes modulo 2^32, and is the high half of its word. */
export const RingHead = { head: 0, epoch: 0, position: 4, tail: APART, released: APART + 4, size: 2 * APART } as const;

/** A record starts 8-aligned. `size` is written first and `message` last. The payload starts at `time`. */
export const RingRecord = { size: 0, message: 4, comm: 8, tid: 24, pid: 28, time: 32, payload: 32 } as const;

/** A record's `message` word is 1 + (site << MESSAGE_BITS | index among the site's messages). */
export const MESSAGE_BITS = 8;

/** Slots for building what has no fixed size. Each starts with 0, or a word whose low half is its owner's tid. */
export interface ScratchRegion {
  readonly kind: "scratch";
  readonly offset: number;
  readonly slots: number;
  readonly stride: number;
}

/** Open addressing over entries that start with a `SlotEntry`. */
export interface SlotRegion {
  readonly kind: "slots";
  /** A word that counts the slots that were ever used. */
  readonly used: number;
  readonly offset: number;
  readonly slots: number;
  readonly stride: number;
  /** Entries are of no use once their `pid` is gone. */
  readonly perProcess: boolean;
}

export const SlotEntry = { key: 0, pid: 8, size: 16 } as const;
export const SlotKey = { neverUsed: 0, freed: 1 } as const;

/** A key is looked for in this many slots. */
export const PROBE_LIMIT = 48;

/** Entries are handed out in order, and found through an index of twice as many words. */
export interface TallyRegion {
  readonly kind: "tally";
  readonly next: number;
  readonly index: number;
  readonly offset: number;
  readonly entries: number;
}

export const TALLY_KEY_WORDS = 4;
export const TallyEntry = { key: 0, count: 32, total: 40, min: 48, max: 56, size: 64 } as const;

/** One word for each lane and site. */
export interface CounterRegion {
  readonly kind: "counters";
  readonly offset: number;
  readonly laneSize: number;
}

export type Region = RingRegion | ScratchRegion | SlotRegion | TallyRegion | CounterRegion;

/** Hands out the memory. A region exists only if some code uses it. */
export class Layout {
  readonly regions = new Map<string, Region>();
  private end: number = Control.size;

  constructor(
    readonly traits: EngineTraits,
    readonly sites: number,
  ) {}

  get size(): number {
    return alignUp(this.end + SPARE, PAGE_SIZE);
  }

  /** How many bytes to spend, in megabytes if untouched pages are free and if they are not. */
  budget(lazy: number, eager: number): number {
    return (this.traits.lazyMemory ? lazy : eager) * MEGABYTE;
  }

  allocate(size: number): number {
    const offset = this.end;
    this.end = alignUp(offset + size, APART);
    return offset;
  }

  region<T extends Region>(name: string, make: () => T): T {
    if (!this.regions.has(name)) this.regions.set(name, make());
    return this.regions.get(name) as T;
  }
}

export function powerOfTwoUpTo(count: number): number {
  return 2 ** Math.floor(Math.log2(count));
}
