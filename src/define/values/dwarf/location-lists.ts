/** Picks the entry of a location list that holds at an instruction. */
import { At, Tag } from "../../../binary/dwarf/constants.ts";
import type { Die, LocationEntry } from "../../../binary/dwarf/types.ts";
import type { Address } from "../../../model/address.ts";

export function isSingle(list: readonly LocationEntry[] | undefined): boolean {
  return list?.length === 1 && list[0]!.start === -Infinity;
}

/** Whether a variable has one place in the frame, and nothing else. */
export function isFrameSlot(variable: Die): boolean {
  const list = variable.locations(At.location);
  return isSingle(list) && list![0]!.operations[0]?.op === "fbreg";
}

function holds({ start, end, startView, endView }: LocationEntry, address: Address, view: number): boolean {
  return (
    (start < address || (start === address && startView <= view)) &&
    (address < end || (address === end && view < endView))
  );
}

/**
 * Statements that left no code share an address, and views tell them apart. Without a view, the
 * site stands after them all.
 */
export function entryAt(
  list: readonly LocationEntry[],
  address: Address,
  view = Infinity,
  variable?: Die,
): LocationEntry | undefined {
  const exact = list.find((one) => holds(one, address, view));
  if (exact) return exact;
  // A later view may give a variable its first value. Any other later value is not the one that it has now.
  const first = variable?.tag === Tag.formal_parameter || list.every((one) => one.start >= address);
  return first && view !== Infinity ? list.find((one) => one.start === address && one.startView > view) : undefined;
}
