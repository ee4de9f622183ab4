/**
 * Tells code from the code that was at its address before, for an engine that hears of libraries late.
 *
 * The engine stamps each stretch of addresses at which a process loads a library, before the library is there. A
 * stamp is a fresh value of `Control.stacks`, so it also tells which stacks are older than the library.
 */
import type { Expr } from "../../model/expression.ts";
import { add, below, mul, shr } from "../ir/words.ts";
import type { CounterRegion, Layout, Region } from "../memory/layout.ts";

const REGION = "stamps";

/** Stretches share words. That only makes a rule be learnt again. */
export const Stamps = { words: 1 << 15, stretchBits: 17, pidFactor: 0x9e37 } as const;

export function stampsOf(layout: Layout): CounterRegion {
  const laneSize = 8 * Stamps.words;
  return layout.region(REGION, () => ({ kind: "counters", offset: layout.allocate(laneSize), laneSize }));
}

/** Their offset, if the program uses them. */
export function stampsIn(regions: ReadonlyMap<string, Region>): number | undefined {
  return (regions.get(REGION) as CounterRegion | undefined)?.offset;
}

export function stampIndex(pid: Expr, address: Expr): Expr {
  return below(add(shr(address, Stamps.stretchBits), mul(pid, Stamps.pidFactor)), Stamps.words);
}
