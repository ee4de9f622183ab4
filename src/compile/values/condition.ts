/** `--if` at the probe, by the rules in `model/condition.ts`. */
import type { Condition, ConditionOperator } from "../../model/condition.ts";
import { SondeError } from "../../model/errors.ts";
import { binary, type Expr, type Operator } from "../../model/expression.ts";
import { Fault } from "../../model/payload.ts";
import type { Hit } from "../hit.ts";
import type { Label } from "../ir/statements.ts";
import { eq, lts, ne, not, or, sub, word, xor } from "../ir/words.ts";
import { Digest } from "./digest.ts";
import { arithmetic, type Fail } from "./fetch.ts";
import { isNotANumber, orderedConstant, orderedFloat, orderedInteger } from "./floats.ts";
import { type Bound, integerOf, isInteger, isSigned } from "./place.ts";
import { digestText, isText, matchText, textSpan } from "./text.ts";

/** Only a 64-bit value is `unsigned`: narrower ones fit a signed word. A float is `Ordered`. */
export interface Numeric {
  readonly kind: "signed" | "unsigned" | "float";
  readonly value: Expr;
}

type Operators = Partial<Record<ConditionOperator, readonly [signed: Operator, unsigned: Operator]>>;

export const COMPARISONS: Operators = {
  "==": ["eq", "eq"],
  "!=": ["ne", "ne"],
  "<": ["lts", "ltu"],
  "<=": ["les", "leu"],
  ">": ["gts", "gtu"],
  ">=": ["ges", "geu"],
};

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

function refuse(cause: string, next: string): never {
  throw new SondeError(`in --if, ${cause}`, next);
}

/** A value as a number. A pointer to text counts as 0 if it is null, and else as 1. */
export function numberOf(hit: Hit, value: Bound, fail: Fail): Numeric | undefined {
  const { type } = value;
  const { code } = hit;
  if (type.kind === "float") return { kind: "float", value: orderedFloat(hit, value, fail) };
  if (type.kind === "absent" || isInteger(type)) {
    const wide = (type.kind === "bits" ? type.width : type.size * 8) === 64;
    return { kind: wide && !isSigned(type) ? "unsigned" : "signed", value: integerOf(hit, value, fail) };
  }
  if (type.kind !== "text" || type.extent.kind !== "terminated") return undefined;
  const present = code.mutable(0);
  code.block((isNull) => {
    textSpan(hit, value, (fault) => {
      code.jumpIf(eq(fault, Fault.isNull), isNull);
      fail(fault);
    });
    code.set(present, 1);
  });
  return { kind: "signed", value: present };
}

/** Compares two numbers by their true values. */
export function compareNumbers({ code }: Hit, operator: ConditionOperator, left: Numeric, right: Numeric): Expr {
  const [signed, unsigned] = COMPARISONS[operator]!;
  const sides = [left, right];
  const plain = sides.every(({ kind, value }) => kind === "unsigned" || (value.op === "const" && value.value >= 0n));
  if (sides.every(({ kind }) => kind === "signed")) return binary(signed, left.value, right.value);
  const floats = sides.some(({ kind }) => kind === "float");
  if (plain && !floats) return binary(unsigned, left.value, right.value);
  const [a, b] = sides.map(({ kind, value }) =>
    floats && kind !== "float" ? orderedInteger(code, code.let(value), kind === "unsigned") : code.let(value),
  ) as [Expr, Expr];
  const result = code.mutable(binary(floats ? signed : unsigned, a, b));
  if (floats) code.when(or(isNotANumber(a), isNotANumber(b)), () => code.set(result, operator === "!=" ? 1 : 0));
  else if (left.kind === "signed") code.when(lts(a, 0), () => code.set(result, binary(signed, word(-1), 0)));
  else code.when(lts(b, 0), () => code.set(result, binary(signed, word(0), -1)));
  return result;
}

function integer(hit: Hit, condition: Condition, unknown: Label): Numeric {
  const result = number(hit, condition, unknown);
  return result.kind === "float"
    ? refuse("a float can be compared, but not computed with", "Compare it directly.")
    : result;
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
      const [left, right] = [integer(hit, condition.left, unknown), integer(hit, condition.right, unknown)];
      const unsigned = left.kind === "unsigned" || right.kind === "unsigned";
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
  const [a, b] = [value, other].map((side) => {
    const digest = new Digest(code);
    digestText(hit, hit.layout, side, digest, unknown);
    return digest.words;
  });
  return eq(or(xor(a![0], b![0]), xor(a![1], b![1])), 0);
}

function textComparison(hit: Hit, left: Condition, right: Condition, unknown: Label): Expr | undefined {
  if (left.kind === "text" && right.kind === "text") return word(left.value === right.value ? 1 : 0);
  if (left.kind === "text") return textComparison(hit, right, left, unknown);
  if (left.kind !== "value" || (right.kind !== "text" && right.kind !== "value")) return undefined;
  return equalText(hit, hit.value(left.text), right.kind === "text" ? right.value : hit.value(right.text), unknown);
}

function truthOf(hit: Hit, condition: Condition, unknown: Label): Expr {
  if (condition.kind !== "binary" || !COMPARISONS[condition.operator])
    return ne(number(hit, condition, unknown).value, 0);
  const { operator, left, right } = condition;
  const equal = operator === "==" || operator === "!=" ? textComparison(hit, left, right, unknown) : undefined;
  if (equal) return operator === "==" ? equal : not(equal);
  const text = [left, right].find((side) => side.kind === "value" && isText(hit.value(side.text).type));
  if (text?.kind === "value" && ![left, right].some((side) => side.kind === "integer" && side.value === 0n)) {
    refuse(`${text.text} is text`, `Compare it with "text" or NULL, or write ${text.text}:x64 for its address.`);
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
