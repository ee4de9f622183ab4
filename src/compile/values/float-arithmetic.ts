/** IEEE 754 arithmetic on the bits of doubles, with integer instructions, which are all that eBPF has. */
import { binary, type Expr, type FloatOperator, multiplyHigh, select } from "../../model/expression.ts";
import { DOUBLE, type FloatFormat, SINGLE } from "../../model/floats.ts";
import type { Code } from "../ir/code.ts";
import { add, and, eq, gts, gtu, lts, ltu, mul, ne, or, sar, shl, shr, sub, word, xor } from "../ir/words.ts";

export const INFINITY = 0x7ff0000000000000n;
const NOT_A_NUMBER = 0x7ff8000000000000n;
const SIGN = 1n << 63n;

/** The number `significand * 2 ** power`. */
interface Scaled {
  readonly significand: Expr;
  readonly power: Expr;
}

export const magnitudeOf = (bits: Expr): Expr => shr(shl(bits, 1), 1);

/** Negates `value` if `sign` is -1 rather than 0. */
export function negatedBy(code: Code, value: Expr, sign: Expr): Expr {
  const mask = code.let(sign);
  return code.let(sub(xor(value, mask), mask));
}

/** 1 if the word is not 0, without a branch. */
const anyBit = (value: Expr): Expr => shr(or(value, sub(0, value)), 63);

/** Whatever is shifted out leaves the lowest bit set, so that it still counts in rounding. */
function shiftSticky(code: Code, value: Expr, distance: Expr): Expr {
  const count = code.let(select(gtu(distance, 63), word(63), distance));
  const kept = code.let(shr(value, and(count, 63)));
  return code.let(or(kept, anyBit(code.let(xor(value, shl(kept, and(count, 63)))))));
}

/** With the significand's top bit set, unless it is 0. */
function normalised(code: Code, scaled: Scaled): Scaled {
  const [significand, power] = [code.mutable(scaled.significand), code.mutable(scaled.power)];
  for (const step of [32, 16, 8, 4, 2, 1]) {
    const count = code.let(and(sub(anyBit(code.let(shr(significand, 64 - step))), 1), step));
    code.set(significand, shl(significand, count));
    code.set(power, sub(power, count));
  }
  return { significand, power };
}

/** The bits of the nearest float, without a sign. */
function rounded(code: Code, scaled: Scaled, { exponentBits, fractionBits }: FloatFormat = DOUBLE): Expr {
  const { significand, power } = normalised(code, scaled);
  const top = 2 ** exponentBits - 1;
  const exponent = code.mutable(add(power, 63 + (top >> 1)));
  const bits = code.mutable(significand);
  code.when(lts(exponent, 1), () => {
    code.set(bits, shiftSticky(code, bits, code.let(sub(1, exponent))));
    code.set(exponent, 1);
  });
  const kept = code.let(shr(bits, 63 - fractionBits));
  const up = gtu(or(shl(bits, fractionBits + 1), and(kept, 1)), SIGN);
  // The leading bit, and a carry out of the fraction, add to the exponent.
  const finite = code.let(add(add(shl(sub(exponent, 1), fractionBits), kept), up));
  const infinity = word(BigInt(top) << BigInt(fractionBits));
  return code.let(select(significand, select(lts(exponent, top), finite, infinity), word(0)));
}

function unpacked(code: Code, bits: Expr): Scaled {
  const exponent = code.let(and(shr(bits, 52), 0x7ff));
  const fraction = code.let(shr(shl(bits, 12), 12));
  const significand = code.let(select(exponent, or(fraction, 2 ** 52), shl(fraction, 1)));
  return { significand, power: code.let(sub(exponent, 1075)) };
}

/** The nearest double to a float of another format. `fraction` starts at its word's top bit. */
export function doubleOf(code: Code, sign: Expr, exponent: Expr, fraction: Expr, format: FloatFormat): Expr {
  const top = 2 ** format.exponentBits - 1;
  const significand = select(exponent, or(shiftSticky(code, fraction, word(1)), SIGN), fraction);
  const finite = rounded(code, { significand, power: sub(exponent, (top >> 1) + 63) });
  return code.let(or(select(eq(exponent, top), or(anyBit(fraction), INFINITY), finite), shl(sign, 63)));
}

/** For a format that fits in one word. */
export function widened(code: Code, bits: Expr, format: FloatFormat): Expr {
  const { exponentBits, fractionBits } = format;
  const exponent = code.let(and(shr(bits, fractionBits), 2 ** exponentBits - 1));
  const fraction = code.let(shl(bits, 64 - fractionBits));
  return doubleOf(code, shr(bits, exponentBits + fractionBits), exponent, fraction, format);
}

export function fromInteger(code: Code, value: Expr, signed: boolean): Expr {
  const sign = code.let(signed ? sar(value, 63) : 0);
  return code.let(or(rounded(code, { significand: negatedBy(code, value, sign), power: word(0) }), shl(sign, 63)));
}

function sum(code: Code, a: Expr, b: Expr): Expr {
  const large = code.let(select(ltu(magnitudeOf(a), magnitudeOf(b)), b, a));
  const small = code.let(xor(xor(a, b), large));
  const [x, y] = [unpacked(code, large), unpacked(code, small)];
  const aligned = shiftSticky(code, code.let(shl(y.significand, 10)), code.let(sub(x.power, y.power)));
  const significand = code.let(add(shl(x.significand, 10), negatedBy(code, aligned, sar(xor(a, b), 63))));
  const sign = and(select(significand, large, and(a, b)), SIGN);
  const finite = code.let(or(rounded(code, { significand, power: sub(x.power, 10) }), sign));
  const endless = select(eq(xor(a, b), SIGN), word(NOT_A_NUMBER), large);
  return select(ltu(magnitudeOf(large), INFINITY), finite, endless);
}

function scaledProduct(code: Code, x: Scaled, y: Scaled): Scaled {
  const high = code.let(multiplyHigh(x.significand, y.significand));
  const significand = or(high, anyBit(code.let(mul(x.significand, y.significand))));
  return { significand, power: add(add(x.power, y.power), 64) };
}

/** Long division of 53 bits, ten bits at a time. */
function scaledQuotient(code: Code, x: Scaled, y: Scaled): Scaled {
  const divisor = code.let(or(shr(y.significand, 11), 2 ** 52));
  const [rest, quotient] = [code.mutable(shr(x.significand, 11)), code.mutable(0)];
  for (let step = 0; step < 6; step++) {
    code.set(quotient, add(shl(quotient, 10), binary("divu", shl(rest, 10), divisor)));
    code.set(rest, binary("modu", shl(rest, 10), divisor));
  }
  return { significand: or(quotient, anyBit(rest)), power: sub(sub(x.power, y.power), 60) };
}

function product(code: Code, a: Expr, b: Expr, divides: boolean): Expr {
  const [x, y] = [a, b].map((side) => normalised(code, unpacked(code, side))) as [Scaled, Scaled];
  const result = code.mutable(rounded(code, (divides ? scaledQuotient : scaledProduct)(code, x, y)));
  const [left, right] = [code.let(magnitudeOf(a)), code.let(magnitudeOf(b))];
  const endless = code.let(or(eq(left, INFINITY), eq(right, divides ? 0 : INFINITY)));
  const nothing = code.let(or(eq(left, 0), eq(right, divides ? INFINITY : 0)));
  code.when(nothing, () => code.set(result, 0));
  code.when(endless, () => code.set(result, select(nothing, word(NOT_A_NUMBER), word(INFINITY))));
  code.when(or(gtu(left, INFINITY), gtu(right, INFINITY)), () => code.set(result, NOT_A_NUMBER));
  return or(result, and(xor(a, b), SIGN));
}

function truncated(code: Code, bits: Expr): Expr {
  const { significand, power } = unpacked(code, bits);
  const right = select(gts(power, -64), shr(significand, and(sub(0, power), 63)), word(0));
  return negatedBy(code, select(lts(power, 0), right, shl(significand, and(power, 63))), sar(bits, 63));
}

function narrowed(code: Code, bits: Expr): Expr {
  const magnitude = rounded(code, unpacked(code, bits), SINGLE);
  return or(or(magnitude, shl(gtu(magnitudeOf(bits), INFINITY), 22)), shl(shr(bits, 63), 31));
}

function ordering(code: Code, operator: "feq" | "flt", a: Expr, b: Expr): Expr {
  const [x, y] = [a, b].map((side) => negatedBy(code, magnitudeOf(side), sar(side, 63))) as [Expr, Expr];
  const unordered = code.let(or(gtu(magnitudeOf(a), INFINITY), gtu(magnitudeOf(b), INFINITY)));
  return select(ne(unordered, 0), word(0), (operator === "feq" ? eq : lts)(x, y));
}

export function floatOperation(code: Code, operator: FloatOperator, left: Expr, right: Expr): Expr {
  const [a, b] = [code.let(left), code.let(right)];
  switch (operator) {
    case "fadd":
      return sum(code, a, b);
    case "fmul":
    case "fdiv":
      return product(code, a, b, operator === "fdiv");
    case "feq":
    case "flt":
      return ordering(code, operator, a, b);
    case "fwiden":
      return widened(code, a, SINGLE);
    case "fnarrow":
      return narrowed(code, a);
    case "ftruncate":
      return truncated(code, a);
    case "fsigned":
    case "funsigned":
      return fromInteger(code, a, operator === "fsigned");
  }
}
