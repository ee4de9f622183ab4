/** Strings at the probe: the program's, the script's own, and copies that outlive their source. */

import type { Label } from "../../compile/ir/statements.ts";
import { add, and, at, below, eq, gtu, ltu, or, shl, shr, sub, word } from "../../compile/ir/words.ts";
import type { Digest } from "../../compile/values/digest.ts";
import { type Fail, readBytes } from "../../compile/values/fetch.ts";
import { type Bound, copyValue } from "../../compile/values/place.ts";
import { LINK_RANGE, readText } from "../../compile/values/pointers.ts";
import { digestText, matchText, textSpan } from "../../compile/values/text.ts";
import { alignUp } from "../../model/address.ts";
import type { Expr } from "../../model/expression.ts";
import { Link } from "../../model/payload.ts";
import { isText, TEXT_LIMIT } from "../../model/types.ts";
import type { Run } from "../translate/run.ts";
import { labelOf, type Plain, refuse, UNSIGNED, type Word } from "./value.ts";
import { attempted, boundOf, wordOf } from "./words.ts";

export const TESTS = ["startsWith", "endsWith", "includes"] as const;
export type Test = (typeof TESTS)[number] | "equals";

const TOO_LONG = "a string is too long to be compared";

export function isString(value: Plain): boolean {
  if (value.kind === "word") return value.sort === "choice" || value.sort === "text";
  if (value.kind === "constant") return typeof value.value === "string";
  return value.kind === "label" || (value.kind === "data" && isText(value.bound.type));
}

/** Nothing for a string that is known beforehand. */
function textBound(run: Run, value: Plain): Bound | undefined {
  if (value.kind === "data") return value.bound;
  return value.kind === "word" && value.sort === "text" ? boundOf(run, "", value) : undefined;
}

export const roomForText = (most: number): number => alignUp(most) + 16;
const linkPart = (link: Expr, offset: number): Expr =>
  below(shr(link, 8 * offset), offset < Link.fault ? LINK_RANGE : 256);

/** Gives the length and whether there is more, having copied at least that much. */
function copyBytes(run: Run, value: Plain, to: Expr, most: number, fail: Fail): { length: Expr; cut?: Expr } {
  const { code, hit } = run;
  const bound = textBound(run, value);
  if (!bound) {
    const { word: number, state, choices = [] } = wordOf(run, value)!;
    const length = code.mutable(0);
    if (state) code.when(state, () => fail(state));
    for (const text of choices) {
      const bytes = Buffer.from(text).subarray(0, most + 1);
      const padded = Buffer.concat([bytes, Buffer.alloc(8)]);
      code.when(eq(number, run.setting.strings.numberOf(text)), () => {
        for (let offset = 0; offset < bytes.length; offset += 8) code.store(to, offset, padded.readBigInt64LE(offset));
        code.set(length, bytes.length);
      });
    }
    return { length };
  }
  if (bound.type.kind === "chars") {
    const size = Math.min(bound.type.size, most + 1);
    copyValue(hit, { ...bound, type: { ...bound.type, size } }, to, alignUp(size), fail);
    const length = code.mutable(0);
    code.count(size, 1, (index, leave) => {
      code.jumpIf(eq(at(add(to, below(index, LINK_RANGE)), 0, 1), 0), leave);
      code.set(length, add(index, 1));
    });
    return { length, ...(bound.type.cut && { cut: eq(length, size) }) };
  }
  const span = textSpan(hit, bound, fail);
  if (!span.length) return { length: readText(code, to, most + 2, span, fail) };
  const size = code.mutable(span.length);
  code.when(gtu(size, most), () => code.set(size, most));
  code.when(size, () => readBytes(code, to, below(size, LINK_RANGE), span.address, span.space, fail));
  return { length: span.length, ...(span.cut && { cut: span.cut }) };
}

/** Copies up to `most` bytes to `offset` from `origin`, and gives the link to them. */
export function copyText(run: Run, value: Plain, origin: Expr, offset: number, most: number): Word {
  const { code } = run;
  const { words, state } = attempted(run, 1, (fail) => {
    const copied = copyBytes(run, value, add(origin, offset), most, fail);
    const [length, cut] = [code.mutable(copied.length), code.mutable(copied.cut ?? 0)];
    code.when(gtu(length, most), () => {
      code.set(length, most);
      code.set(cut, 1);
    });
    code.store(add(origin, below(length, LINK_RANGE)), offset, 0);
    return [or(or(shl(add(length, 1), 8 * Link.length), shl(cut, 8 * Link.cut)), offset)];
  });
  return { kind: "word", sort: "text", word: words[0]!, state, ...UNSIGNED };
}

/** A copy in the handler's room. */
export function keepText(run: Run, value: Plain): Word {
  if (value.kind === "word" && value.sort === "text") return value;
  const most = longestChoice(run, value);
  return copyText(run, value, run.room, run.takeRoom(roomForText(most)), most);
}

function search(run: Run, value: Plain, test: Test, text: string, differs: Label, fail: Fail): void {
  const { code } = run;
  const { word: link, state } = keepText(run, value);
  const size = Buffer.byteLength(text);
  if (state) code.when(state, () => fail(state));
  const matchAt = (start: Expr, other: Label): void => {
    const address = code.let(add(run.room, below(add(linkPart(link, Link.offset), start), LINK_RANGE)));
    const part: Bound = { name: "", type: { kind: "chars", size }, place: { kind: "memory", address, space: "own" } };
    matchText(run.hit, part, { text, prefix: true, differs: other }, fail);
  };
  // The stored length counts the NUL, so this is how many places the text could start at.
  const starts = code.let(sub(linkPart(link, Link.length), size));
  code.block((found) => {
    code.block((missing) => {
      if (test === "endsWith") code.jumpIf(linkPart(link, Link.cut), missing);
      code.jumpIf(ltu(linkPart(link, Link.length), size + 1), missing);
      const tryAt = (start: Expr): void =>
        code.block((other) => {
          matchAt(start, other);
          code.jump(found);
        });
      if (test === "endsWith") tryAt(sub(starts, 1));
      else code.count(starts, 1, tryAt);
    });
    run.stopIf(linkPart(link, Link.cut), TOO_LONG);
    code.jump(differs);
  });
}

/** Whether a string passes a test against a constant: 0 if it has a state, which is then given too. */
export function testText(run: Run, value: Plain, test: Test, text: string): { passes: Expr; state?: Expr | undefined } {
  const { code } = run;
  const holds = (one: string): boolean => (test === "equals" ? one === text : one[test](text));
  if (value.kind === "label") {
    return { passes: word(run.fact(`${value.of} ${test} ${text}`, (site) => Number(holds(labelOf(site, value))))) };
  }
  if (text.includes("\0") || Buffer.from(text).toString() !== text || Buffer.byteLength(text) > TEXT_LIMIT) {
    refuse(`a string to compare with must be whole characters, without NUL, in at most ${TEXT_LIMIT} bytes`);
  }
  const bound = textBound(run, value);
  if (!bound) {
    const { word: number, state, choices = [] } = wordOf(run, value)!;
    const matches = [...choices].filter(holds).map((one) => eq(number, run.setting.strings.numberOf(one)));
    const passes = matches.reduce((any, next) => code.let(or(any, next)), word(0));
    return { passes: state ? code.let(and(passes, eq(state, 0))) : passes, state };
  }
  const { words, state } = attempted(run, 1, (fail) => {
    const passes = code.mutable(0);
    // To `matchText` a null pointer is merely different.
    if (bound.type.kind === "text") textSpan(run.hit, bound, fail);
    code.block((differs) => {
      if (test === "endsWith" || test === "includes") search(run, value, test, text, differs, fail);
      else matchText(run.hit, bound, { text, prefix: test === "startsWith", differs }, fail);
      code.set(passes, 1);
    });
    return [passes];
  });
  return { passes: words[0]!, state };
}

/** Adds a string to a digest, unless it has a state, which it gives. */
export function digestString(run: Run, value: Plain, digest: Digest): Expr | undefined {
  const { code, hit } = run;
  const kept = textBound(run, value) ? value : keepText(run, value);
  const { state } = testText(run, kept, "equals", "");
  code.block((done) => {
    if (state) code.jumpIf(state, done);
    code.attempt(
      (unknown) => digestText(hit, hit.layout, textBound(run, kept)!, digest, unknown),
      () => run.stop(TOO_LONG),
    );
  });
  return state;
}

function longestChoice(run: Run, value: Plain): number {
  const choices = textBound(run, value) ? undefined : wordOf(run, value)?.choices;
  return choices ? Math.min(TEXT_LIMIT, Math.max(0, ...[...choices].map((one) => Buffer.byteLength(one)))) : TEXT_LIMIT;
}
