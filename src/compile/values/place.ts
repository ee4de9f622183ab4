/** Reads the bytes of a value from where the plan says that they are. */
import { type Expr, extend } from "../../model/expression.ts";
import { Fault } from "../../model/payload.ts";
import type { Place, Value } from "../../model/plan.ts";
import type { ValueType } from "../../model/types.ts";
import type { Code } from "../ir/code.ts";
import { add, and, or, shl, shr, word } from "../ir/words.ts";
import { evaluate, type Fail, readBytes, readWord, type Surroundings } from "./fetch.ts";

/** A value at a hook. */
export interface Bound extends Pick<Value, "name" | "type" | "place"> {
  /** For a snapshot: the payload that it was saved in, from whose start its links count. */
  readonly origin?: Expr;
  /** For a snapshot: its `Fault`. */
  readonly fault?: Expr;
}

export function exprsOf(place: Place): Expr[] {
  return place.kind === "memory" ? [place.address] : place.pieces.map((piece) => piece.value);
}

export function lowBytes(value: Expr, size: number): Expr {
  if (size >= 8 || (value.op === "load" && value.size <= size)) return value;
  return size < 4 ? and(value, 2 ** (8 * size) - 1) : extend(value, 8 * size, false);
}

export function refuseAbsent(code: Code, { type, fault }: Bound, fail: Fail): void {
  if (type.kind === "absent") fail(Fault.unavailable);
  if (fault) code.when(fault, () => fail(fault));
}

/** Up to 8 of a value's bytes, zero-extended. */
export function bytesOf(around: Surroundings, value: Bound, offset: number, size: number, fail: Fail): Expr {
  const { place } = value;
  refuseAbsent(around.code, value, fail);
  if (place.kind === "memory") {
    return readWord(around.code, add(evaluate(around, place.address, fail), offset), size, place.space, fail);
  }
  const parts = place.pieces
    .filter((piece) => piece.offset < offset + size && offset < piece.offset + piece.size)
    .map((piece) => {
      const skipped = Math.max(0, offset - piece.offset);
      const taken = Math.min(piece.size, offset + size - piece.offset) - skipped;
      const bytes = lowBytes(shr(evaluate(around, piece.value, fail), 8 * skipped), taken);
      return shl(bytes, 8 * Math.max(0, piece.offset - offset));
    });
  return parts.length === 0 ? word(0) : parts.reduce(or);
}

export function isSigned(type: ValueType): boolean {
  const integer = type.kind === "bits" ? type.of : type;
  return (integer.kind === "int" || integer.kind === "enum") && integer.signed;
}

export function isInteger(type: ValueType): boolean {
  return type.size <= 8 && ["int", "bool", "enum", "pointer", "bits"].includes(type.kind);
}

/** The value of a type that `isInteger`, extended to 64 bits. */
export function integerOf(around: Surroundings, value: Bound, fail: Fail): Expr {
  const { type } = value;
  const bytes = bytesOf(around, value, 0, type.size, fail);
  if (type.kind === "bits") return extend(shr(bytes, type.shift), type.width, isSigned(type));
  return isSigned(type) ? extend(bytes, type.size * 8, true) : bytes;
}

/** Copies a value's own bytes. `to` is aligned, and has room for `room` of them, which it may overwrite. */
export function copyValue(around: Surroundings, value: Bound, to: Expr, room: number, fail: Fail): void {
  const { code } = around;
  const { place, type } = value;
  if (place.kind === "memory" && type.size > 8) {
    refuseAbsent(code, value, fail);
    readBytes(code, to, type.size, evaluate(around, place.address, fail), place.space, fail);
    return;
  }
  for (let offset = 0; offset < type.size; offset += 8) {
    const bytes = bytesOf(around, value, offset, Math.min(8, type.size - offset), fail);
    code.store(to, offset, bytes, room === 1 || room === 2 || room === 4 ? room : 8);
  }
}
