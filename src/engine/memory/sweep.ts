/** Frees what threads and processes still held when they ended: open calls, and scratch room. */
import { type Region, type ScratchRegion, SlotEntry, SlotKey, type SlotRegion } from "../../compile/memory/layout.ts";
import { isAlive, type SharedMemory } from "./shared.ts";

/** Reading a table makes its pages resident, so one that has hardly been used is left alone. */
const WORTH_SWEEPING = 1 / 16;

interface Held {
  readonly offset: number;
  readonly word: bigint;
  readonly owner: number;
}

function* heldSlots({ longs, words }: SharedMemory, table: SlotRegion): Generator<Held> {
  for (let offset = table.offset; offset < table.offset + table.slots * table.stride; offset += table.stride) {
    if (words[(offset >>> 2) + 1] === 0) continue;
    yield { offset, word: longs[offset >>> 3]!, owner: words[(offset + SlotEntry.pid) >>> 2]! };
  }
}

function* heldScratch({ longs, words }: SharedMemory, pool: ScratchRegion): Generator<Held> {
  for (let offset = pool.offset; offset < pool.offset + pool.slots * pool.stride; offset += pool.stride) {
    yield { offset, word: longs[offset >>> 3]!, owner: words[offset >>> 2]! };
  }
}

export class Sweeper {
  /** A slot that was just claimed still names its last owner, so one is freed only if it looks dead twice. */
  private suspects = new Map<number, bigint>();

  constructor(
    private readonly memory: SharedMemory,
    private readonly regions: readonly Region[],
  ) {}

  sweep(): void {
    const { memory } = this;
    const alive = new Map<number, boolean>([[0, true]]);
    const suspects = new Map<number, bigint>();
    const visit = (held: Iterable<Held>, freed: number): void => {
      for (const { offset, word, owner } of held) {
        if (!alive.has(owner)) alive.set(owner, isAlive(owner | 0));
        if (alive.get(owner)) continue;
        if (this.suspects.get(offset) === word)
          Atomics.compareExchange(memory.longs, offset >>> 3, word, BigInt(freed));
        else suspects.set(offset, word);
      }
    };
    for (const region of this.regions) {
      if (region.kind === "scratch") visit(heldScratch(memory, region), 0);
      if (region.kind === "slots" && region.perProcess && memory.count(region.used) > region.slots * WORTH_SWEEPING) {
        visit(heldSlots(memory, region), SlotKey.freed);
      }
    }
    this.suspects = suspects;
  }
}
