/** Turns an operand into the plan's `Value`, with whatever is optimised out of it marked absent. */
import { binary, constant, type Expr, extend, type Space } from "../../model/expression.ts";
import { storedBytes } from "../../model/floats.ts";
import type { Piece, Place, Value } from "../../model/plan.ts";
import { absentType, isIndirect, type ValueType } from "../../model/types.ts";
import { atSite, shownAs } from "./access.ts";
import { display } from "./display.ts";
import { pointsToText } from "./languages/index.ts";
import { advance, bitsOf, covers, type Location, type Operand, partsOf, pointeeAt, whyAbsent } from "./operand.ts";

const NOWHERE: Place = { kind: "pieces", pieces: [] };

/** The most bytes of a parameter that are carried from entry to return word by word. */
const CARRIED_BYTES = 32;

export function absentValue(name: string, reason: string): Value {
  return { name, type: absentType(reason), place: NOWHERE };
}

/** The part of a type that a location in pieces holds. */
function available(type: ValueType, location: Location): ValueType {
  const missing = absentType(whyAbsent(location));
  if (isIndirect(type)) {
    const length = type.kind !== "reference" && type.extent.kind !== "terminated" ? type.extent.offset : type.pointer;
    return covers(location, 8, type.pointer) && covers(location, 8, length) ? type : missing;
  }
  const within = (offset: number, inner: ValueType): ValueType => available(inner, advance(location, offset));
  switch (type.kind) {
    case "absent":
      return type;
    case "bits":
      return bitsOf(location, type.shift, type.width) ? type : missing;
    case "float":
      return covers(location, storedBytes(type)) ? type : missing;
    case "bool":
      // LLVM describes a bool that it narrowed as one bit.
      return bitsOf(location, 0, 1) ? type : missing;
    case "struct": {
      const members = type.members.map((member) => ({ ...member, type: within(member.offset, member.type) }));
      return members.length > 0 && members.every((member) => member.type.kind === "absent")
        ? missing
        : { ...type, members };
    }
    case "variant": {
      const tagged = type.cases.some((one) => one.tag !== undefined);
      if (tagged && !covers(location, type.tag.size, type.tag.offset)) return missing;
      return {
        ...type,
        cases: type.cases.map((one) => (one.type ? { ...one, type: within(one.offset, one.type) } : one)),
      };
    }
    case "array": {
      const whole = JSON.stringify(type.element);
      const items = Array.from({ length: type.count }, (_, index) => within(index * type.element.size, type.element));
      if (items.every((item) => JSON.stringify(item) === whole)) return type;
      if (items.every((item) => item.kind === "absent")) return missing;
      if (type.cut) return absentType("some of its items are optimised out here; name the others by index");
      const members = items.map((item, index) => ({ name: `${index}`, offset: index * type.element.size, type: item }));
      return { kind: "struct", name: type.name, size: type.size, members, list: true };
    }
    default:
      return covers(location, type.size) ? type : missing;
  }
}

/** Parts that do not start and end at whole bytes are merged with their neighbours. */
function piecesOf(location: Location, size: number): Piece[] {
  const parts = partsOf(location, size * 8).filter((part) => "word" in part);
  if (parts.every(({ at, width }) => at % 8 === 0 && width % 8 === 0)) {
    return parts.map(({ at, width, word }) => ({ offset: at / 8, size: width / 8, value: word }));
  }
  const pieces: Piece[] = [];
  for (let offset = 0; offset < size; offset += 8) {
    const value = partsOf({ kind: "parts", parts }, 64, 0, offset * 8)
      .filter((part) => "word" in part)
      .reduce<Expr>(
        (all, { at, width, word }) => binary("or", binary("shl", extend(word, width, false), at), all),
        constant(0),
      );
    pieces.push({ offset, size: Math.min(8, size - offset), value });
  }
  return pieces;
}

/** Text whose pointer the compiler removed, though it kept the characters. */
function keptText(operand: Operand): Operand | undefined {
  const { type } = operand;
  const location = type.kind === "pointer" && pointsToText(type) ? pointeeAt(operand.location, 0) : undefined;
  if (type.kind !== "pointer" || location?.kind !== "parts") return undefined;
  for (let count = 1; ; count++) {
    const byte = bitsOf(location, (count - 1) * 8, 8);
    if (byte?.op !== "const") return undefined;
    if ((byte.value & 0xffn) !== 0n) continue;
    return { type: { kind: "array", name: type.name, size: count, element: type.target(), count }, location };
  }
}

/** A variable-length array is shown as a slice of itself. */
function asSlice({ type, location, length }: Operand, space: Space): Operand | undefined {
  if (type.kind !== "array" || !length || location.kind !== "memory") return undefined;
  const one = display({ ...type, count: 1, size: type.element.size }, space);
  const holder = { name: type.name, size: 16, pointer: 0, space };
  const shown: ValueType =
    one.kind === "array"
      ? { kind: "sequence", ...holder, extent: { kind: "count", offset: 8 }, element: one.element }
      : one.kind === "chars"
        ? { kind: "text", ...holder, extent: { kind: "terminated", most: 8 } }
        : one;
  const parts = [location.address, length].map((word, index) => ({ at: index * 64, width: 64, word }));
  return { type: { kind: "shown", name: type.name, size: 16, shown }, location: { kind: "parts", parts } };
}

export function placed(name: string, source: Operand, space: Space): Value {
  const shown = shownAs(source, space);
  const operand = keptText(shown) ?? asSlice(shown, space) ?? shown;
  const { location, atEntry } = operand;
  if (location.kind === "absent") return absentValue(name, location.reason);
  const whole = display(operand.type, space, operand.bits);
  const type = location.kind === "parts" ? available(whole, location) : whole;
  if (type.kind === "absent") return absentValue(name, type.reason);
  if (location.kind === "memory" && !atEntry) return { name, type, place: location };
  if (location.kind === "memory" && type.size > CARRIED_BYTES) {
    const pieces = [{ offset: 0, size: 8, value: atSite(operand, location.address) }];
    const copy: ValueType = {
      kind: "reference",
      name: type.name,
      size: 8,
      pointer: 0,
      target: type,
      space: location.space,
    };
    return { name, type: copy, place: { kind: "pieces", pieces }, snapshot: true };
  }
  const pieces = piecesOf(location, type.size).map((piece) => ({ ...piece, value: atSite(operand, piece.value) }));
  return { name, type, place: { kind: "pieces", pieces }, ...(atEntry && { snapshot: true }) };
}
