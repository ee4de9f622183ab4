/** Compares text at the probe. */
import { alignUp } from "../../model/address.ts";
import type { Expr } from "../../model/expression.ts";
import { Fault } from "../../model/payload.ts";
import { TEXT_LIMIT, type ValueType } from "../../model/types.ts";
import type { Label } from "../ir/statements.ts";
import { add, and, at, below, eq, gtu, ltu, ne, shr, sub, word, xor } from "../ir/words.ts";
import type { Layout } from "../memory/layout.ts";
import { withScratch } from "../memory/scratch.ts";
import type { Digest } from "./digest.ts";
import { evaluate, type Fail, readBytes, type Surroundings } from "./fetch.ts";
import { type Bound, bytesOf, copyValue, lowBytes, refuseAbsent } from "./place.ts";
import { LINK_RANGE, readText, type Span, spanOf } from "./pointers.ts";

/** Text is read onto the stack this much at a time. */
const CHUNK = 48;

const TERMINATED: ValueType = { kind: "text", size: 8, pointer: 0, extent: { kind: "terminated" }, space: "user" };

const ONES = 0x0101010101010101n;

/** Fails with `Fault.isNull` for a null `char *`. */
export function textSpan(around: Surroundings, value: Bound, fail: Fail): Span {
  const { type } = value;
  if (type.kind !== "text") throw new Error(`${value.name} is no pointer to text`);
  return spanOf(around.code, type, (offset) => bytesOf(around, value, offset, 8, fail), value.origin, fail);
}

type Chunks = (from: number, size: number) => (offset: number, size: number) => Expr;

function chunksOfSpan({ code }: Surroundings, span: Span, terminated: boolean, fail: Fail): Chunks {
  return (from, size) => {
    const address = add(span.address, from);
    if (span.space === "own") return (offset, bytes) => lowBytes(at(address, offset), bytes);
    const buffer = code.buffer(size + 1);
    if (terminated) readText(code, buffer, size + 1, { ...span, address }, fail);
    else readBytes(code, buffer, size, address, span.space, fail);
    return (offset, bytes) => lowBytes(at(buffer, offset), bytes);
  };
}

function chunksInPlace(around: Surroundings, value: Bound, fail: Fail): Chunks {
  const { place } = value;
  if (place.kind === "pieces") return (from) => (offset, size) => bytesOf(around, value, from + offset, size, fail);
  refuseAbsent(around.code, value, fail);
  return chunksOfSpan(around, { address: evaluate(around, place.address, fail), space: place.space }, false, fail);
}

export interface Match {
  readonly text: string;
  /** The value may go on after it. */
  readonly prefix?: boolean;
  readonly differs: Label;
}

/** Goes on only if the value is that text. A null pointer differs from all text. */
export function matchText(around: Surroundings, value: Bound, { text, prefix, differs }: Match, fail: Fail): void {
  const { code } = around;
  const literal = Buffer.from(text);
  const notNull: Fail = (fault) => {
    code.jumpIf(eq(fault, Fault.isNull), differs);
    fail(fault);
  };
  const span = value.type.kind === "text" ? textSpan(around, value, notNull) : undefined;
  const room = span ? Infinity : value.type.size;
  if (span?.length) code.jumpIf((prefix ? ltu : ne)(span.length, literal.length), differs);
  else if (literal.includes(0) || literal.length > room) code.jump(differs);
  if (span?.cut && !prefix) code.when(span.cut, () => fail(Fault.noRoom));
  if (span?.most) {
    code.jumpIf(ltu(span.most, literal.length), differs);
    if (!prefix) {
      const match = (part: Partial<Match>) => () =>
        matchText(around, { ...value, type: TERMINATED }, { text, differs, ...part }, fail);
      code.when(eq(span.most, literal.length), match({ prefix: true }), match({}));
      return;
    }
  }
  const length = Math.min(room, literal.length + (prefix || span?.length ? 0 : 1));
  const padded = Buffer.concat([literal, Buffer.alloc(16)]);
  const chunks = span ? chunksOfSpan(around, span, !span.length, fail) : chunksInPlace(around, value, fail);
  for (let from = 0; from < length; from += CHUNK) {
    const size = Math.min(CHUNK, length - from);
    const bytesAt = chunks(from, size);
    for (let offset = 0; offset < size; offset += 8) {
      code.jumpIf(ne(bytesAt(offset, Math.min(8, size - offset)), padded.readBigInt64LE(from + offset)), differs);
    }
  }
}

/** Adds text to a digest, the same however it is stored. Text that is absent or past the limit goes to `unknown`. */
export function digestText(around: Surroundings, layout: Layout, value: Bound, digest: Digest, unknown: Label): void {
  const { code } = around;
  const most = value.type.kind === "text" ? TEXT_LIMIT : value.type.size;
  withScratch(code, layout, alignUp(most) + 16, unknown, (room, failed) => {
    const fail: Fail = () => code.jump(failed);
    const span = value.type.kind === "text" ? textSpan(around, value, fail) : undefined;
    const length = code.let(span ? (span.length ?? readText(code, room, most + 2, span, fail)) : word(most));
    code.jumpIf(gtu(length, most), failed);
    if (span?.cut) code.jumpIf(span.cut, failed);
    if (!span) copyValue(around, value, room, alignUp(most), fail);
    else if (span.length)
      code.when(length, () => readBytes(code, room, below(length, LINK_RANGE), span.address, span.space, fail));
    code.store(add(room, below(length, LINK_RANGE)), 0, 0);
    code.count(length, 8, (offset, leave) => {
      const next = code.let(at(add(room, below(offset, LINK_RANGE))));
      if (!span) {
        // The lowest bit of `zeros` is the top bit of the first NUL.
        const zeros = code.let(and(and(sub(next, ONES), xor(next, -1)), ONES << 7n));
        code.when(zeros, () => {
          const last = code.let(and(next, sub(shr(and(zeros, sub(0, zeros)), 7), 1)));
          code.when(last, () => digest.add(last));
          code.jump(leave);
        });
      }
      digest.add(next);
    });
    // Keeps ("a", "b") apart from ("a" with padding and "b", ""): no UTF-8 has these bytes.
    digest.add(-1);
  });
}
