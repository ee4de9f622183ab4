/** The plan: every site of every probe, and for each value where it is and what it means. */
import type { Address } from "./address.ts";
import type { Expr, Space } from "./expression.ts";
import type { ValueType } from "./types.ts";

export interface Plan {
  readonly objects: readonly PlanObject[];
  readonly sites: readonly Site[];
  readonly skipped: readonly Skipped[];
}

export interface Skipped {
  readonly function: string;
  readonly reason: string;
}

export type PlanObject =
  | {
      readonly kind: "file";
      /** As the target names it. */
      readonly name: string;
      /** Where sonde can open it: another path if the file is deleted or in a container. */
      readonly path: string;
      readonly buildId?: string;
      /** Go's runtime moves stacks and inspects program counters, so its code may not be moved. */
      readonly go?: true;
    }
  /** Addresses are as in vmlinux, where `_text` is at `text`. */
  | { readonly kind: "kernel"; readonly name: string; readonly text: Address }
  /** Addresses are the running module's, so its bias is 0. */
  | { readonly kind: "module"; readonly name: string }
  /** The name is GROUP:EVENT, and the address of its one site is 0. */
  | { readonly kind: "tracepoint"; readonly name: string };

/** What users are told about a site. It travels in recordings. */
export interface SiteLabel {
  /** Without its group. */
  readonly event: string;
  readonly group?: string;
  /** An `entry` is a function's or an inlined copy's; a `point` is anything else but a return. */
  readonly kind: "entry" | "point" | "return";
  /** As linked. For a return, the function's entry. */
  readonly address?: Address;
  readonly function?: string;
  readonly file?: string;
  readonly line?: number;
  /** Why its hits may be more or fewer than the calls, or the passes over a line, that the source makes. */
  readonly inexact?: string | undefined;
}

/** An event whose count cannot be relied on, with the reason of one of its sites. */
export interface Inexact {
  readonly event: string;
  readonly reason: string;
}

/** Nothing if every event is exact. */
export function inexactEvents(sites: readonly SiteLabel[]): Inexact[] | undefined {
  const reasons = new Map(sites.filter((site) => site.inexact).map((site) => [site.event, site.inexact!]));
  return reasons.size > 0 ? [...reasons].map(([event, reason]) => ({ event, reason })) : undefined;
}

export type SourcePlace = Pick<SiteLabel, "function" | "file" | "line">;

export interface Site extends SiteLabel {
  /** Index of the probe, in the request, that this site comes from. */
  readonly probe: number;
  /** Index into `Plan.objects`. */
  readonly object: number;
  readonly address: Address;
  readonly inlined?: true;
  /** The calls that its function is inlined through, innermost first. Unset where debug information did not place it. */
  readonly hosts?: readonly SourcePlace[];
  /** A glob matched it, so its function may be skipped if it cannot be placed. */
  readonly optional?: true;
  /** The values that the probe lists, with `$params` and `$vars` expanded. */
  readonly values: readonly Value[];
  /** The values of `ProbeRequest.needs` and `reads`, in that order, each named by its text. */
  readonly needed: readonly Value[];
  /** Of a USDT marker: the 16-bit counter, as linked, to raise while the site is placed. */
  readonly semaphore?: Address;
  /** Ways of reaching `address` that are not a hit, such as a loop back to the first instruction. */
  readonly reentries?: readonly Reentry[];
  /** Present for a return, and wherever a value uses an `entry` expression. */
  readonly call?: Call;
}

export interface Value {
  /** Its key in a hit's `values`. */
  readonly name: string;
  readonly type: ValueType;
  readonly place: Place;
  /** At a return: the data behind the value's own pointer, such as its text, is that of the entry. */
  readonly snapshot?: true;
  /** It is absent since the site has no such thing. `next` is the advice for when no site has. */
  readonly unknown?: { readonly next: string | undefined };
}

export type Place =
  | { readonly kind: "memory"; readonly address: Expr; readonly space: Space }
  /** Put together from words. Bytes that no piece covers belong to padding or to absent members. */
  | { readonly kind: "pieces"; readonly pieces: readonly Piece[] };

/** The low `size` bytes of `value`, 1 to 8 of them, are the value's bytes from `offset`. */
export interface Piece {
  readonly offset: number;
  readonly size: number;
  readonly value: Expr;
}

/** An instruction after which the site comes next, with the same stack pointer, if `taken` is not 0. */
export interface Reentry {
  readonly address: Address;
  readonly taken: Expr;
}

/** Tells one open call from every other in its process. Both words stay the same from entry to exit. */
export interface FrameKey {
  /** Where the return address is. In Go, whose stacks move: the goroutine and the depth in its stack. */
  readonly frame: Expr;
  /** The return address, or a constant where it cannot be read. */
  readonly caller: Expr;
}

/** The call has returned by the time of this exit, so its return address is below the stack pointer. */
export function followsCall({ frame }: FrameKey): boolean {
  return frame.op === "binary" && frame.left.op === "register" && frame.right.op === "const" && frame.right.value < 0n;
}

/** Ties a site to the entry of its function, where its `entry` expressions are evaluated. */
export interface Call {
  /** In the site's object. */
  readonly entry: FrameKey & { readonly address: Address; readonly reentries?: readonly Reentry[] };
  /** For a site that is no return: `entry.frame` as it is computed at the site. */
  readonly frame?: Expr;
  /** For a return: where the call may end. Values are evaluated there, so `bias` needs an `entry`. */
  readonly exits?: readonly Exit[];
  /** Whether it may leave by a jump: to known functions, round to itself again, or to unknown ones. */
  readonly tail?: "direct" | "cyclic" | "indirect";
}

export interface Exit extends FrameKey {
  readonly object: number;
  readonly address: Address;
  /** The address is a kernel function's entry, and the exit is the kernel's own return probe on it. */
  readonly onReturn?: true;
}
