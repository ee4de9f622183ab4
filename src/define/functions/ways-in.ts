/** Reduces all code of a function to the places where a call of it starts, so that one call is one hit. */

import { flowOf } from "../../arch/x86/flow.ts";
import { holds } from "../../arch/x86/piece.ts";
import type { Binary } from "../../binary/binary.ts";
import { At } from "../../binary/dwarf/constants.ts";
import type { Die } from "../../binary/dwarf/types.ts";
import type { Address } from "../../model/address.ts";
import { groupBy } from "../../model/groups.ts";
import type { Skipped } from "../../model/plan.ts";
import { choicesOf } from "./ifunc.ts";
import { enclosingFunction, type Instance, inlinedIn, isInlined } from "./instance.ts";
import { isSplitOff, isThunk, lastPart, nameOfSymbol } from "./names.ts";

/** The variant in a constructor's or destructor's mangled name. */
const VARIANT = /[CD][0-5](?=[EIB])/g;

/** Puts the functions that an IFUNC may choose in its place. */
export function withChoices(binary: Binary, instances: readonly Instance[], skipped: Skipped[]): Instance[] {
  const bodies = new Set(instances.filter(({ die }) => !isInlined(die)).map(({ entry }) => entry));
  return instances.flatMap((instance) => {
    if (instance.symbol?.kind !== "ifunc") return [instance];
    const { name } = instance;
    const choices = choicesOf(binary, instance.entry);
    if (typeof choices === "string") skipped.push({ function: name, reason: choices });
    const fresh = typeof choices === "string" ? [] : choices.filter((entry) => !bodies.has(entry));
    return fresh.map((entry) => {
      bodies.add(entry);
      const die = binary.dwarf?.functionAt(entry);
      return { name, entry, ...(die && { die }) };
    });
  });
}

export function waysIn(binary: Binary, instances: readonly Instance[], skipped: Skipped[]): Instance[] {
  const namesakes = groupBy(instances, ({ name }) => name);
  return instances.filter((instance) => {
    const { die, symbol, name } = instance;
    const others = namesakes.get(name)!;
    if (symbol && symbol.name !== name && isSplitOff(symbol.name, binary.go)) {
      return !die && isOnlyWayIn(binary, instance, others, skipped);
    }
    if (die && isInlined(die) && continuesOuter(die)) return false;
    if (others.length === 1) return true;
    if (symbol && isThunk(symbol.name)) return !leadsToNamesake(binary, instance, others);
    if (die?.has(At.trampoline) && !isInlined(die)) return others.every((other) => other.die?.has(At.trampoline));
    return !leavesAllToVariant(binary, instance, others);
  });
}

/** Whether an inlined copy is only the rest of the call around it, and no call of its own. */
export function continuesOuter(copy: Die): boolean {
  const outer = enclosingFunction(copy.parent);
  if (!outer) return false;
  if (areVariants(outer, copy)) return true;
  if (outer.origin !== copy.origin) return false;
  // gcc splits a function in two, and may inline the second half back. It says that the call is at the declaration.
  return copy.callLine === copy.declLine && copy.number(At.call_column) === copy.number(At.decl_column);
}

/** Whether two functions are forms of one constructor or destructor, as the Itanium C++ ABI has several of each. */
function areVariants(outer: Die, inner: Die): boolean {
  if (outer.name !== inner.name) return false;
  if (outer.origin !== inner.origin) {
    const alike = outer.declLine === inner.declLine && outer.number(At.decl_column) === inner.number(At.decl_column);
    const className = lastPart((outer.qualifiedName ?? "").slice(0, -`::${outer.name}`.length));
    const isStructor = outer.name?.replace(/^~|<.*/g, "") === className;
    return alike && isStructor && outer.qualifiedName === inner.qualifiedName;
  }
  // gcc describes them as one function. But no function starts by calling itself, nor does a deleting destructor.
  return outer.entry === inner.entry || (!isInlined(outer) && /D0Ev$/.test(outer.linkageName ?? ""));
}

/** gcc may copy a function's body into its thunk, and describe nothing there. Any other thunk leads to a way in. */
function leadsToNamesake(binary: Binary, { entry, name }: Instance, others: readonly Instance[]): boolean {
  const flow = binary.machine === "x86-64" ? flowOf(binary) : undefined;
  const piece = flow?.pieceAt(entry);
  if (!flow || !piece) return true;
  if (others.some((other) => isInlined(other.die) && holds(piece, other.entry))) return true;
  const [first] = [...piece.calls, ...piece.jumps].sort((a, b) => a.address - b.address);
  if (!first) return false;
  const imported = importAt(binary, first.target);
  if (imported !== undefined) return nameOfSymbol(imported, false).name === name;
  return others.some((other) => other.entry === first.target && other.entry !== entry);
}

/** The name that a PLT entry is for. */
function importAt(binary: Binary, address: Address): string | undefined {
  const slot = flowOf(binary).slotOfStub(address);
  return slot === undefined ? undefined : binary.dynamic.relocationAt(slot)?.symbol;
}

/** Whether a deleting destructor or a complete constructor calls the variant that does the work. */
function leavesAllToVariant(binary: Binary, { die, symbol, entry }: Instance, others: readonly Instance[]): boolean {
  const own = symbol?.name ?? die?.linkageName;
  const family = own?.replace(VARIANT, "");
  if (binary.machine !== "x86-64" || !own?.startsWith("_Z") || family === own) return false;
  if (die && inlinedIn(die).some((copy) => enclosingFunction(copy.parent) === die && areVariants(die, copy)))
    return false;
  const variants = others.filter((other) => {
    return other.entry !== entry && other.symbol?.name !== own && other.symbol?.name.replace(VARIANT, "") === family;
  });
  // A base destructor may well `delete` another object of its class.
  const rank = (name = "") => name.match(VARIANT)?.at(-1) ?? "";
  const inner = new Set(variants.filter((other) => rank(other.symbol?.name) > rank(own)).map((other) => other.entry));
  if (inner.size === 0) return false;
  const flow = flowOf(binary);
  const leadsInside = (target: Address): boolean => {
    const name = inner.has(target) ? undefined : importAt(binary, target);
    return inner.has(target) || (name !== undefined && name !== own && name.replace(VARIANT, "") === family);
  };
  const parts = flow.partsOf(flow.pieceAt(entry)?.start ?? entry);
  const transfers = parts.flatMap((part) => [...part.calls, ...part.jumps]);
  return transfers.some(({ address, target }) => (!die || die.contains(address)) && leadsInside(target));
}

/**
 * Without debug information, inlined first halves cannot be found, so the second half stands in for them, unless that
 * would count a call twice: a jump to it from the function's own body can be told apart, but a call cannot.
 */
function isOnlyWayIn(binary: Binary, part: Instance, others: readonly Instance[], skipped: Skipped[]): boolean {
  const name = part.symbol!.name;
  if (!name.includes(".part") || name.includes(".cold")) return false;
  const bodies = others.filter(({ symbol }) => !symbol || !isSplitOff(symbol.name, binary.go));
  if (bodies.length === 0) return true;
  if (binary.machine !== "x86-64" || !binary.bytesAt(part.entry, 1)) return false;
  const flow = flowOf(binary);
  const pieces = bodies.flatMap(({ entry }) => flow.partsOf(entry));
  if (!pieces.some((piece) => piece.calls.some(({ target }) => target === part.entry))) return true;
  skipped.push({
    function: part.name,
    reason: "without debug information, calls whose start was inlined are not seen",
  });
  return false;
}
