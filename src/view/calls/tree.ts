/** Calls summed by their path from the outermost probed function. */
import type { Call } from "./call.ts";
import type { Role } from "./roles.ts";

/** Deeper calls are added to the node at this depth: the paths of a tree grow with its depth squared. */
export const DEPTH_LIMIT = 4096;

const RECENT = 4096;

export class CallNode {
  count = 0;
  finished = 0;
  total = 0;
  /** Its time less that of the calls in it. */
  balance = 0;
  /** The sum of the value that an export weighs by. */
  amount = 0;
  readonly children = new Map<string, CallNode>();

  constructor(
    readonly name: string,
    readonly parent?: CallNode,
  ) {}

  get self(): number {
    return Math.max(0, this.balance);
  }

  child(name: string): CallNode {
    if (!this.children.has(name)) this.children.set(name, new CallNode(name, this));
    return this.children.get(name)!;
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
  return duration > call.inner ? duration - call.inner : 0;
}

export class CallTree {
  readonly root = new CallNode("");
  /** Whether any call was deeper than the limit. */
  folded = false;
  /** By callee: where it was last called, which is mostly where it is called next. */
  private readonly recent = new Array<CallNode | undefined>(RECENT).fill(undefined);
  private readonly roles = new Array<Role | undefined>(RECENT).fill(undefined);

  /** `above` is the node of the call's caller. */
  enter(call: Call<unknown>, above = this.root, depth = call.depth): CallNode {
    const { role } = call;
    const slot = role.callee & (RECENT - 1);
    let node = this.recent[slot]!;
    if (depth >= DEPTH_LIMIT) {
      this.folded = true;
      node = above;
    } else if (this.roles[slot] !== role || node.parent !== above) {
      node = above.child(role.name);
      this.recent[slot] = node;
      this.roles[slot] = role;
    }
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
