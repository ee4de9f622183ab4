/** The tree behind a flame graph: recorded stacks where there are any, and else the nesting of probed calls. */

import type { HitBatch, Stack, StreamHeader } from "../../model/records.ts";
import type { Call } from "../calls/call.ts";
import { Orphans } from "../calls/orphans.ts";
import { type CallListener, CallPairing } from "../calls/pairing.ts";
import { hasReturns, requireReturns } from "../calls/roles.ts";
import { byName, type CallNode, CallTree, selfTime, walkTree } from "../calls/tree.ts";
import { remembering } from "../lines.ts";
import { frameName } from "../values.ts";
import { Amounts } from "./amounts.ts";
import type { Exporter, Weight } from "./exporter.ts";

/** A node's `count` is the hits at that very path, where a call is one, and `self` is their own time. */
export class Profile {
  private readonly tree = new CallTree();
  private readonly orphans = new Orphans(this.tree);
  private readonly nodeOf = remembering((stack: Stack) =>
    stack.reduceRight((node, frame) => node.child(frameName(frame)), this.tree.root),
  );

  constructor(
    private readonly header: StreamHeader,
    private readonly amounts?: Amounts,
  ) {}

  enter(call: Call<unknown>, above: CallNode | undefined, batch: HitBatch, hit: number): CallNode | undefined {
    const isEntry = call.role.kind === "entry";
    const node = this.countStack(batch, hit) ?? (isEntry ? this.tree.enter(call, above) : undefined);
    if (node && isEntry && this.amounts) node.amount += this.amounts.of(batch, hit);
    return node;
  }

  leave(
    call: Call<unknown>,
    node: CallNode | undefined,
    above: CallNode | undefined,
    duration: number,
    batch: HitBatch,
    hit: number,
  ): void {
    const amount =
      (call.role.kind === "entry" ? this.amounts?.ofReturn(batch, hit) : this.amounts?.of(batch, hit)) ?? 0;
    if (node) {
      node.balance += selfTime(call, duration);
      node.amount += amount;
    } else this.orphans.add(call, above, duration, amount);
  }

  /** Gives the root. */
  finish(): CallNode {
    this.orphans.place();
    this.amounts?.finish();
    return this.tree.root;
  }

  point(above: CallNode | undefined, batch: HitBatch, hit: number): void {
    let node = this.countStack(batch, hit);
    if (!node) {
      const { event, function: name, kind } = this.header.formats[batch.format[hit]!]!;
      node = (above ?? this.tree.root).child(kind === "entry" ? (name ?? event) : event);
      node.count++;
    }
    if (this.amounts) node.amount += this.amounts.of(batch, hit);
  }

  private countStack({ stacks }: HitBatch, hit: number): CallNode | undefined {
    const stack = stacks?.[hit];
    const node = stack?.length ? this.nodeOf(stack) : undefined;
    if (node) node.count++;
    return node;
  }
}

export function ownWeight(node: CallNode, weight: Weight): number {
  return weight === "hits" ? node.count : weight === "time" ? node.self : node.amount;
}

/** The weight of each node with everything below it, the root's too. */
export function sumWeights(root: CallNode, weight: Weight): Map<CallNode, number> {
  const sums = new Map([[root, 0]]);
  for (const { node } of [...walkTree(root, byName)].reverse()) {
    const sum = (sums.get(node) ?? 0) + ownWeight(node, weight);
    sums.set(node, sum);
    sums.set(node.parent!, (sums.get(node.parent!) ?? 0) + sum);
  }
  return sums;
}

/** Without a weight, it is time if the recording has returns. */
export function profileExporter(
  header: StreamHeader,
  asked: Weight | undefined,
  write: (root: CallNode, weight: Weight) => void,
): Exporter {
  if (asked === "time") requireReturns(header);
  const isValue = asked !== undefined && asked !== "time" && asked !== "hits";
  const profile = new Profile(header, isValue ? new Amounts(header, asked) : undefined);
  const listener: CallListener<CallNode> = {
    enter(call, batch, hit) {
      call.data = profile.enter(call, call.parent?.data, batch, hit);
    },
    leave: (call, duration, batch, hit) => profile.leave(call, call.data, call.parent?.data, duration, batch, hit),
    point: (within, batch, hit) => profile.point(within?.data, batch, hit),
  };
  const pairing = new CallPairing(header, listener);
  return {
    take: (batch) => pairing.take(batch),
    finish() {
      const root = profile.finish();
      const isTimed = hasReturns(header) && sumWeights(root, "time").get(root)! > 0;
      write(root, asked ?? (isTimed ? "time" : "hits"));
    },
  };
}
