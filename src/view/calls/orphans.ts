/**
 * Puts calls in the tree whose entries were not kept, as under `--if '$duration > 1ms'`. A call's return comes
 * after those of all the calls in it, so read backwards they come caller first.
 */
import type { Call } from "./call.ts";
import type { CallNode, CallTree } from "./tree.ts";

export const ORPHAN_LIMIT = 250_000;

interface Held {
  readonly call: Call<unknown>;
  /** The node of the nearest caller whose entry was kept. */
  readonly known: CallNode | undefined;
  readonly duration: number;
  readonly amount: number;
}

interface Placed {
  readonly start: number;
  readonly node: CallNode;
}

export class Orphans {
  /** Whether a call may have been placed before its caller was known. */
  torn = false;
  private held: Held[] = [];
  /** By lane: when the last call that has been placed began. */
  private readonly placedUntil = new Map<number, number>();

  constructor(private readonly tree: CallTree) {}

  add(call: Call<unknown>, known: CallNode | undefined, duration: number, amount = 0): void {
    // Whose time this was is not known yet.
    if (call.parent) call.parent.inner -= duration;
    if (call.start < (this.placedUntil.get(call.lane) ?? -Infinity)) this.torn = true;
    if (this.held.push({ call, known, duration, amount }) === ORPHAN_LIMIT) this.place();
  }

  place(): void {
    const chains = new Map<number, Placed[]>();
    for (const { call, known, duration, amount } of this.held.reverse()) {
      if (!chains.has(call.lane)) {
        chains.set(call.lane, []);
        this.placedUntil.set(call.lane, call.start);
      }
      const chain = chains.get(call.lane)!;
      while (chain.length > 0 && chain.at(-1)!.start > call.start) chain.pop();
      const above = chain.at(-1)?.node ?? known;
      const node = this.tree.enter(call, above, call.depth + chain.length);
      this.tree.leave(call, node, duration, call.depth + chain.length);
      node.amount += amount;
      if (above) above.balance -= duration;
      chain.push({ start: call.start, node });
    }
    this.held = [];
  }
}
