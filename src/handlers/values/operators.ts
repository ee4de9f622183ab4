/** JavaScript's operators on values that are not all constants. */
import { and, eq, not, or, sar, shl, shr } from "../../compile/ir/words.ts";
import type { Fail } from "../../compile/values/fetch.ts";
import { binary, type Expr, extend } from "../../model/expression.ts";
import { Fault } from "../../model/payload.ts";
import type { Run } from "../translate/run.ts";
import { equal, ordered } from "./compare.ts";
import {
  type Bounds,
  bitwise,
  difference,
  exactly,
  product,
  quotient,
  type Rounding,
  remainder,
  shiftedRight,
  sum,
} from "./integers.ts";
import { type Integer, type Plain, type Ratio, refuse, truth, type Value, type Word } from "./value.ts";
import { attempted, numeric, stateOr0 } from "./words.ts";

const INT32: Bounds = { low: -(2n ** 31n), high: 2n ** 31n - 1n };
const BITS = { "&": "and", "|": "or", "^": "xor" } as const;
const EXACT = { "+": sum, "-": difference, "*": product } as const;

const mayBeZero = ({ low, high }: Bounds): boolean => low <= 0n && high >= 0n;

/** A number that is NaN if an operand is absent, or if `compute` says so. */
export function computed(run: Run, operands: readonly Word[], compute: (notANumber: () => void) => Integer): Word {
  if (operands.some(({ sort }) => sort === "bigint")) refuse("this takes numbers, not bigints", "Write Number(x).");
  let result: Integer | undefined;
  const { words, state } = attempted(run, 1, (fail: Fail) => {
    const notANumber = (): void => fail(Fault.notANumber);
    for (const operand of operands) if (operand.state) run.code.when(operand.state, notANumber);
    result = compute(notANumber);
    return [result.word];
  });
  return { kind: "word", sort: "number", low: result!.low, high: result!.high, word: words[0]!, state };
}

export function rounded(run: Run, { dividend, divisor }: Ratio, rounding: Rounding): Word {
  return computed(run, [dividend, divisor], (notANumber) => {
    if (mayBeZero(divisor)) {
      run.code.when(eq(divisor.word, 0), () => {
        run.stopIf(dividend.word, "a division by zero gives Infinity");
        notANumber();
      });
    }
    return quotient(run, dividend, divisor, rounding);
  });
}

/** The word that ToInt32 takes the low half of. What is not finite gives 0. */
export function truncated(run: Run, { dividend, divisor }: Ratio): Word {
  const finite = computed(run, [dividend, divisor], (notANumber) => {
    run.code.when(eq(divisor.word, 0), notANumber);
    return quotient(run, dividend, divisor, "trunc");
  });
  return { ...finite, state: undefined };
}

function inThirtyTwoBits(run: Run, operator: string, left: Word, right: Word): Word | undefined {
  const signed = (value: Expr): Expr => extend(value, 32, true);
  const count = and(right.word, 31);
  const result = (value: Expr, bounds: Bounds): Word => ({
    kind: "word",
    sort: "number",
    word: run.code.let(value),
    ...bounds,
  });
  if (operator === "<<") return result(signed(shl(left.word, count)), INT32);
  if (operator === ">>") return result(sar(signed(left.word), count), INT32);
  if (operator === ">>>") return result(shr(extend(left.word, 32, false), count), { low: 0n, high: 2n ** 32n - 1n });
  if (!(operator in BITS)) return undefined;
  const mask = operator === "&" ? [left, right].find(({ low, high }) => low >= 0n && high <= INT32.high) : undefined;
  const bits = binary(BITS[operator as keyof typeof BITS], left.word, right.word);
  return mask ? result(bits, { low: 0n, high: mask.high }) : result(signed(bits), INT32);
}

function onBigints(run: Run, operator: string, left: Word, right: Word): Integer {
  run.stopIf(or(stateOr0(left.state), stateOr0(right.state)), "a bigint is undefined");
  if (operator in EXACT) return EXACT[operator as keyof typeof EXACT](run, left, right);
  if (operator in BITS) return bitwise(run, BITS[operator as keyof typeof BITS], left, right);
  if (operator === "/" || operator === "%") {
    if (mayBeZero(right)) run.stopIf(eq(right.word, 0), "a bigint is divided by zero");
    return operator === "/" ? quotient(run, left, right, "trunc") : remainder(run, left, right);
  }
  if (operator === ">>>") refuse("a bigint has no >>>", "Write >>.");
  run.stopIf(shr(right.word, 6), "a bigint is shifted by a count that is not from 0 to 63");
  const clamped = (count: bigint): bigint => (count < 0n ? 0n : count > 63n ? 63n : count);
  const [low, high] = [clamped(right.low), clamped(right.high)];
  if (operator === ">>") return shiftedRight(run, left, { word: right.word, low, high });
  return product(run, left, { word: run.code.let(shl(1, and(right.word, 63))), low: 1n << low, high: 1n << high });
}

function arithmetic(run: Run, operator: string, left: Word, right: Word): Value {
  if (left.sort === "bigint" && right.sort === "bigint") {
    const { word: result, low, high } = onBigints(run, operator, left, right);
    return { kind: "word", sort: "bigint", word: result, low, high };
  }
  if (left.sort === "bigint" || right.sort === "bigint") {
    refuse("JavaScript does not mix a bigint with a number", "Convert one side with BigInt(x) or Number(x).");
  }
  if (operator === "/") return { kind: "ratio", dividend: left, divisor: right, place: run.place };
  return (
    inThirtyTwoBits(run, operator, left, right) ??
    computed(run, [left, right], (notANumber) => {
      if (operator !== "%") return EXACT[operator as keyof typeof EXACT](run, left, right);
      if (mayBeZero(right)) run.code.when(eq(right.word, 0), notANumber);
      return remainder(run, left, right);
    })
  );
}

export function operate(run: Run, operator: string, left: Plain, right: Plain): Value {
  switch (operator) {
    case "===":
    case "==":
      return truth(equal(run, left, right, operator === "==="));
    case "!==":
    case "!=":
      return truth(not(equal(run, left, right, operator === "!==")));
    case "<":
    case "<=":
    case ">":
    case ">=":
      return truth(ordered(run, operator, left, right));
    case "**":
      return refuse("a handler has ** only for constants", "Multiply, or shift a bigint: 1n << BigInt(n).");
    case "in":
    case "instanceof":
      return refuse(`a handler has no ${operator}`, "Look the key up in a Set or a Map with has().");
    default:
      return arithmetic(run, operator, numeric(run, left), numeric(run, right));
  }
}

export function negated(run: Run, operator: "-" | "+" | "~", operand: Word): Value {
  const alike = (value: bigint): Word => ({
    kind: "word",
    sort: operand.sort === "bigint" ? "bigint" : "number",
    ...exactly(value),
  });
  if (operator === "+") return computed(run, [operand], () => operand);
  return operator === "-" ? arithmetic(run, "-", alike(0n), operand) : arithmetic(run, "^", operand, alike(-1n));
}
