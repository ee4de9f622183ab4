/** Calls summed by their path from the outermost probed function. */
import type { Call } from "./pairing.ts";

/** Deeper calls are added to the node at this depth: the paths of a tree grow with its depth squared. */
export const DEPTH_LIMIT = 4096;

export class CallNode {
  count = 0;
  finished = 0;
  total = 0;
  /** Its time less that of the calls in it. */
  balance = 0;
  readonly children = new Map<string, CallNode>();
  private recent: CallNode | undefined;

  constructor(
    readonly name: string,
    readonly parent?: CallNode,
  ) {}

  get self(): number {
    return Math.max(0, this.balance);
  }

  child(name: string): CallNode {
    if (this.recent?.name === name) return this.recent;
    this.recent = this.children.get(name);
    if (!this.recent) {
      this.recent = new CallNode(name, this);
      this.children.set(name, this.recent);
    }
    return this.recent;
  }

  /** Outermost first, without the root. */
  path(): string[] {
    const names: string[] = [];
    for (let node: CallNode = this; node.parent; node = node.parent) names.push(node.name);
    return names.reverse();
  }
}

export function selfTime(call: Call<unknown>, duration: number): number {
  // A call on another stack can outlast the one that it began in.
  return Math.max(0, duration - call.inner);
}

export class CallTree {
  readonly root = new CallNode("");
  /** Whether any call was deeper than the limit. */
  folded = false;

  /** `above` is the node of the call's caller. */
  enter(call: Call<unknown>, above = this.root, depth = call.depth): CallNode {
    if (depth >= DEPTH_LIMIT) this.folded = true;
    const node = depth < DEPTH_LIMIT ? above.child(call.role.name) : above;
    node.count++;
    return node;
  }

  leave(call: Call<unknown>, node: CallNode, duration: number, depth = call.depth): void {
    node.finished++;
    if (depth < DEPTH_LIMIT) node.total += duration;
    node.balance += selfTime(call, duration);
  }
}

export interface Visit {
  readonly node: CallNode;
  readonly depth: number;
  readonly isLast: boolean;
}

/** Every node below the root, each before its children, which come in the given order. */
export function* walkTree(root: CallNode, order: (a: CallNode, b: CallNode) => number): Generator<Visit> {
  const pending: Visit[] = [{ node: root, depth: -1, isLast: true }];
  for (let visit = pending.pop(); visit; visit = pending.pop()) {
    if (visit.node !== root) yield visit;
    const children = [...visit.node.children.values()].sort(order).reverse();
    for (const [index, node] of children.entries()) pending.push({ node, depth: visit.depth + 1, isLast: index === 0 });
  }
}

export function byName(a: CallNode, b: CallNode): number {
  return a.name < b.name ? -1 : 1;
}
