/** Exact arithmetic on integers of 64 bits, signed or not. A result that neither kind of word holds goes to `overflow`. */
import type { Code } from "../../compile/ir/code.ts";
import { add, and, eq, geu, gtu, ltu, mul, ne, or, sar, shr, sub, word, xor } from "../../compile/ir/words.ts";
import { binary, type Expr, select } from "../../model/expression.ts";
import { type Integer, SIGNED, UNSIGNED } from "./value.ts";

export interface Arithmetic {
  readonly code: Code;
  /** Leaves the handler if `test` is not 0. */
  overflowIf(test: Expr): void;
}

export type Bounds = Pick<Integer, "low" | "high">;
export type Rounding = "trunc" | "floor" | "ceil" | "round";

export function boundsOf(...values: readonly bigint[]): Bounds {
  return { low: values.reduce((a, b) => (b < a ? b : a)), high: values.reduce((a, b) => (b > a ? b : a)) };
}

export function within({ low, high }: Bounds, range: Bounds): boolean {
  return low >= range.low && high <= range.high;
}

export function exactly(value: bigint): Integer {
  return { word: word(value), low: value, high: value };
}

/** What comes above the word in two's complement: 0 or -1. */
export function top(value: Integer): Expr {
  return value.low < 0n ? sar(value.word, 63) : word(0);
}

const negatedIf = (value: Expr, sign: Expr): Expr => sub(xor(value, sign), sign);
const largest = ({ low, high }: Bounds): bigint => boundsOf(-low, high).high;

/** The part of some bounds that one word holds. Where a value can be negative, that is a signed word. */
export function held({ low, high }: Bounds): Bounds {
  const range = low < 0n ? SIGNED : UNSIGNED;
  const clamp = (value: bigint): bigint => (value < range.low ? range.low : value > range.high ? range.high : value);
  return { low: clamp(low), high: clamp(high) };
}

function fitted(maths: Arithmetic, value: Expr, bounds: Bounds, above: (result: Expr) => Expr): Integer {
  const result = { word: maths.code.let(value), ...held(bounds) };
  if (!within(bounds, result)) maths.overflowIf(ne(above(result.word), top(result)));
  return result;
}

/** The same value, in the kind of word that `range` says. */
export function narrowed(maths: Arithmetic, value: Integer, range: Bounds): Expr {
  if (value.low < 0n ? range.low >= 0n : value.high > SIGNED.high && range.high <= SIGNED.high)
    maths.overflowIf(shr(value.word, 63));
  return value.word;
}

export function sum(maths: Arithmetic, a: Integer, b: Integer): Integer {
  const bounds = { low: a.low + b.low, high: a.high + b.high };
  return fitted(maths, add(a.word, b.word), bounds, (result) => add(add(top(a), top(b)), ltu(result, a.word)));
}

export function difference(maths: Arithmetic, a: Integer, b: Integer): Integer {
  const bounds = { low: a.low - b.high, high: a.high - b.low };
  return fitted(maths, sub(a.word, b.word), bounds, () => sub(sub(top(a), top(b)), ltu(a.word, b.word)));
}

export function magnitude({ code }: Arithmetic, value: Integer): Integer {
  return { word: code.let(negatedIf(value.word, top(value))), low: 0n, high: largest(value) };
}

function withSign(maths: Arithmetic, size: Expr, sign: Expr, bounds: Bounds): Integer {
  return fitted(maths, negatedIf(size, sign), bounds, () => select(size, sign, word(0)));
}

export function product(maths: Arithmetic, a: Integer, b: Integer): Integer {
  const { code } = maths;
  const bounds = boundsOf(a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high);
  if (within(bounds, held(bounds))) return { word: code.let(mul(a.word, b.word)), ...bounds };
  const [x, y] = [magnitude(maths, a).word, magnitude(maths, b).word];
  const size = code.let(mul(x, y));
  code.when(shr(or(x, y), 32), () => code.when(y, () => maths.overflowIf(ne(binary("divu", size, y), x))));
  return withSign(maths, size, code.let(xor(top(a), top(b))), bounds);
}

/** `b` is not 0, here and in `remainder`. */
export function quotient(maths: Arithmetic, a: Integer, b: Integer, rounding: Rounding): Integer {
  const { code } = maths;
  const [x, y] = [magnitude(maths, a).word, magnitude(maths, b).word];
  const sign = code.let(xor(top(a), top(b)));
  const rest = code.let(binary("modu", x, y));
  const away = {
    trunc: word(0),
    floor: and(ne(rest, 0), sign),
    ceil: and(ne(rest, 0), eq(sign, 0)),
    round: select(sign, gtu(rest, sub(y, rest)), geu(rest, sub(y, rest))),
  }[rounding];
  const most = b.low > 0n ? (largest(a) + b.low - 1n) / b.low : largest(a);
  const bounds = { low: a.low < 0n || b.low < 0n ? -most : 0n, high: most };
  return withSign(maths, code.let(add(binary("divu", x, y), away)), sign, bounds);
}

export function remainder(maths: Arithmetic, a: Integer, b: Integer): Integer {
  const size = binary("modu", magnitude(maths, a).word, magnitude(maths, b).word);
  const most = boundsOf(0n, largest(b) - 1n).high;
  const bounds = {
    low: a.low < 0n ? boundsOf(a.low, -most).high : 0n,
    high: boundsOf(boundsOf(a.high, most).low, 0n).high,
  };
  return { word: maths.code.let(negatedIf(size, top(a))), ...bounds };
}

/** On all the bits, as for a bigint. */
export function bitwise(maths: Arithmetic, operator: "and" | "or" | "xor", a: Integer, b: Integer): Integer {
  const masks = [a, b].filter(({ low }) => low >= 0n).map(({ high }) => high);
  const ones = 2n ** BigInt(boundsOf(largest(a), largest(b)).high.toString(2).length) - 1n;
  const bounds =
    operator === "and" && masks.length > 0
      ? { low: 0n, high: boundsOf(...masks).low }
      : masks.length === 2
        ? { low: 0n, high: ones }
        : { low: -ones - 1n, high: ones };
  return fitted(maths, binary(operator, a.word, b.word), bounds, () => binary(operator, top(a), top(b)));
}

/** `count` is from 0 to 63. */
export function shiftedRight({ code }: Arithmetic, a: Integer, count: Integer): Integer {
  const bounds = boundsOf(...[a.low, a.high].flatMap((value) => [value >> count.low, value >> count.high]));
  return { word: code.let((a.low < 0n ? sar : shr)(a.word, and(count.word, 63))), ...bounds };
}
