/** Values as numbers at the probe: how they compare, and arithmetic on floats. */
import type { ConditionOperator } from "../../model/condition.ts";
import { SondeError } from "../../model/errors.ts";
import { binary, type Expr, type Operator } from "../../model/expression.ts";
import { Fault } from "../../model/payload.ts";
import type { IndirectType, ValueType } from "../../model/types.ts";
import type { Hit } from "../hit.ts";
import type { Code } from "../ir/code.ts";
import { eq, lts, or, sub, word } from "../ir/words.ts";
import { arithmetic, type Fail } from "./fetch.ts";
import { isNotANumber, type Ordered, ordered, orderedFloat, orderedInteger, unordered } from "./floats.ts";
import { type Bound, bytesOf, integerOf, isInteger, isSigned } from "./place.ts";
import { spanOf } from "./pointers.ts";

/** Only a 64-bit value is `unsigned`: narrower ones fit a signed word. A float is `Ordered`. */
export interface Numeric {
  readonly kind: "signed" | "unsigned" | "float";
  readonly value: Expr;
}

export type Operators = Partial<Record<ConditionOperator, readonly [signed: Operator, unsigned: Operator]>>;

export const COMPARISONS: Operators = {
  "==": ["eq", "eq"],
  "!=": ["ne", "ne"],
  "<": ["lts", "ltu"],
  "<=": ["les", "leu"],
  ">": ["gts", "gtu"],
  ">=": ["ges", "geu"],
};

export function refuse(cause: string, next: string): never {
  throw new SondeError(`in --if, ${cause}`, next);
}

/** A value as a number. A pointer to text, or a smart one, counts as 0 if it is null, and else as 1. */
export function numberOf(hit: Hit, value: Bound, fail: Fail): Numeric | undefined {
  const { type } = value;
  if (type.kind === "float") return { kind: "float", value: orderedFloat(hit, value, fail) };
  if (type.kind === "absent" || isInteger(type)) {
    const wide = (type.kind === "bits" ? type.width : type.size * 8) === 64;
    return { kind: wide && !isSigned(type) ? "unsigned" : "signed", value: integerOf(hit, value, fail) };
  }
  return isNullable(type) ? { kind: "signed", value: isPresent(hit, value, fail) } : undefined;
}

function isNullable(type: ValueType): type is IndirectType {
  return type.kind === "reference" || (type.kind === "text" && type.extent.kind === "terminated");
}

export function isPresent(hit: Hit, value: Bound, fail: Fail): Expr {
  const { code } = hit;
  const { type, origin } = value;
  if (!isNullable(type)) return word(1);
  const present = code.mutable(0);
  code.block((isNull) => {
    const failed: Fail = (fault) => {
      code.jumpIf(eq(fault, Fault.isNull), isNull);
      fail(fault);
    };
    spanOf(code, type, (offset) => bytesOf(hit, value, offset, 8, fail), origin, failed);
    code.set(present, 1);
  });
  return present;
}

function asFloat(code: Code, { kind, value }: Numeric): Ordered {
  return kind === "float" ? code.let(value) : orderedInteger(code, code.let(value), kind === "unsigned");
}

/** Compares two integers by their true values, and else two doubles. */
export function compareNumbers({ code }: Hit, operator: ConditionOperator, left: Numeric, right: Numeric): Expr {
  const [signed, unsigned] = COMPARISONS[operator]!;
  const sides = [left, right];
  const plain = sides.every(({ kind, value }) => kind === "unsigned" || (value.op === "const" && value.value >= 0n));
  if (sides.every(({ kind }) => kind === "signed")) return binary(signed, left.value, right.value);
  const floats = sides.some(({ kind }) => kind === "float");
  if (plain && !floats) return binary(unsigned, left.value, right.value);
  const [a, b] = sides.map((side) => (floats ? asFloat(code, side) : code.let(side.value))) as [Expr, Expr];
  const result = code.mutable(binary(floats ? signed : unsigned, a, b));
  if (floats) code.when(or(isNotANumber(a), isNotANumber(b)), () => code.set(result, operator === "!=" ? 1 : 0));
  else if (left.kind === "signed") code.when(lts(a, 0), () => code.set(result, binary(signed, word(-1), 0)));
  else code.when(lts(b, 0), () => code.set(result, binary(signed, word(0), -1)));
  return result;
}

const FLOAT_ARITHMETIC: Partial<Record<ConditionOperator, Operator>> = {
  "+": "fadd",
  "-": "fadd",
  "*": "fmul",
  "/": "fdiv",
};

export function floatArithmetic(
  { code }: Hit,
  operator: ConditionOperator,
  sides: readonly Numeric[],
  fail: Fail,
): Numeric {
  const operation = FLOAT_ARITHMETIC[operator] ?? refuse(`${operator} takes integers, not a float`, "Use + - * or /.");
  const [a, b] = sides.map((side) => asFloat(code, side)) as [Expr, Expr];
  if (operator === "/") code.when(eq(b, 0), () => fail(Fault.unavailable));
  const [left, right] = [a, operator === "-" ? code.let(sub(0, b)) : b].map((side) => unordered(code, side));
  return { kind: "float", value: ordered(code, arithmetic(code, operation, left!, right!, fail)) };
}
