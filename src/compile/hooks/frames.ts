/**
 * Open calls, found by process and by where the return address is. No return address is ever changed.
 *
 * A function that is reached by a tail jump has the same key as the one that jumped. It is chained to it, under
 * a key that includes its depth in the chain, and one return closes them all. Any other call that finds its key
 * taken replaces a call that will never return, such as one that threw.
 */
import type { Expr } from "../../model/expression.ts";
import type { Code } from "../ir/code.ts";
import type { Label } from "../ir/statements.ts";
import { add, at, eq, geu, mul, ne, shr, sub } from "../ir/words.ts";
import { type Layout, SlotEntry, type SlotRegion } from "../memory/layout.ts";
import { claim, find, free, keyOf, slotsOf } from "../memory/slots.ts";

/** `body` holds, for each site that the call serves, the site's index and then what it saved. */
export const Frame = {
  pid: SlotEntry.pid,
  /** The first of a chain has how many more there are. */
  chained: SlotEntry.pid + 4,
  caller: 16,
  /** Which code closes it. */
  shape: 24,
  /** The family of functions that it may jump to, or `TailTo`. */
  tail: 28,
  start: 32,
  body: 40,
} as const;

export const TailTo = { none: 0, any: 0x7fffffff } as const;

/** Odd constants that keep the keys of chained calls and of marks apart from all others. */
const DEPTH_FACTOR = 0xa54ff53a5f1d36f1n;
const MARK_FACTOR = 0x510e527fade682d1n;

export function framesOf(layout: Layout, bodySize: number): SlotRegion {
  const budget = bodySize > 1024 ? layout.budget(192, 64) : layout.budget(128, 32);
  return slotsOf(layout, "frames", Frame.body + bodySize, budget, true);
}

export interface Place {
  readonly frame: Expr;
  readonly caller: Expr;
}

function ownKey(code: Code, frame: Expr): { pid: Expr; key: Expr } {
  const pid = code.let(shr(code.call("thread"), 32));
  return { pid, key: code.let(keyOf(pid, frame)) };
}

function chainedKey(code: Code, key: Expr, depth: Expr): Expr {
  return code.let(add(key, mul(depth, DEPTH_FACTOR)));
}

export interface Opening extends Place {
  readonly shape: number;
  readonly site: Expr;
  readonly tail: Expr;
  readonly family: Expr;
  /** Tail jumps can lead back to this function. */
  readonly cyclic: boolean;
}

/** Gives a pointer to the new frame. `chains` says that some probed function may leave by a jump. */
export function openFrame(code: Code, table: SlotRegion, opening: Opening, chains: boolean, full: Label): Expr {
  const { pid, key } = ownKey(code, opening.frame);
  let { entry, existed } = claim(code, table, key, full);
  if (chains) {
    const first = entry;
    const depth = code.mutable(0);
    code.block((fresh) => {
      code.jumpIf(eq(existed, 0), fresh);
      code.jumpIf(ne(at(first, Frame.caller), opening.caller), fresh);
      if (!opening.cyclic) code.jumpIf(eq(at(first, Frame.body), opening.site), fresh);
      const last = code.let(at(first, Frame.chained, 4));
      const tail = code.let(at(find(code, table, chainedKey(code, key, last), fresh), Frame.tail, 4));
      code.when(ne(tail, TailTo.any), () => code.jumpIf(ne(tail, opening.family), fresh));
      // An endless chain must not starve the other calls.
      code.jumpIf(geu(last, table.slots / 2), full);
      code.set(depth, add(last, 1));
    });
    entry = code.either(depth, () => claim(code, table, chainedKey(code, key, depth), full).entry, first);
    code.store(first, Frame.chained, depth, 4);
    code.store(entry, Frame.tail, opening.tail, 4);
  }
  code.store(entry, Frame.pid, pid, 4);
  code.store(entry, Frame.caller, opening.caller);
  code.store(entry, Frame.shape, opening.shape, 4);
  return entry;
}

/** The innermost open call with this frame. */
export function findFrame(code: Code, table: SlotRegion, frame: Expr, chains: boolean, missing: Label): Expr {
  const { key } = ownKey(code, frame);
  const first = find(code, table, key, missing);
  return chains ? find(code, table, chainedKey(code, key, at(first, Frame.chained, 4)), missing) : first;
}

/** `begin` runs if any call ends here, and gives what to do for each of them, innermost first. */
export function closeFrames(
  code: Code,
  table: SlotRegion,
  { frame, caller }: Place,
  chains: boolean,
  begin: () => (entry: Expr) => void,
): void {
  code.block((done) => {
    const { key } = ownKey(code, frame);
    const first = find(code, table, key, done);
    code.when(eq(at(first, Frame.caller), caller), () => {
      const close = begin();
      if (!chains) return close(first);
      const depth = code.mutable(at(first, Frame.chained, 4));
      code.loop((closed) => {
        const entry = code.either(depth, () => find(code, table, chainedKey(code, key, depth), closed), first);
        close(entry);
        code.jumpIf(eq(depth, 0), closed);
        free(code, entry);
        code.set(depth, sub(depth, 1));
      });
    });
    free(code, first);
  });
}

function marksOf(layout: Layout): SlotRegion {
  return slotsOf(layout, "marks", SlotEntry.size, layout.budget(1, 1), true);
}

/** Notes that this thread is about to reach a site by a way that is not a hit. */
export function setMark(code: Code, layout: Layout, stackPointer: Expr, mark: Expr, full: Label): void {
  const { pid, key } = ownKey(code, stackPointer);
  code.store(
    claim(code, marksOf(layout), code.let(add(key, mul(mark, MARK_FACTOR))), full).entry,
    SlotEntry.pid,
    pid,
    4,
  );
}

/** Gives 1, once, after `setMark`. */
export function takeMark(code: Code, layout: Layout, stackPointer: Expr, mark: Expr): Expr {
  const marked = code.mutable(0);
  code.block((none) => {
    free(
      code,
      find(code, marksOf(layout), code.let(add(ownKey(code, stackPointer).key, mul(mark, MARK_FACTOR))), none),
    );
    code.set(marked, 1);
  });
  return marked;
}
