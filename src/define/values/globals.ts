/** Finds a variable outside any function: by debug information, or else by its symbol. */
import type { Binary } from "../../binary/binary.ts";
import { At, Tag } from "../../binary/dwarf/constants.ts";
import type { Die } from "../../binary/dwarf/types.ts";
import { constant, type Expr } from "../../model/expression.ts";
import { guarded } from "./dwarf/evaluate.ts";
import { SiteFrame } from "./dwarf/site-frame.ts";
import { sourceType } from "./dwarf/types.ts";
import { absent, inMemory, inWord, type Location, type Operand, UnknownValue } from "./operand.ts";
import { biasOf } from "./other-objects.ts";
import { RAW_WORD } from "./source-type.ts";

const UNKNOWN_BIAS: Expr = { op: "unavailable" };

function sharedScopes(a: string, b: string): number {
  const [first, second] = [a.split("::"), b.split("::")];
  const differs = first.slice(0, -1).findIndex((part, index) => part !== second[index]);
  return differs < 0 ? first.length - 1 : -1;
}

/** The candidates that the function's own source would most likely mean. */
function described(object: Binary, name: string, from: Die | undefined): Die[] {
  const here = from?.origin;
  const goPackage =
    object.go && !name.includes(".")
      ? /^(?:.*\/)?[^.]*\./.exec(here?.name?.replace(/\[.*/s, "") ?? "")?.[0]
      : undefined;
  const wanted = name.replace(/^::/, "");
  const found = object.dwarf?.globalsNamed((goPackage ?? "") + wanted.replace(/.*::/s, "")) ?? [];
  const matching = found.filter((die) => {
    const qualified = (die.qualifiedName ?? "").replaceAll("(anonymous namespace)::", "");
    return !name.includes("::") || qualified === wanted || (name === wanted && qualified.endsWith(`::${wanted}`));
  });
  const closeness = (die: Die): number =>
    Number(die.origin.unit === here?.unit || die.unit === from?.unit) * 2 +
    Number(die.flag(At.external)) +
    4 * sharedScopes(die.qualifiedName ?? "", here?.qualifiedName ?? "");
  const best = Math.max(...matching.map(closeness));
  return matching.filter((die) => closeness(die) === best);
}

function placeKey(die: Die): string {
  const first = die.locations(At.location)?.[0]?.operations[0];
  return `${first?.op === "addr" ? first.address : first?.op === "const" ? first.value : die.bigint(At.const_value)}`;
}

function ambiguous(name: string): Location {
  return absent(`several variables are called ${name}, and none is in this function's file`);
}

/** Another object may supply a library's exported variable. */
function bound(frame: SiteFrame, symbol: string): Location | undefined {
  const { binary, kernel } = frame.site;
  const exported = !kernel && !binary.dynamic.executable && binary.symbols.named(symbol).some((one) => one.exported);
  const address = exported ? frame.object.bound(symbol) : undefined;
  return address && inMemory(address, "user");
}

function bySymbol(frame: SiteFrame, name: string): Operand | undefined {
  const symbols = frame.site.binary.symbols
    .named(name)
    .filter((one) => one.kind !== "function" && one.kind !== "ifunc");
  const symbol = symbols.find((one) => one.binding !== "local" && !one.hidden) ?? symbols[0];
  if (!symbol) return undefined;
  const size = [1, 2, 4].includes(symbol.size) ? symbol.size : 8;
  const location = guarded(() => {
    if (symbol.binding === "local" && symbols.some((one) => one.address !== symbol.address)) return ambiguous(name);
    const address = symbol.kind === "tls" ? frame.threadLocal(constant(symbol.address)) : frame.address(symbol.address);
    return bound(frame, name) ?? frame.memory(address, size);
  });
  return {
    type: { ...RAW_WORD, size },
    location,
    untyped: symbol.size === 8 && symbol.address % 8 === 0 ? "word" : true,
  };
}

/** In another object of the target. Where the site's own object refers to it, that is the copy in use. */
function foreign(frame: SiteFrame, name: string, from: Die | undefined): Operand | undefined {
  const { site, object } = frame;
  const objects = [...(site.others?.() ?? [])];
  for (const other of objects) {
    // Its symbols say whether opening its debug information is worth it.
    if (other === site.binary || other.symbols.containing(name.replace(/.*(::|\.)/s, "")).length === 0) continue;
    const bias = biasOf(other, object, objects);
    const there = new SiteFrame({ binary: other, address: 0, kind: "point" }, undefined, bias ?? UNKNOWN_BIAS);
    const [die] = described(other, name, from);
    const found = own(there, name, from) ?? bySymbol(there, name);
    if (!found) continue;
    const symbol = die?.linkageName ?? name;
    const address = object.bound(symbol);
    const location = bySymbol(frame, symbol)?.location ?? (address && inMemory(address, "user"));
    return { ...found, location: location ?? found.location };
  }
  return undefined;
}

function own(frame: SiteFrame, name: string, from: Die | undefined): Operand | undefined {
  const [die, ...others] = described(frame.site.binary, name, from);
  if (!die) return undefined;
  const type = sourceType(die.type);
  if (others.some((other) => placeKey(other) !== placeKey(die))) return { type, location: ambiguous(name) };
  const supplied = die.flag(At.external) ? bound(frame, die.linkageName ?? name) : undefined;
  return { type, location: supplied ?? guarded(() => frame.variable(die)) };
}

/** `RED`, `Colour::RED`, or `paint::RED` for a plain enum in that namespace. */
export function findEnumerator(object: Binary, name: string, from: Die | undefined): Operand | undefined {
  const [, qualifier, own = name] = /^(.+)::(.+)$/s.exec(name) ?? [];
  const isMeant = (scope: Die | undefined): boolean => `::${scope?.qualifiedName}`.endsWith(`::${qualifier}`);
  const all = (object.dwarf?.enumeratorsNamed(own) ?? []).filter(
    ({ parent }) => !qualifier || isMeant(parent) || isMeant(parent?.parent),
  );
  const near = all.filter(({ unit }) => unit === from?.origin.unit);
  const [die, ...others] = near.length > 0 ? near : all;
  const value = die?.bigint(At.const_value);
  if (value === undefined) return undefined;
  const differ = others.some((other) => other.bigint(At.const_value) !== value);
  if (differ) throw new UnknownValue(`several enums have a ${name}`, `Compare with the text "${own}" instead.`);
  return { type: sourceType(die!.parent), location: inWord(constant(value)) };
}

export function findGlobal(frame: SiteFrame, name: string, from: Die | undefined): Operand | undefined {
  const { binary, kernel } = frame.site;
  const defined = own(frame, name, from);
  if (defined) return defined;
  const symbol = bySymbol(frame, name);
  const declared = from?.origin.unit.root.children.find((one) => one.tag === Tag.variable && one.name === name);
  const address = symbol || kernel ? undefined : frame.object.bound(declared?.linkageName ?? name);
  const location = symbol?.location ?? (address && inMemory(address, "user"));
  if (declared && location) return { type: sourceType(declared.type), location };
  const isCopy = binary.dynamic.relocations().some((one) => one.kind === "copy" && one.symbol === name);
  if (kernel || (symbol && !isCopy)) return symbol;
  return foreign(frame, name, from) ?? (location && { type: RAW_WORD, location, untyped: true });
}
