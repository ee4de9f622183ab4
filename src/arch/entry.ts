/** Where a function is entered, on each architecture. */
import type { Binary } from "../binary/binary.ts";
import type { Address } from "../model/address.ts";

/** ELFv2 ABI, "Symbol Values": the top bits of `st_other` give the distance to the local entry. */
const LOCAL_ENTRY_SHIFT = 5;

/** The first instruction that every call runs. On ppc64le, calls from the same file skip the global entry. */
export function commonEntry(binary: Binary, entry: Address): Address {
  if (binary.machine !== "ppc64le") return entry;
  const code = ((binary.symbols.at(entry)[0]?.other ?? 0) >> LOCAL_ENTRY_SHIFT) & 7;
  return code >= 2 && code <= 6 ? entry + (1 << code) : entry;
}

/** The size of every instruction, where all have the same. */
export function fixedInstructionSize(binary: Binary): number | undefined {
  return binary.machine === "x86-64" ? undefined : 4;
}
