/** Gathers, for each instruction that needs a hook, everything that must happen there. */
import type { Address } from "../../model/address.ts";
import type { Expr } from "../../model/expression.ts";
import type { FrameKey, Plan, Reentry } from "../../model/plan.ts";
import type { Likeness } from "./likeness.ts";

export interface Roles {
  readonly object: number;
  readonly address: Address;
  readonly onReturn?: true;
  semaphore?: Address;
  /** Sites that are hit here. A `mark` is that of their reentries, or 0. */
  readonly hits: { readonly site: number; readonly mark: number }[];
  /** Sites whose call starts here, and the mark of that function's reentries. */
  readonly entering: number[];
  enteringMark: number;
  /** By likeness: the frames that may end here. */
  readonly exits: Map<string, FrameKey>;
  /** By mark: when the next instruction is a reentry. */
  readonly marks: Map<number, Expr>;
  /** The sites that cannot work without this hook. */
  readonly needed: Set<number>;
}

export function rolesOf(plan: Plan, likeness: Likeness): Roles[] {
  const all = new Map<string, Roles>();
  const at = (site: number, object: number, address: Address, onReturn?: true): Roles => {
    const key = `${object} ${address} ${onReturn}`;
    const roles: Roles = all.get(key) ?? {
      object,
      address,
      ...(onReturn && { onReturn }),
      hits: [],
      entering: [],
      enteringMark: 0,
      exits: new Map(),
      marks: new Map(),
      needed: new Set(),
    };
    all.set(key, roles);
    roles.needed.add(site);
    return roles;
  };
  const markOf = (site: number, object: number, address: Address, reentries: readonly Reentry[] = []): number => {
    if (reentries.length === 0) return 0;
    const mark = likeness.ofText(`mark ${object} ${address} ${reentries.map((one) => one.address)}`);
    for (const reentry of reentries) at(site, object, reentry.address).marks.set(mark, reentry.taken);
    return mark;
  };
  plan.sites.forEach(({ kind, object, address, semaphore, reentries, call }, site) => {
    if (kind !== "return") {
      const roles = at(site, object, address);
      roles.hits.push({ site, mark: markOf(site, object, address, reentries) });
      if (semaphore !== undefined) roles.semaphore = semaphore;
    }
    if (!call) return;
    const entry = at(site, object, call.entry.address);
    entry.entering.push(site);
    entry.enteringMark ||= markOf(site, object, call.entry.address, call.entry.reentries);
    for (const exit of call.exits ?? []) {
      at(site, exit.object, exit.address, exit.onReturn).exits.set(likeness.ofFrame(exit), exit);
    }
  });
  return [...all.values()];
}

/** By site: a number that is the same for functions that share an exit, and so may jump to each other. */
export function familiesOf(plan: Plan, hooks: readonly Roles[]): (site: number) => number {
  const parent = Int32Array.from(plan.sites.keys());
  const root = (site: number): number => {
    while (parent[site] !== site) site = parent[site] = parent[parent[site]!]!;
    return site;
  };
  for (const { exits, needed } of hooks) {
    if (exits.size === 0) continue;
    const [first = 0, ...rest] = needed;
    for (const site of rest) parent[root(site)] = root(first);
  }
  return (site) => root(site) + 1;
}
