/** The functions that an IFUNC's resolver may choose, which are those whose addresses its code takes. */
import { flowOf } from "../../arch/x86/flow.ts";
import { holds } from "../../arch/x86/piece.ts";
import { pointerAt } from "../../arch/x86/tables.ts";
import type { Binary } from "../../binary/binary.ts";
import type { Address } from "../../model/address.ts";

/** How many helpers deep a resolver is followed, and how many entries of a table of choices are read. */
const HELPER_DEPTH = 2;
const TABLE_LIMIT = 64;
const VDSO_PREFIX = "__vdso_";

/** Either the choices, or why they are not known. */
export function choicesOf(binary: Binary, resolver: Address): Address[] | string {
  const choices = binary.machine === "x86-64" ? addressesTaken(binary, resolver, HELPER_DEPTH) : [];
  if (choices === "vdso") return "it runs in the vDSO, which the kernel supplies and which cannot be probed";
  return choices.length > 0 ? [...new Set(choices)] : "it is an IFUNC whose choices cannot be found";
}

function addressesTaken(binary: Binary, entry: Address, depth: number): Address[] | "vdso" {
  const flow = flowOf(binary);
  const parts = flow.partsOf(entry);
  const outside = (address: Address) => binary.elf.isCode(address) && !parts.some((part) => holds(part, address));
  const isFunction = (address: Address) => outside(address) && flow.pieceAt(address)?.start === address;
  const references = parts.flatMap((part) => part.references.map(({ target }) => target));
  if (references.some((at) => binary.bytesAt(at, VDSO_PREFIX.length)?.toString("latin1") === VDSO_PREFIX))
    return "vdso";
  const taken = references.filter(isFunction);
  for (const table of references.filter((at) => !binary.elf.isCode(at))) {
    const { start, end } = extentOf(binary, table);
    for (let slot = start; slot < end; slot += 8) {
      const pointer = definedPointerAt(binary, slot);
      if (pointer !== undefined && isFunction(pointer)) taken.push(pointer);
    }
  }
  if (taken.length > 0 || depth === 0) return taken;
  for (const { target } of parts.flatMap((part) => [...part.calls, ...part.jumps])) {
    const more =
      outside(target) && flow.slotOfStub(target) === undefined ? addressesTaken(binary, target, depth - 1) : [];
    if (more === "vdso") return more;
    taken.push(...more);
  }
  return taken;
}

/** The table that a symbol says is at an address, or else the one word there. */
function extentOf(binary: Binary, address: Address): { start: Address; end: Address } {
  const size = binary.symbols.at(address)[0]?.size || 8;
  return { start: address, end: address + Math.min(size, TABLE_LIMIT * 8) };
}

function definedPointerAt(binary: Binary, slot: Address): Address | undefined {
  const name = binary.dynamic.relocationAt(slot)?.symbol;
  return name ? binary.symbols.named(name)[0]?.address : pointerAt(binary, slot);
}
