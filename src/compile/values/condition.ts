/** `--if` at the probe, by the rules in `model/condition.ts`. */

import { type Condition, type ConditionOperator, isShift } from "../../model/condition.ts";
import { SondeError } from "../../model/errors.ts";
import { type Expr, select } from "../../model/expression.ts";
import type { ValueType, VariantCase, VariantType } from "../../model/types.ts";
import { isText } from "../../model/types.ts";
import type { Hit } from "../hit.ts";
import type { Label } from "../ir/statements.ts";
import { eq, not, or, sar, sub, word, xor } from "../ir/words.ts";
import { heldBy, switchCase } from "./cases.ts";
import { Digest } from "./digest.ts";
import { arithmetic, type Fail } from "./fetch.ts";
import { orderedConstant } from "./floats.ts";
import {
  COMPARISONS,
  compareNumbers,
  floatArithmetic,
  isPresent,
  type Numeric,
  numberOf,
  type Operators,
  refuse,
} from "./numbers.ts";
import { type Bound, bytesOf, integerOf, isSigned } from "./place.ts";
import { digestText, matchText } from "./text.ts";

const ARITHMETIC: Operators = {
  "|": ["or", "or"],
  "^": ["xor", "xor"],
  "&": ["and", "and"],
  "<<": ["shl", "shl"],
  ">>": ["sar", "shr"],
  "+": ["add", "add"],
  "-": ["sub", "sub"],
  "*": ["mul", "mul"],
  "/": ["divs", "divu"],
  "%": ["mods", "modu"],
};

function integer(hit: Hit, condition: Condition, unknown: Label): Numeric {
  const result = number(hit, condition, unknown);
  return result.kind === "float" ? refuse("~ takes an integer, not a float", "Compare it directly.") : result;
}

function number(hit: Hit, condition: Condition, unknown: Label): Numeric {
  const { code } = hit;
  const fail: Fail = () => code.jump(unknown);
  switch (condition.kind) {
    case "integer":
      return { kind: condition.value < 2n ** 63n ? "signed" : "unsigned", value: word(condition.value) };
    case "float":
      return { kind: "float", value: orderedConstant(condition.value) };
    case "text":
      return refuse(`the text ${JSON.stringify(condition.value)} is used as a number`, "Compare text with == or !=.");
    case "value": {
      const value = hit.value(condition.text);
      if (isWide(value.type)) refuse(`${condition.text} has 128 bits`, "Compare it with an integer, or give it :u64.");
      const next = isText(value.type) ? 'Compare it with == or != and "text".' : "Name one of its members or items.";
      return numberOf(hit, value, fail) ?? refuse(`${condition.text} is not a number`, next);
    }
    case "unary": {
      if (condition.operator === "!") break;
      const { kind, value } = (condition.operator === "-" ? number : integer)(hit, condition.operand, unknown);
      return { kind, value: condition.operator === "-" ? sub(0, value) : xor(value, -1) };
    }
    case "binary": {
      const operators = ARITHMETIC[condition.operator];
      if (!operators) break;
      const { operator } = condition;
      const [left, right] = [number(hit, condition.left, unknown), number(hit, condition.right, unknown)];
      if (left.kind === "float" || right.kind === "float") return floatArithmetic(hit, operator, [left, right], fail);
      const unsigned = left.kind === "unsigned" || (right.kind === "unsigned" && !isShift(operator));
      const value = arithmetic(code, operators[unsigned ? 1 : 0], left.value, right.value, fail);
      return { kind: unsigned ? "unsigned" : "signed", value };
    }
  }
  const truth = code.mutable(1);
  code.attempt(
    (notTrue) => insist(hit, condition, true, notTrue),
    () => {
      insist(hit, condition, false, unknown);
      code.set(truth, 0);
    },
  );
  return { kind: "signed", value: truth };
}

/** Whether a value that is text or an enum equals a literal or other text. */
export function equalText(hit: Hit, value: Bound, other: string | Bound, unknown: Label): Expr | undefined {
  const { code } = hit;
  const fail: Fail = () => code.jump(unknown);
  const named = value.type.kind === "bits" ? value.type.of : value.type;
  if (named.kind === "absent") return integerOf(hit, value, fail);
  if (named.kind === "enum" && typeof other === "string") {
    const found = Object.keys(named.names).find((key) => named.names[key] === other);
    if (found !== undefined) return eq(integerOf(hit, value, fail), BigInt(found));
    throw new SondeError(
      `${value.name} is never "${other}"`,
      `Its names are ${Object.values(named.names).join(", ")}.`,
    );
  }
  if (named.kind === "variant" && typeof other === "string") {
    const names = named.cases.map((one) => one.name);
    if (!names.includes(other))
      throw new SondeError(`${value.name} is never "${other}"`, `Its names are ${names.join(", ")}.`);
    return byCase(hit, value, named, unknown, (one) => word(Number(one.name === other)));
  }
  if (!isText(named)) return undefined;
  if (typeof other === "string") {
    const equal = code.mutable(0);
    code.block((differs) => {
      matchText(hit, value, { text: other, differs }, fail);
      code.set(equal, 1);
    });
    return equal;
  }
  if (!isText(other.type)) return undefined;
  // A null pointer keeps the digest's first state, which no text has.
  const [a, b] = [value, other].map((side) => {
    const digest = new Digest(code);
    code.when(isPresent(hit, side, fail), () => digestText(hit, hit.layout, side, digest, unknown));
    return digest.words;
  });
  return eq(or(xor(a![0], b![0]), xor(a![1], b![1])), 0);
}

function byCase(hit: Hit, value: Bound, type: VariantType, unknown: Label, compute: (one: VariantCase) => Expr): Expr {
  const { code } = hit;
  const result = code.mutable(0);
  const fail = (): void => code.jump(unknown);
  const tag = bytesOf(hit, value, type.tag.offset, type.tag.size, fail);
  switchCase(code, type, tag, (one) => code.set(result, compute(one)), fail);
  return result;
}

function isWide(type: ValueType): boolean {
  return type.kind === "int" && type.size > 8;
}

/** The upper words decide, unless they are equal. */
function wideComparison(hit: Hit, operator: ConditionOperator, sides: readonly Condition[], unknown: Label): Expr {
  const { code } = hit;
  const [a, b] = sides.map((side): [Numeric, Numeric] => {
    const bound = side.kind === "value" ? hit.value(side.text) : undefined;
    const half = (offset: number): Expr => code.let(bytesOf(hit, bound!, offset, 8, () => code.jump(unknown)));
    const narrow = bound && isWide(bound.type) ? undefined : number(hit, side, unknown);
    if (narrow?.kind === "float") refuse("a 128-bit integer is compared with a float", "Compare it with an integer.");
    const low = narrow ? code.let(narrow.value) : half(0);
    const high = narrow ? code.let(narrow.kind === "signed" ? sar(low, 63) : 0) : half(8);
    return [
      { kind: narrow || isSigned(bound!.type) ? "signed" : "unsigned", value: high },
      { kind: "unsigned", value: low },
    ];
  }) as [[Numeric, Numeric], [Numeric, Numeric]];
  const compared = (half: 0 | 1, by = operator): Expr => code.let(compareNumbers(hit, by, a[half], b[half]));
  return select(compared(0, "=="), compared(1), compared(0));
}

function textComparison(hit: Hit, left: Condition, right: Condition, unknown: Label): Expr | undefined {
  if (left.kind === "text" && right.kind === "text") return word(left.value === right.value ? 1 : 0);
  if (left.kind === "text") return textComparison(hit, right, left, unknown);
  if (left.kind !== "value" || (right.kind !== "text" && right.kind !== "value")) return undefined;
  return equalText(hit, hit.value(left.text), right.kind === "text" ? right.value : hit.value(right.text), unknown);
}

function truthOf(hit: Hit, condition: Condition, unknown: Label): Expr {
  if (condition.kind !== "binary" || !COMPARISONS[condition.operator]) {
    const zero: Condition = { kind: "integer", value: 0n };
    return truthOf(hit, { kind: "binary", operator: "!=", left: condition, right: zero }, unknown);
  }
  const { operator, left, right } = condition;
  const named = [left, right].flatMap((side) =>
    side.kind === "value" ? { ...side, bound: hit.value(side.text) } : [],
  );
  const absent = named.find(({ bound }) => bound.type.kind === "absent");
  if (absent) return integerOf(hit, absent.bound, () => hit.code.jump(unknown));
  for (const { text, bound } of named) {
    if (isWide(bound.type)) return wideComparison(hit, operator, [left, right], unknown);
    // Cases without names are only layouts of one value, as libc++ has for short and long strings.
    if (bound.type.kind !== "variant" || bound.type.cases.some((one) => one.name !== undefined)) continue;
    return byCase(hit, bound, bound.type, unknown, (one) => {
      const value = (other: string): Bound => (other === text ? heldBy(bound, one)! : hit.value(other));
      return truthOf({ ...hit, value }, condition, unknown);
    });
  }
  const equal = operator === "==" || operator === "!=" ? textComparison(hit, left, right, unknown) : undefined;
  if (equal) return operator === "==" ? equal : not(equal);
  const isZero = [left, right].some((side) => side.kind === "integer" && side.value === 0n);
  for (const { text, bound } of isZero ? [] : named) {
    if (isText(bound.type))
      refuse(`${text} is text`, `Compare it with "text" or NULL, or write ${text}:x64 for its address.`);
    if (bound.type.kind === "reference") refuse(`${text} is a pointer`, `Compare it with NULL, or write *${text}.`);
  }
  return compareNumbers(hit, operator, number(hit, left, unknown), number(hit, right, unknown));
}

/** Goes on only if the condition is known to be `wanted`. */
export function insist(hit: Hit, condition: Condition, wanted: boolean, otherwise: Label): void {
  const { code } = hit;
  if (condition.kind === "unary" && condition.operator === "!") insist(hit, condition.operand, !wanted, otherwise);
  else if (condition.kind === "binary" && condition.operator === (wanted ? "&&" : "||")) {
    for (const side of [condition.left, condition.right]) insist(hit, side, wanted, otherwise);
  } else if (condition.kind === "binary" && condition.operator === (wanted ? "||" : "&&")) {
    code.attempt(
      (second) => insist(hit, condition.left, wanted, second),
      () => insist(hit, condition.right, wanted, otherwise),
    );
  } else {
    const truth = truthOf(hit, condition, otherwise);
    code.jumpIf(wanted ? not(truth) : truth, otherwise);
  }
}
