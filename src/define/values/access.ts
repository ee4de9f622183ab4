/** The steps from one operand to another: members, items, `*` and `&`. */

import { binary, constant, type Expr, load, type Space, select } from "../../model/expression.ts";
import { didYouMean, nearest } from "../../model/nearest.ts";
import { Fault } from "../../model/payload.ts";
import { HELD, type Length } from "./languages/idiom.ts";
import { idiomOf, isOptional, variantsOf } from "./languages/index.ts";
import { isRustReference } from "./languages/rust.ts";
import { heldByCase, memberNames, NESTING_LIMIT, pathToMember } from "./members.ts";
import {
  absent,
  advance,
  bitsOf,
  inMemory,
  inWord,
  type Location,
  OPTIMISED_OUT,
  type Operand,
  pointeeAt,
  UnknownValue,
  whyAbsent,
} from "./operand.ts";
import { pointerTo, RAW_WORD, type SourceMember, type SourceStruct, type SourceType } from "./source-type.ts";

const BYTE: SourceType = { kind: "int", size: 1, signed: false, name: "u8" };

/** A word of an operand, as the site sees it. */
export function atSite(operand: Operand, word: Expr): Expr {
  return operand.atEntry && word.op !== "const" ? { op: "entry", value: word } : word;
}

/** What the pointer at byte `offset` leads to, at the moment when the holder itself is read. */
function held(holder: Operand, offset: number, type: SourceType, space: Space): Operand {
  const pointer = bitsOf(holder.location, offset * 8, 64);
  const location = pointer ? inMemory(pointer, space) : pointeeAt(holder.location, offset);
  return { type, location: location ?? absent(whyAbsent(holder.location)), atEntry: holder.atEntry };
}

/** The same, but read at the site, so that at a return `*out` is what the function left there. */
export function pointedTo(holder: Operand, offset: number, type: SourceType, space: Space): Operand {
  const target = held(holder, offset, type, space);
  if (target.location.kind !== "memory") return target;
  return { type, location: { ...target.location, address: atSite(holder, target.location.address) } };
}

/** Looks through what only stands for another value: a C++ reference, an atomic, a cell. */
export function unwrapped(operand: Operand, space: Space, depth = 0): Operand {
  const { type } = operand;
  if (depth > NESTING_LIMIT) return operand;
  if (type.kind === "pointer" && type.reference && type.target().kind !== "opaque") {
    return unwrapped(held(operand, 0, type.target(), space), space, depth + 1);
  }
  const idiom = type.kind === "struct" ? idiomOf(type) : undefined;
  if (idiom?.kind !== "wrapper") return operand;
  const location = advance(operand.location, idiom.offset);
  return unwrapped({ ...operand, type: idiom.type, location }, space, depth + 1);
}

/** What an operand shows as: Rust's references stand for their targets too. */
export function shownAs(operand: Operand, space: Space): Operand {
  let shown = unwrapped(operand, space);
  for (let depth = 0; depth < NESTING_LIMIT; depth++) {
    const { type } = shown;
    if (type.kind !== "pointer" || !isRustReference(type) || type.target().kind === "opaque") break;
    shown = unwrapped(held(shown, 0, type.target(), space), space);
  }
  return shown;
}

function followed(operand: Operand, space: Space): Operand | undefined {
  const { type } = operand;
  if (type.kind === "pointer") return pointedTo(operand, 0, type.target(), type.space ?? space);
  if (type.kind === "struct" && isOptional(type)) return variantCase(operand, type, HELD, space);
  const idiom = type.kind === "struct" ? idiomOf(type) : undefined;
  if (idiom?.kind !== "owner") return undefined;
  const target = pointedTo(operand, idiom.pointer, idiom.target, space);
  return { ...target, location: advance(target.location, idiom.skip ?? 0) };
}

export function dereference(base: Operand, text: string, space: Space): Operand {
  const operand = unwrapped(base, space);
  if (operand.untyped) return { ...pointedTo(operand, 0, RAW_WORD, space), untyped: true };
  if (operand.type.kind === "array") return { ...operand, type: operand.type.element };
  const target = followed(operand, space);
  if (!target) throw new UnknownValue(`${text} is ${operand.type.name}, which is no pointer`);
  return target.type.size === 0 && target.type.kind === "opaque" ? { ...target, untyped: true } : target;
}

export function addressOf(base: Operand, text: string, space: Space): Operand {
  if (base.bits) throw new UnknownValue(`${text} is a bitfield, which has no address`);
  const operand = base.type.kind === "pointer" && base.type.reference ? held(base, 0, base.type.target(), space) : base;
  const { location } = operand;
  const type = pointerTo(operand.type);
  if (location.kind === "memory") return { type, location: inWord(atSite(operand, location.address)) };
  if (location.kind === "absent") return { type, location };
  return { type, location: absent("it is not kept in memory here, so it has no address") };
}

function step(holder: Operand, member: SourceMember, space: Space): Operand {
  const inner = { type: member.type, bits: member.bits, atEntry: holder.atEntry };
  const { location } = holder;
  if (member.virtual === undefined) return { ...inner, location: advance(location, member.offset) };
  if (location.kind !== "memory") return { ...inner, location: absent(whyAbsent(location)) };
  const distance = load(binary("sub", load(location.address, 8, location.space), member.virtual), 8, space);
  return { ...inner, location: inMemory(binary("add", location.address, distance), space) };
}

/** One case of a Rust enum or a C++ optional, which is there only while it has that case. */
function variantCase(holder: Operand, type: SourceStruct, name: string, space: Space): Operand | undefined {
  const { tag, cases = [] } = variantsOf(type) ?? {};
  const chosen = cases.find(({ member }) => member.name === name);
  if (!chosen) return undefined;
  const operand = step(holder, heldByCase(chosen.member), space);
  if (!tag) return operand;
  const width = Math.min(tag.type.size, 8) * 8;
  const word = bitsOf(holder.location, tag.offset * 8, width);
  if (!word) return { ...operand, location: absent(whyAbsent(holder.location)) };
  const is = (value: bigint): Expr => binary("eq", binary("shl", word, 64 - width), value << BigInt(64 - width));
  const others = cases.reduce(
    (any, one) => (one.tag === undefined ? any : binary("or", any, is(one.tag))),
    constant(0),
  );
  const test = chosen.tag === undefined ? binary("eq", others, 0) : is(chosen.tag);
  return { ...operand, location: onlyIf(test, operand.location, isOptional(type) ? Fault.empty : Fault.otherCase) };
}

function onlyIf(test: Expr, location: Location, fault: number): Location {
  const otherwise: Expr = { op: "unavailable", fault };
  if (location.kind === "absent") return location;
  if (location.kind === "memory") return { ...location, address: select(test, location.address, otherwise) };
  const words = location.parts.filter((part) => "word" in part);
  return { kind: "parts", parts: words.map((part) => ({ ...part, word: select(test, part.word, otherwise) })) };
}

function ownMember(holder: Operand, name: string, space: Space): Operand | undefined {
  if (holder.type.kind !== "struct") return undefined;
  const path = pathToMember(holder.type, name);
  return path?.reduce((at, member) => step(at, member, space), holder) ?? variantCase(holder, holder.type, name, space);
}

/** `.` and `->` both step through pointers. They differ only on a smart pointer, whose own members `.` tries first. */
export function member(base: Operand, name: string, arrow: boolean, text: string, space: Space): Operand {
  let holder = base;
  for (let depth = 0; depth < NESTING_LIMIT; depth++) {
    const own = arrow && followed(holder, space) ? undefined : ownMember(holder, name, space);
    if (own) return own;
    const inner = unwrapped(holder, space);
    const decayed = holder.type.kind === "array" && arrow ? { ...holder, type: holder.type.element } : undefined;
    const next = inner === holder ? (followed(holder, space) ?? decayed) : inner;
    if (!next) break;
    holder = next;
  }
  const { type } = holder;
  if (type.kind === "opaque") throw new UnknownValue(`${text} has no member ${name}: ${type.reason}`);
  if (base.untyped)
    throw new UnknownValue(`the type of ${text} is not known`, `Fetch by offset, as in +8(${text}):u32.`);
  if (type.kind !== "struct") throw new UnknownValue(`${text} is ${base.type.name}, which has no members`);
  const names = [...memberNames(type), ...(variantsOf(type)?.cases.map((one) => one.member.name) ?? [])];
  const near = nearest(name, names);
  const advice = didYouMean(near) ?? `Its members are ${listed(names)}.`;
  throw new UnknownValue(`${type.name} has no member ${name}`, advice);
}

const LISTED_NAMES = 40;

export function listed(names: readonly string[]): string {
  const more = names.length > LISTED_NAMES ? `, and ${names.length - LISTED_NAMES} more` : "";
  return names.length === 0 ? "none" : names.slice(0, LISTED_NAMES).join(", ") + more;
}

/** `index` items on from an operand. Where it leads is no longer proven readable. */
function moved(first: Operand, index: Expr, space: Space): Operand {
  const { location, type } = first;
  if (location.kind === "memory") {
    const address = binary("add", location.address, binary("mul", index, type.size));
    return { ...first, location: inMemory(address, location.space === "mapped" ? space : location.space) };
  }
  if (index.op === "const") return { ...first, location: advance(location, Number(index.value) * type.size) };
  return { ...first, location: location.kind === "absent" ? location : absent("the array is not kept in memory here") };
}

function lengthOf(holder: Operand, pointer: number, extent: Length, itemSize: number): Expr | undefined {
  const word = bitsOf(holder.location, extent.offset * 8, 64);
  if (extent.kind === "count") return word;
  const start = bitsOf(holder.location, pointer * 8, 64);
  return word && start && binary("divu", binary("sub", word, start), itemSize);
}

export function item(base: Operand, index: Expr, text: string, space: Space): Operand {
  const shown = shownAs(base, space);
  // An index is the site's, so it cannot be applied at the entry.
  if (shown.atEntry && index.op !== "const" && shown.type.kind !== "pointer") {
    throw new UnknownValue(`at a return, ${text} takes only a number as its index`);
  }
  const { type } = shown;
  if (type.kind === "array") {
    const first = { ...shown, type: type.element };
    // A length of 0 or 1 is the old way to write a flexible array.
    if (type.count === undefined || type.count <= 1) return moved(first, index, space);
    if (index.op !== "const") {
      const any = moved(first, index, space);
      return { ...any, location: onlyIf(binary("ltu", index, type.count), any.location, Fault.outOfRange) };
    }
    if (index.value < 0 || index.value >= type.count) {
      throw new UnknownValue(`${text} has ${type.count} items, so none at ${index.value}`);
    }
    return { ...first, location: advance(shown.location, Number(index.value) * type.element.size) };
  }
  const idiom = type.kind === "struct" ? idiomOf(type) : undefined;
  if (idiom?.kind === "sequence" || idiom?.kind === "text") {
    const element = idiom.kind === "text" ? BYTE : idiom.element;
    const any = moved(held(shown, idiom.pointer, element, space), index, space);
    const length = lengthOf(shown, idiom.pointer, idiom.extent, element.size);
    return {
      ...any,
      location: length ? onlyIf(binary("ltu", index, length), any.location, Fault.outOfRange) : absent(OPTIMISED_OUT),
    };
  }
  if (type.kind !== "pointer" && !shown.untyped) throw new UnknownValue(`${text} is ${type.name}, which has no items`);
  const first = dereference(shown, text, space);
  if (first.type.kind === "opaque") throw new UnknownValue(`${text} has no items: ${first.type.reason}`);
  return moved(first, index, space);
}
