/** Tells the calls that never come back, after which compilers put unrelated code. */
import { flowOf } from "../../arch/x86/flow.ts";
import { holds } from "../../arch/x86/piece.ts";
import type { Binary } from "../../binary/binary.ts";
import type { Address } from "../../model/address.ts";

/** How many jumps from one function to another are followed. */
const DEPTH = 3;

/** Those whose code is in another file, or has a `ret` that is never reached. */
const BY_NAME =
  /^(?:abort|_?exit|_*(?:sig)?longjmp(?:_chk)?|__assert_fail|__stack_chk_fail|__cxa_(?:re)?throw|_Unwind_Resume|_ZSt\d+__throw_.*|_ZSt9terminatev|runtime\.(?:gopanic|throw|fatal))$/;

export function neverReturns(binary: Binary, entry: Address, depth = DEPTH): boolean {
  const flow = flowOf(binary);
  const slot = flow.slotOfStub(entry);
  if (slot !== undefined) return neverReturnsThrough(binary, slot, depth - 1);
  if (binary.symbols.at(entry).some(({ name }) => BY_NAME.test(name))) return true;
  const parts = depth > 0 ? flow.partsOf(entry) : [];
  const isDeadEnd = (target: Address) =>
    parts.some((part) => holds(part, target)) || neverReturns(binary, target, depth - 1);
  const stays = parts.every((part) => part.returns.length + part.indirectJumps.length === 0 && !part.fallsThrough);
  return parts.length > 0 && stays && parts.every(({ jumps }) => jumps.every(({ target }) => isDeadEnd(target)));
}

/** The same for a call through a word that the loader fills in. */
export function neverReturnsThrough(binary: Binary, slot: Address, depth = DEPTH): boolean {
  if (!binary.elf.sectionAt(slot)?.name.startsWith(".got")) return false;
  const relocation = binary.dynamic.relocationAt(slot);
  if (relocation?.kind === "relative") return depth > 0 && neverReturns(binary, relocation.addend, depth);
  return BY_NAME.test(relocation?.symbol ?? "");
}
