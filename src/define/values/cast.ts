/** `VALUE:TYPE`. A number keeps its value where the new type holds it; anything else is read anew. */

import type { Space } from "../../model/expression.ts";
import type { ElementType, TypeSpec } from "../../model/probe.ts";
import { pointedTo, unwrapped } from "./access.ts";
import { idiomOf } from "./languages/index.ts";
import { absent, advance, inWord, type Operand, UnknownValue, whyAbsent, wordOf } from "./operand.ts";
import { CHAR, pointerTo, type SourceType } from "./source-type.ts";

function typeFor(spec: ElementType, ownSize: number): SourceType {
  switch (spec.kind) {
    case "integer": {
      const size = spec.size ?? ([1, 2, 4].includes(ownSize) ? ownSize : 8);
      const style = spec.style === "x" ? ({ style: "hex" } as const) : {};
      return { kind: "int", size, signed: spec.style === "s", name: `${spec.style}${size * 8}`, ...style };
    }
    case "float":
      return { kind: "float", size: spec.size, name: `f${spec.size * 8}` };
    case "bitfield":
      return { kind: "int", size: spec.size, signed: false, name: `u${spec.size * 8}` };
    case "char":
      // As a `shown` type it stays a character, and an array of them does not become text.
      return { kind: "shown", size: 1, name: "char", shown: { kind: "int", size: 1, signed: true, style: "char" } };
    case "string":
      return { ...pointerTo(CHAR), name: "string" };
    case "ustring":
      return { ...pointerTo(CHAR), name: "ustring", space: "user" };
    case "symbol":
    case "symstr":
      return { kind: "shown", size: 8, name: spec.kind, shown: { kind: "pointer", size: 8, name: spec.kind } };
  }
}

function isWord({ type }: Operand): boolean {
  return type.size <= 8 && ["int", "bool", "enum", "pointer"].includes(type.kind);
}

function asText(operand: Operand, type: SourceType, text: string, space: Space): Operand {
  const { location } = operand;
  const own = operand.type;
  const idiom = own.kind === "struct" ? idiomOf(own) : undefined;
  if (own.kind === "shown" && own.shown.kind !== "pointer") return operand;
  if (idiom?.kind === "text" || idiom?.kind === "shown") return operand;
  if (idiom?.kind === "sequence" && idiom.element.size === 1) {
    const shown = { kind: "text", size: own.size, pointer: idiom.pointer, extent: idiom.extent, space } as const;
    return { ...operand, type: { kind: "shown", size: own.size, name: type.name, shown } };
  }
  if (own.kind === "array" && own.element.size === 1 && (own.count ?? 0) > 1) {
    return { ...operand, type: { ...own, element: CHAR } };
  }
  const holdsAddress = isWord(operand) && own.size === 8 && !(operand.untyped === true && location.kind === "memory");
  if (holdsAddress) {
    const user = own.kind === "pointer" && own.space ? { space: own.space } : {};
    return { type: { ...type, ...user }, location, atEntry: operand.atEntry };
  }
  if (location.kind === "absent") return { type, location };
  if (location.kind !== "memory" || (isWord(operand) && own.size > 1 && !operand.untyped)) {
    throw new UnknownValue(`${text} is ${own.name}, which is neither text nor its address`);
  }
  const user = location.space === "user" ? { space: location.space } : {};
  return { type: { ...type, ...user }, location: inWord(location.address), atEntry: operand.atEntry };
}

function asArray(operand: Operand, spec: TypeSpec, count: number, space: Space): Operand {
  const own = operand.type;
  const itemSize = own.kind === "array" ? own.element.size : own.kind === "pointer" ? own.target().size : 8;
  const element = typeFor(spec, itemSize);
  const type: SourceType = { kind: "array", name: spec.text, size: element.size * count, element, count };
  const { location, atEntry } = operand;
  if (own.kind === "pointer" || (isWord(operand) && own.size === 8 && location.kind === "parts")) {
    return pointedTo(operand, 0, type, (own.kind === "pointer" && own.space) || space);
  }
  return { type, location: beyond(operand, type.size, space), atEntry };
}

/** Only a value's own bytes are proven readable. */
function beyond({ location, type }: Operand, size: number, space: Space): Operand["location"] {
  return location.kind === "memory" && location.space === "mapped" && size > type.size
    ? { ...location, space }
    : location;
}

export function cast(base: Operand, spec: TypeSpec, text: string, space: Space): Operand {
  const operand = unwrapped(base, space);
  if (spec.count !== undefined) return asArray(operand, spec, spec.count, space);
  const type = typeFor(spec, operand.type.size);
  if (spec.kind === "string" || spec.kind === "ustring") return asText(operand, type, text, space);
  const word = isWord(operand) && !operand.untyped ? (wordOf(operand) ?? "none") : undefined;
  const converted = word === "none" ? absent(whyAbsent(operand.location)) : word && inWord(word);
  const location = converted ?? beyond(operand, type.size, space);
  const { atEntry } = operand;
  if (spec.kind !== "bitfield") return { type, location, atEntry };
  const bits = { shift: spec.shift % 8, width: spec.width };
  return { type, location: advance(location, Math.floor(spec.shift / 8)), bits, atEntry };
}
