/** The counters of a script: counts without a key, and for each place and reason how often something was lost there. */
import type { Place } from "../translate/run.ts";

export const COUNTERS = { name: "script", length: 1024 } as const;

/** What runs of handlers emitted, added or lost, beyond the first such thing in each. */
export const SURPLUS = 0;

export type Account =
  | { readonly kind: "count"; readonly name: string }
  | { readonly kind: "trouble"; readonly place?: Place; readonly reason: string };

export class Ledger {
  /** By counter. */
  readonly accounts = new Map<number, Account>([
    [1, { kind: "trouble", reason: "a handler could not do all its work" }],
  ]);
  private readonly numbers = new Map<unknown, Map<string, number>>();

  /** Nothing if every counter is taken. */
  countOf(name: string): number | undefined {
    return this.open(undefined, name, { kind: "count", name });
  }

  troubleAt(place: Place, reason: string): number {
    return this.open(place.node, reason, { kind: "trouble", place, reason }) ?? 1;
  }

  private open(owner: unknown, key: string, account: Account): number | undefined {
    const numbers = this.numbers.get(owner) ?? new Map<string, number>();
    const next = this.accounts.size + 1;
    if (!numbers.has(key) && next < COUNTERS.length) {
      this.numbers.set(owner, numbers.set(key, next));
      this.accounts.set(next, account);
    }
    return numbers.get(key);
  }
}
