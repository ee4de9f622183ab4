/** Follows the pointers in a value that is already in a payload, and replaces each by a `Link` to a copy. */
import { alignUp } from "../../model/address.ts";
import { binary, type Expr, type Space, select } from "../../model/expression.ts";
import { Fault, Link } from "../../model/payload.ts";
import {
  type Extent,
  type IndirectType,
  ITEM_LIMIT,
  isIndirect,
  TEXT_LIMIT,
  VALUE_SIZE_LIMIT,
  type ValueType,
  type VariantType,
} from "../../model/types.ts";
import type { Code, Variable } from "../ir/code.ts";
import { add, and, at, below, eq, gtu, lts, or, shl, sub, type Word } from "../ir/words.ts";
import { switchCase } from "./cases.ts";
import { type Fail, readBytes } from "./fetch.ts";

/** A payload that is being written into the shared memory. */
export interface Growing {
  readonly code: Code;
  readonly start: Expr;
  /** Where it ends so far, a multiple of 8. */
  readonly end: Variable;
  readonly limit: number;
}

/** Bounds every offset and length in a payload. */
export const LINK_RANGE = 2 ** 16;

function itemsKept(type: IndirectType): number {
  if (type.kind !== "sequence") return type.kind === "text" ? TEXT_LIMIT : 1;
  return Math.max(1, Math.min(ITEM_LIMIT, Math.floor((4 * VALUE_SIZE_LIMIT) / Math.max(1, type.element.size))));
}

function itemOf(type: IndirectType): ValueType | undefined {
  if (type.kind === "text") return undefined;
  return type.kind === "sequence" ? type.element : type.target;
}

/** Room for one pointer's data, with text's NUL and the word of zeros that pads it. */
function roomFor(type: IndirectType): number {
  return alignUp(itemsKept(type) * (itemOf(type)?.size ?? 1)) + 16;
}

/** The most bytes that following a value's pointers can add. */
export function reach(type: ValueType): number {
  if (isIndirect(type)) {
    const item = itemOf(type);
    return roomFor(type) + (item ? itemsKept(type) * reach(item) : 0);
  }
  if (type.kind === "array") return type.count * reach(type.element);
  if (type.kind === "struct") return type.members.reduce((sum, member) => sum + reach(member.type), 0);
  return type.kind === "variant" ? Math.max(0, ...type.cases.map((one) => (one.type ? reach(one.type) : 0))) : 0;
}

/** The data behind a pointer. Text that ends with a NUL has no `length`, which is in bytes. */
export interface Span {
  readonly address: Expr;
  readonly space: Space;
  readonly length?: Expr;
  /** Where such text ends even without one. */
  readonly most?: Expr;
  readonly cut?: Expr;
}

/** `holder` gives the holder's word at an offset. With an `origin`, its pointer is already a link. */
export function spanOf(
  code: Code,
  type: IndirectType,
  holder: (offset: number) => Expr,
  origin: Expr | undefined,
  fail: Fail,
): Span {
  const pointer = code.let(holder(type.pointer));
  if (origin) {
    const part = (offset: number, range: number): Expr => below(binary("shr", pointer, 8 * offset), range);
    code.when(part(Link.fault, 256), () => fail(part(Link.fault, 256)));
    const length = sub(part(Link.length, LINK_RANGE), type.kind === "text" ? 1 : 0);
    return { address: add(origin, part(Link.offset, LINK_RANGE)), space: "own", length, cut: part(Link.cut, 256) };
  }
  const size = itemOf(type)?.size ?? 1;
  const span = { address: pointer, space: type.space };
  if (type.kind === "reference" || type.extent.kind === "terminated") {
    code.when(eq(pointer, 0), () => fail(Fault.isNull));
    if (type.kind === "reference") return { ...span, length: code.let(size) };
    const { most } = type.extent as Extent & { kind: "terminated" };
    return most === undefined ? span : { ...span, most: code.let(holder(most)) };
  }
  const bound = code.let(holder(type.extent.offset));
  if (type.extent.kind === "end") return { ...span, length: code.let(sub(bound, pointer)) };
  // Cut before multiplying, so that a huge count cannot wrap round to a small length.
  const count = code.mutable(bound);
  code.when(gtu(count, 2 ** 40), () => code.set(count, 2 ** 40));
  return { ...span, length: code.let(binary("mul", count, size)) };
}

/** Copies terminated text, and gives its length without the NUL. */
export function readText(code: Code, to: Expr, size: number, span: Span, fail: Fail): Expr {
  const read = code.call(span.space === "kernel" ? "readKernelText" : "readUserText", to, size, span.address);
  code.when(lts(read, 1), () => fail(Fault.unreadable));
  return span.most ? select(gtu(read, span.most), span.most, sub(read, 1)) : sub(read, 1);
}

function pointerInto(payload: Growing, offset: Word): Expr {
  const bounded = typeof offset === "object" && offset.op !== "const" ? below(offset, LINK_RANGE) : offset;
  return add(payload.start, bounded);
}

function followOne(payload: Growing, type: IndirectType, offset: Expr, origin: Expr | undefined): void {
  const { code, end } = payload;
  const item = itemOf(type);
  const most = itemsKept(type) * (item?.size ?? 1);
  const setLink = (link: Word): void => code.store(pointerInto(payload, offset), type.pointer, link);
  code.block((done) => {
    const fail: Fail = (fault) => {
      setLink(shl(fault, 8 * Link.fault));
      code.jump(done);
    };
    const span = spanOf(code, type, (word) => at(pointerInto(payload, offset), word), origin, fail);
    const from = code.let(end);
    const to = pointerInto(payload, from);
    if (!span.length) code.when(gtu(from, payload.limit - roomFor(type)), () => fail(Fault.noRoom));
    const length = code.mutable(span.length ?? readText(code, to, most + 2, span, fail));
    const cut = code.mutable(span.cut ?? 0);
    code.when(gtu(length, most), () => {
      code.set(length, most);
      code.set(cut, 1);
    });
    if (span.length) {
      code.when(gtu(add(from, length), payload.limit - 16), () => fail(Fault.noRoom));
      const unreadable: Fail = () => fail(Fault.unreadable);
      code.when(length, () => readBytes(code, to, below(length, LINK_RANGE), span.address, span.space, unreadable));
    }
    code.store(pointerInto(payload, add(from, length)), 0, 0);
    const stored = add(length, item ? 0 : 1);
    setLink(or(or(from, shl(stored, 8 * Link.length)), shl(cut, 8 * Link.cut)));
    code.set(end, and(add(add(from, stored), 7), -8));
    if (item && reach(item) > 0)
      followEach(payload, item, from, type.kind === "reference" ? item.size : length, origin);
  });
}

function followEach(payload: Growing, item: ValueType, from: Expr, length: Word, origin: Expr | undefined): void {
  if (length === item.size) follow(payload, item, from, origin);
  else payload.code.count(length, item.size, (index) => follow(payload, item, add(from, index), origin));
}

function followCase(payload: Growing, type: VariantType, offset: Expr, origin: Expr | undefined): void {
  const held = at(pointerInto(payload, offset), type.tag.offset, type.tag.size);
  switchCase(payload.code, type, held, (one) => one.type && follow(payload, one.type, add(offset, one.offset), origin));
}

/** `offset` is where the value's own bytes are in the payload. */
export function follow(payload: Growing, type: ValueType, offset: Expr, origin: Expr | undefined): void {
  if (reach(type) === 0) return;
  if (isIndirect(type)) followOne(payload, type, offset, origin);
  else if (type.kind === "variant") followCase(payload, type, offset, origin);
  else if (type.kind === "array") followEach(payload, type.element, offset, type.count * type.element.size, origin);
  else if (type.kind === "struct") {
    for (const member of type.members) follow(payload, member.type, add(offset, member.offset), origin);
  }
}
