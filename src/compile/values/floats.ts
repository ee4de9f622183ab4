/** Compares floats with integer instructions, which are all that eBPF has. */
import type { Expr } from "../../model/expression.ts";
import { bitsOfDouble, DOUBLE, formatOf, storedBytes, X87 } from "../../model/floats.ts";
import type { FloatType } from "../../model/types.ts";
import type { Code } from "../ir/code.ts";
import { add, and, gtu, ne, or, sar, shl, shr, word } from "../ir/words.ts";
import type { Fail, Surroundings } from "./fetch.ts";
import { doubleOf, fromInteger, INFINITY, magnitudeOf, negatedBy, widened } from "./float-arithmetic.ts";
import { type Bound, bytesOf } from "./place.ts";

/** A double as an integer that sorts as it does: its bits without the sign, negated if it is negative. */
export type Ordered = Expr;

export function ordered(code: Code, double: Expr): Ordered {
  const bits = code.let(double);
  return negatedBy(code, magnitudeOf(bits), sar(bits, 63));
}

export function unordered(code: Code, value: Ordered): Expr {
  const sign = code.let(sar(value, 63));
  return code.let(or(negatedBy(code, value, sign), shl(sign, 63)));
}

export function isNotANumber(value: Ordered): Expr {
  return gtu(add(value, INFINITY), 2n * INFINITY);
}

export function orderedConstant(value: number): Ordered {
  const bits = bitsOfDouble(Math.abs(value));
  return word(value < 0 ? -bits : bits);
}

export function orderedInteger(code: Code, value: Expr, unsigned: boolean): Ordered {
  if (value.op === "const") return orderedConstant(Number(unsigned ? BigInt.asUintN(64, value.value) : value.value));
  return ordered(code, fromInteger(code, value, !unsigned));
}

export function orderedFloat(around: Surroundings, value: Bound, fail: Fail): Ordered {
  const { code } = around;
  const type = value.type as FloatType;
  const format = formatOf(type);
  const low = code.let(bytesOf(around, value, 0, Math.min(8, type.size), fail));
  if (type.size <= 8) return ordered(code, format === DOUBLE ? low : widened(code, low, format));
  const high = code.let(bytesOf(around, value, 8, storedBytes(type) - 8, fail));
  const top = code.let(format === X87 ? high : shr(high, 48));
  const fraction = code.let(format === X87 ? shl(low, 1) : or(or(shl(high, 16), shr(low, 48)), ne(shl(low, 16), 0)));
  return ordered(code, doubleOf(code, shr(top, 15), code.let(and(top, 0x7fff)), fraction, format));
}
