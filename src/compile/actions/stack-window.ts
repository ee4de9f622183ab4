/** Lets a probe read the words of a user stack, with as few reads that can fail as its engine allows. */
import { PAGE_SIZE } from "../../model/address.ts";
import { type Expr, select } from "../../model/expression.ts";
import type { Code, Variable } from "../ir/code.ts";
import type { Label } from "../ir/statements.ts";
import { add, and, at, below, gtu, ltu, or, sub } from "../ir/words.ts";

export const WINDOW_LIMIT = 2 * PAGE_SIZE;

export class StackWindow {
  /** The addresses that it covers. */
  private readonly low: Variable;
  private readonly high: Variable;
  /** In a process: what to add to an address for where its word can be loaded. */
  private readonly shift: Variable | undefined;

  /** @param room `WINDOW_LIMIT` bytes of the shared memory */
  constructor(
    private readonly code: Code,
    private readonly room: Expr,
    sp: Expr,
    inProcess: boolean,
  ) {
    // The page just below the stack pointer is in use by the thread or by the hook, so it needs no system call.
    this.low = code.mutable(inProcess ? and(sub(sp, 8), -PAGE_SIZE) : 0);
    this.high = code.mutable(inProcess ? add(this.low, PAGE_SIZE) : 0);
    this.shift = inProcess ? code.mutable(0) : undefined;
  }

  /** Makes a range of up to a page readable. */
  cover(from: Expr, to: Expr, unreadable: Label): void {
    const { code, room, low, high, shift } = this;
    code.when(or(or(ltu(from, low), gtu(to, high)), gtu(from, to)), () => {
      // A read that runs past the stack's top is slow, so it keeps to whole pages. A system call is worth two.
      const page = code.let(and(from, -PAGE_SIZE));
      code.set(low, shift ? page : select(gtu(to, add(page, PAGE_SIZE)), from, page));
      code.set(high, add(low, code.call("readUserPrefix", room, shift ? WINDOW_LIMIT : PAGE_SIZE, low)));
      if (shift) code.set(shift, sub(room, low));
      code.jumpIf(or(gtu(to, high), gtu(from, to)), unreadable);
    });
  }

  word(address: Expr): Expr {
    const { room, low, shift } = this;
    return at(shift ? add(address, shift) : add(room, below(sub(address, low), WINDOW_LIMIT)));
  }
}
