/** Lends a hit room for what has no fixed size. A slot is claimed, since hits nest and threads are descheduled. */
import { X86 } from "../../arch/registers.ts";
import { type Expr, register } from "../../model/expression.ts";
import type { Code } from "../ir/code.ts";
import type { Label } from "../ir/statements.ts";
import { add, and, below, eq, or, powerOfTwoFrom, shared, shl, shr } from "../ir/words.ts";
import { APART, type Layout, powerOfTwoUpTo, type ScratchRegion } from "./layout.ts";

const MOST_SLOTS = 1024;

/** Marks an owner, whose `thread` word is 0 if it is outside sonde's pid namespace. */
const OWNED = 1n << 63n;

/**
 * Inside the process, a signal handler can `longjmp` out of a hit. The owner then names the stack pointer and the
 * place in the routine as well, so that a thread which finds its very own word knows that it abandoned the slot.
 */
function ownerOf(code: Code, layout: Layout): Expr {
  const thread = code.call("thread");
  if (!layout.traits.inProcess) return or(thread, OWNED);
  const place = code.block((label) => add(shr(register(X86.sp), 3), label << 20));
  return or(or(and(thread, 0xffffffff), shl(place, 32)), OWNED);
}

/** Runs `body` with a pointer to `size` bytes of any content. It must leave by its end or by `failed`. */
export function withScratch(
  code: Code,
  layout: Layout,
  size: number,
  failed: Label,
  body: (room: Expr, failed: Label) => void,
): void {
  const stride = powerOfTwoFrom(size) + APART;
  const { offset, slots } = layout.region(`scratch ${stride}`, (): ScratchRegion => {
    const count = Math.min(MOST_SLOTS, powerOfTwoUpTo(layout.budget(64, 4) / (stride - APART)));
    return { kind: "scratch", offset: layout.allocate(count * stride), slots: count, stride };
  });
  const owner = code.let(ownerOf(code, layout));
  const index = code.mutable(code.call("lane"));
  const tries = code.mutable(0);
  const slotAt = (): Expr => shared(offset, below(index, slots), stride);
  code.loop((claimed) => {
    const held = code.compareExchange(slotAt(), 0, owner);
    code.jumpIf(eq(held, 0), claimed);
    if (layout.traits.inProcess) code.jumpIf(eq(held, owner), claimed);
    code.set(index, add(index, 1));
    code.set(tries, add(tries, 1));
    code.when(eq(below(tries, slots), 0), () => code.jumpIf(eq(code.call("wait"), 0), failed));
  });
  const room = code.let(add(slotAt(), 8));
  const release = (): void => code.store(room, -8, 0);
  code.attempt(
    (inner) => {
      body(room, inner);
      release();
    },
    () => {
      release();
      code.jump(failed);
    },
  );
}
