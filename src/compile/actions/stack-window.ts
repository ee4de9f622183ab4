/** Lets a probe read the words of a user stack, with as few reads that can fail as its engine allows. */
import { PAGE_SIZE } from "../../model/address.ts";
import { type Expr, select } from "../../model/expression.ts";
import type { Service } from "../ebpf/instructions.ts";
import type { Code, Variable } from "../ir/code.ts";
import type { Label } from "../ir/statements.ts";
import { add, and, at, below, geu, gtu, leu, sub } from "../ir/words.ts";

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
    code.block((covered) => {
      code.jumpIf(gtu(from, to), unreadable);
      code.when(geu(from, low), () => code.jumpIf(leu(to, high), covered));
      // A read that runs past the stack's top is slow, so it keeps to whole pages.
      const page = code.let(and(from, -PAGE_SIZE));
      const straddles = gtu(to, add(page, PAGE_SIZE));
      code.set(low, shift ? page : select(straddles, from, page));
      const read = (service: Service) => (): void =>
        code.set(high, add(low, code.call(service, room, shift ? WINDOW_LIMIT : PAGE_SIZE, low)));
      if (shift) {
        code.when(straddles, read("readUserPrefix"), read("readUserPart"));
        code.set(shift, sub(room, low));
      } else read("readUserPrefix")();
      code.jumpIf(gtu(to, high), unreadable);
    });
  }

  word(address: Expr): Expr {
    const { room, low, shift } = this;
    return at(shift ? add(address, shift) : add(room, below(sub(address, low), WINDOW_LIMIT)));
  }
}
