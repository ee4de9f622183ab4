/** One way into a function: a body of its own, or a copy inlined into another. */
import type { Binary } from "../../binary/binary.ts";
import { Tag } from "../../binary/dwarf/constants.ts";
import type { Die } from "../../binary/dwarf/types.ts";
import type { ElfSymbol } from "../../binary/elf/types.ts";
import { frameName } from "../../binary/symbolize.ts";
import type { Address } from "../../model/address.ts";
import type { SourcePlace } from "../../model/plan.ts";
import type { Spot } from "../spot.ts";
import { nameOfDie, nameOfSymbol } from "./names.ts";

export interface Instance {
  readonly name: string;
  readonly entry: Address;
  readonly die?: Die;
  readonly symbol?: ElfSymbol;
}

export function isInlined(die: Die | undefined): boolean {
  return die?.tag === Tag.inlined_subroutine;
}

/** The entry itself if it is a subprogram or an inlined copy, or else the nearest such around it. */
export function enclosingFunction(die: Die | undefined): Die | undefined {
  let found = die;
  while (found && found.tag !== Tag.subprogram && !isInlined(found)) found = found.parent;
  return found;
}

/** The subprogram whose code holds an inlined copy. */
export function hostOf(die: Die): Die {
  let host = die;
  while (host.tag !== Tag.subprogram && host.parent) host = host.parent;
  return host;
}

/** Every copy that is inlined into a function, at any depth, outermost first. */
export function inlinedIn(die: Die): Die[] {
  const found: Die[] = [];
  const blocks = [die];
  for (const block of blocks) {
    for (const child of block.children) {
      if (isInlined(child)) found.push(child);
      if (isInlined(child) || child.tag === Tag.lexical_block) blocks.push(child);
    }
  }
  return found;
}

/** Where a subprogram is entered. Its first range may be its cold part. */
export function entryOf(binary: Binary, die: Die): Address | undefined {
  if (isInlined(die) || die.ranges.length < 2) return die.entry;
  const isCold = (start: Address) => binary.symbols.at(start).some((symbol) => symbol.name.includes(".cold"));
  return [die.entry, ...die.ranges.map((range) => range.start)].find((start) => start !== undefined && !isCold(start));
}

export interface Declaration {
  readonly file?: string;
  readonly line?: number;
}

const declarations = new WeakMap<Die, Declaration>();

/** Where a function's text starts. Older Go does not say, but its first instruction has that line. */
export function declarationOf(die: Die): Declaration {
  let known = declarations.get(die.origin);
  if (!known) {
    const row = die.declLine === undefined && die.entry !== undefined ? die.unit.lines.rowAt(die.entry) : undefined;
    const file = die.declFile ?? row?.file;
    known = { file, line: die.declLine ?? row?.line };
    if (!row || !isInlined(die)) declarations.set(die.origin, known);
  }
  return known;
}

/** The name of the function at an address, or of the given one there. */
export function nameAt(binary: Binary, address: Address, die: Die | undefined): string | undefined {
  const symbol = isInlined(die) ? undefined : binary.symbols.covering(address);
  if (die?.name && !symbol?.name.startsWith("_Z")) return nameOfDie(die).name;
  return symbol && nameOfSymbol(symbol.name, binary.go).name;
}

/** Where a copy is called, then where the copy that holds that call is, and so on out to a subprogram. */
export function hostsOf(binary: Binary, die: Die): SourcePlace[] {
  const host = isInlined(die) ? enclosingFunction(die.parent) : undefined;
  return host
    ? [{ function: frameName(binary, host), file: die.callFile, line: die.callLine }, ...hostsOf(binary, host)]
    : [];
}

/** The spot at an instance's entry. */
export function spotOf({ name, entry, die }: Instance, kind: "entry" | "return"): Spot {
  const { file, line } = die ? declarationOf(die) : {};
  return { kind, address: entry, function: name, die, file, line, inlined: isInlined(die) || undefined };
}
