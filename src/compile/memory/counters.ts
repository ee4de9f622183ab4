/** Exact counts per site, and the count of what was lost. */
import { alignUp } from "../../model/address.ts";
import type { Expr } from "../../model/expression.ts";
import type { Code } from "../ir/code.ts";
import { add, below, mul, powerOfTwoFrom, shared, shl } from "../ir/words.ts";
import { APART, Control, type CounterRegion, LANES, type Layout } from "./layout.ts";

/** `hits` passed the condition. `entered` and `returned` count calls, whatever the condition says. */
export type CounterName = "hits" | "entered" | "returned";

export function countSite(code: Code, layout: Layout, name: CounterName, site: Expr): void {
  countAt(code, layout, name, site, layout.sites);
}

/** Adds to one of `length` counters. */
export function countAt(code: Code, layout: Layout, name: string, index: Expr, length: number, amount?: Expr): void {
  const { offset, laneSize } = layout.region(name, (): CounterRegion => {
    const size = alignUp(powerOfTwoFrom(length) * 8, APART);
    return { kind: "counters", offset: layout.allocate(LANES * size), laneSize: size };
  });
  const lane = below(code.call("lane"), LANES);
  code.increase(shared(offset, add(mul(lane, laneSize), shl(below(index, length), 3))), amount);
}

export function countLost(code: Code): void {
  code.increase(shared(Control.lost));
}
