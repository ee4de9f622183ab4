/** Compares floats with integer instructions, which are all that eBPF has. */
import { type Expr, select } from "../../model/expression.ts";
import type { Code } from "../ir/code.ts";
import { add, and, eq, gts, gtu, lts, ne, or, sar, shl, shr, sub, word, xor } from "../ir/words.ts";
import type { Fail, Surroundings } from "./fetch.ts";
import { type Bound, bytesOf } from "./place.ts";

const INFINITY = 0x7ff0000000000000n;
const BIAS = 1023;
const TOP_EXPONENT = 0x7ff;

/** A double as an integer that sorts as it does: its bits without the sign, negated if it is negative. */
export type Ordered = Expr;

function signed(code: Code, magnitude: Expr, sign: Expr): Ordered {
  const mask = code.let(sign);
  return code.let(sub(xor(magnitude, mask), mask));
}

export function isNotANumber(value: Ordered): Expr {
  return gtu(add(value, INFINITY), 2n * INFINITY);
}

export function orderedConstant(value: number): Ordered {
  const bits = new BigInt64Array(Float64Array.of(Math.abs(value)).buffer)[0]!;
  return word(value < 0 ? -bits : bits);
}

/** The bits of the double `significand * 2 ** power`, rounded towards zero. */
function pack(code: Code, significand: Expr, power: Expr): Expr {
  const bits = code.mutable(significand);
  const exponent = code.mutable(add(power, 63 + BIAS));
  for (const step of [32, 16, 8, 4, 2, 1]) {
    code.when(eq(shr(bits, 64 - step), 0), () => {
      code.set(bits, shl(bits, step));
      code.set(exponent, sub(exponent, step));
    });
  }
  const normal = or(shl(exponent, 52), shr(shl(bits, 1), 12));
  const finite = select(lts(exponent, TOP_EXPONENT), select(gts(exponent, 0), normal, word(1)), word(INFINITY - 1n));
  return code.let(select(bits, finite, word(0)));
}

export function orderedInteger(code: Code, value: Expr, unsigned: boolean): Ordered {
  if (value.op === "const") return orderedConstant(Number(unsigned ? BigInt.asUintN(64, value.value) : value.value));
  const sign = code.let(unsigned ? 0 : sar(value, 63));
  return signed(code, pack(code, signed(code, value, sign), word(0)), sign);
}

export function orderedFloat(around: Surroundings, value: Bound, fail: Fail): Ordered {
  const { code } = around;
  const { size } = value.type;
  const bits = code.let(bytesOf(around, value, 0, Math.min(8, size), fail));
  if (size === 8) return signed(code, shr(shl(bits, 1), 1), sar(bits, 63));
  const special = (fraction: Expr): Expr => or(ne(fraction, 0), INFINITY);
  if (size === 4) {
    const [exponent, fraction] = [and(shr(bits, 23), 0xff), and(bits, 2 ** 23 - 1)];
    const finite = pack(code, select(exponent, or(fraction, 2 ** 23), shl(fraction, 1)), sub(exponent, 127 + 23));
    return signed(code, select(eq(exponent, 0xff), special(fraction), finite), sar(shl(bits, 32), 63));
  }
  const top = code.let(bytesOf(around, value, 8, 2, fail));
  const exponent = and(top, 0x7fff);
  const finite = pack(code, bits, sub(exponent, 16383 + 63));
  return signed(code, select(eq(exponent, 0x7fff), special(shl(bits, 1)), finite), sar(shl(top, 48), 63));
}
