/** Tables whose entries come and go: open calls, and what handlers keep. A key is one well-mixed word. */
import { alignUp } from "../../model/address.ts";
import type { Expr } from "../../model/expression.ts";
import type { Code, Variable } from "../ir/code.ts";
import type { Label } from "../ir/statements.ts";
import { add, at, below, eq, GOLDEN, geu, gtu, mul, ne, shared, shr } from "../ir/words.ts";
import { type Layout, PROBE_LIMIT, powerOfTwoUpTo, SlotEntry, SlotKey, type SlotRegion } from "./layout.ts";

const MOST_SLOTS = 2 ** 21;

export function slotsOf(layout: Layout, name: string, size: number, budget: number, perProcess: boolean): SlotRegion {
  return layout.region(name, () => {
    const stride = alignUp(size);
    const slots = Math.min(MOST_SLOTS, powerOfTwoUpTo(budget / stride));
    const used = layout.allocate(8);
    return { kind: "slots", used, offset: layout.allocate(slots * stride), slots, stride, perProcess };
  });
}

/** Odd, and unrelated to `GOLDEN`. */
const PID_FACTOR = 0xd6e8feb86659fd93n;

/** A key for an address in a process. Evenly spaced addresses get evenly spread slots. */
export function keyOf(pid: Expr, address: Expr): Expr {
  return add(mul(shr(address, 3), GOLDEN), mul(add(pid, 1), PID_FACTOR));
}

function homeOf(table: SlotRegion, key: Expr): Expr {
  return shr(key, 64 - Math.log2(table.slots));
}

function entryAt(table: SlotRegion, index: Expr): Expr {
  return shared(table.offset, below(index, table.slots), table.stride);
}

function seek(code: Code, table: SlotRegion, key: Expr, index: Variable, missing: Label): void {
  code.loop((found) => {
    const held = code.let(at(entryAt(table, index), SlotEntry.key));
    code.jumpIf(eq(held, key), found);
    code.jumpIf(eq(held, SlotKey.neverUsed), missing);
    code.set(index, add(index, 1));
    code.jumpIf(geu(index, add(homeOf(table, key), PROBE_LIMIT)), missing);
  });
}

/** Gives a pointer to the key's entry. */
export function find(code: Code, table: SlotRegion, key: Expr, missing: Label): Expr {
  const home = code.let(entryAt(table, homeOf(table, key)));
  const elsewhere = (): Expr => {
    const index = code.mutable(homeOf(table, key));
    seek(code, table, key, index, missing);
    return entryAt(table, index);
  };
  // Most keys are at home, and in the kernel a loop costs a call.
  return code.either(ne(at(home, SlotEntry.key), key), elsewhere, home);
}

/** Gives the key's entry, and whether it was there. If not, it holds what its last owner left. */
export function claim(code: Code, table: SlotRegion, key: Expr, full: Label): { entry: Expr; existed: Expr } {
  const index = code.mutable(homeOf(table, key));
  const existed = code.mutable(1);
  code.attempt(
    (missing) => seek(code, table, key, index, missing),
    () => {
      code.set(existed, 0);
      code.set(index, homeOf(table, key));
      code.loop((claimed) => {
        const slot = code.let(entryAt(table, index));
        const held = code.let(at(slot, SlotEntry.key));
        code.block((taken) => {
          code.jumpIf(gtu(held, SlotKey.freed), taken);
          const old = code.compareExchange(slot, held, key);
          // Another thread has just made this very entry.
          code.when(eq(old, key), () => {
            code.set(existed, 1);
            code.jump(claimed);
          });
          code.jumpIf(ne(old, held), taken);
          code.when(eq(held, SlotKey.neverUsed), () => code.increase(shared(table.used)));
          code.jump(claimed);
        });
        code.set(index, add(index, 1));
        code.jumpIf(geu(index, add(homeOf(table, key), PROBE_LIMIT)), full);
      });
    },
  );
  return { entry: code.let(entryAt(table, index)), existed };
}

export function free(code: Code, entry: Expr): void {
  code.store(entry, SlotEntry.key, SlotKey.freed);
}
