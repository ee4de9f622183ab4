/** Lays values out as the fields of a payload, and writes them. */
import { alignUp } from "../../model/address.ts";
import { SondeError } from "../../model/errors.ts";
import type { Expr } from "../../model/expression.ts";
import { type Field, PAYLOAD_HEADER, PAYLOAD_LIMIT } from "../../model/payload.ts";
import { add, powerOfTwoFrom, type Word, word } from "../ir/words.ts";
import { canFail, type Surroundings } from "./fetch.ts";
import { type Bound, copyValue, exprsOf } from "./place.ts";
import { follow, reach } from "./pointers.ts";

export interface PayloadShape {
  readonly values: readonly Bound[];
  readonly fields: readonly Field[];
  /** The bytes that each field has to itself. */
  readonly rooms: readonly number[];
  /** Where the fixed part ends, and the most that the whole can be. Both are multiples of 8. */
  readonly size: number;
  readonly limit: number;
}

export interface ShapeOptions {
  /** How many words to leave before the fields. */
  readonly words: number;
  /** Gives each field whole words, so that they can be compared as words. */
  readonly wide?: boolean;
  readonly limit?: number;
}

export function wordOffset(index: number): number {
  return PAYLOAD_HEADER + 8 * index;
}

export function shapeOf(
  around: Pick<Surroundings, "traits" | "entrySeen">,
  values: readonly Bound[],
  options: ShapeOptions,
): PayloadShape {
  const rooms = values.map(({ type: { size } }) =>
    options.wide || size > 8 || size === 0 ? alignUp(size) : powerOfTwoFrom(size),
  );
  let end = wordOffset(options.words);
  const offsets = rooms.map((room) => {
    end = alignUp(end, Math.min(8, room || 1)) + room;
    return end - room;
  });
  const fields = values.map(({ name, type, place, fault }, index): Field => {
    const fallible =
      fault !== undefined ||
      (place.kind === "memory" && place.space !== "own") ||
      exprsOf(place).some((expr) => canFail(expr, around));
    return { name, type, offset: offsets[index]!, ...(fallible && type.kind !== "absent" && { fault: end++ }) };
  });
  const size = alignUp(end);
  if (size > PAYLOAD_LIMIT / 2) {
    throw new SondeError(
      `the values of one hit take ${size} bytes, and the limit is ${PAYLOAD_LIMIT / 2}`,
      "Name the members that you need instead of whole structures.",
    );
  }
  const most = values.reduce((sum, value) => sum + reach(value.type), size);
  return { values, fields, rooms, size, limit: Math.min(most, Math.max(size, options.limit ?? PAYLOAD_LIMIT)) };
}

/** Writes the fields over zeros, and gives the size. If that can vary, `start` must be in the shared memory. */
export function writeFields(around: Surroundings, shape: PayloadShape, start: Expr): Word {
  const { code } = around;
  const growing =
    shape.limit > shape.size ? { code, start, end: code.mutable(shape.size), limit: shape.limit } : undefined;
  shape.fields.forEach(({ type, offset, fault }, index) => {
    if (type.kind === "absent") return;
    const value = shape.values[index]!;
    code.block((done) => {
      copyValue(around, value, add(start, offset), shape.rooms[index]!, (reason) => {
        if (fault !== undefined) code.store(start, fault, reason, 1);
        code.jump(done);
      });
      if (growing) follow(growing, type, word(offset), value.origin);
    });
  });
  return growing?.end ?? shape.size;
}

/** The same over bytes of any content. It leaves the header alone, which therefore needs no room. */
export function rewriteFields(around: Surroundings, shape: PayloadShape, start: Expr): Word {
  around.code.clear(add(start, PAYLOAD_HEADER), shape.size - PAYLOAD_HEADER);
  return writeFields(around, shape, start);
}
