/** Evaluates `--if` on recorded values, by the rules in model/condition.ts. */
import { type Condition, type ConditionOperator, isShift } from "../../model/condition.ts";
import { narrow } from "../../model/decode.ts";
import { SondeError } from "../../model/errors.ts";
import type { HitBatch } from "../../model/records.ts";

/** A pointer that is not null, but whose text could not be read. */
export const UNREAD: unique symbol = Symbol("unread");

/** `undefined` is unknown, and `null` is a null pointer where text was expected. */
export type Scalar = number | bigint | string | null | undefined | typeof UNREAD;

export interface Operand {
  /** `any` is known only at each hit, as a variant's value is. */
  readonly kind: "signed" | "unsigned" | "float" | "text" | "any";
  read(batch: HitBatch, hit: number): Scalar;
  /** Of an enum. */
  readonly names?: Readonly<Record<string, string>>;
}

export const UNKNOWN: Operand = { kind: "any", read: () => undefined };

type Numeric = number | bigint;

/** JavaScript compares numbers and bigints by their true values. */
const COMPARISONS: Partial<Record<ConditionOperator, (a: Numeric, b: Numeric) => boolean>> = {
  "==": (a, b) => a <= b && a >= b,
  "!=": (a, b) => !(a <= b && a >= b),
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
};

/** Each is exact on bigints. The form on numbers is tried first, and stands if its result is a safe integer. */
const ARITHMETIC: Partial<
  Record<ConditionOperator, [(a: bigint, b: bigint) => bigint, (a: number, b: number) => number]>
> = {
  "+": [(a, b) => a + b, (a, b) => a + b],
  "-": [(a, b) => a - b, (a, b) => a - b],
  "*": [(a, b) => a * b, (a, b) => a * b],
  "/": [(a, b) => a / b, (a, b) => (a - (a % b)) / b],
  "%": [(a, b) => a % b, (a, b) => a % b],
  "&": [(a, b) => a & b, (a, b) => (b < 2 ** 31 ? a & b : NaN)],
  "|": [(a, b) => a | b, (a, b) => (a + b < 2 ** 31 ? a | b : NaN)],
  "^": [(a, b) => a ^ b, (a, b) => (a + b < 2 ** 31 ? a ^ b : NaN)],
  "<<": [(a, b) => a << (b & 63n), (a, b) => a * 2 ** (b % 64)],
  ">>": [(a, b) => a >> (b & 63n), (a, b) => Math.floor(a / 2 ** (b % 64))],
};

export function compileCondition(
  condition: Condition,
  operandOf: (text: string) => Operand,
): (batch: HitBatch, hit: number) => boolean {
  const { read } = operand(condition, operandOf);
  return (batch, hit) => truth(read(batch, hit)) === true;
}

function truth(value: Scalar): boolean | undefined {
  return value === undefined ? undefined : value !== 0 && value !== null;
}

function fixed(kind: Operand["kind"], value: Scalar): Operand {
  return { kind, read: () => value };
}

function operand(node: Condition, operandOf: (text: string) => Operand): Operand {
  switch (node.kind) {
    case "value":
      return operandOf(node.text);
    case "integer":
      return fixed(node.value < 2n ** 63n ? "signed" : "unsigned", narrow(node.value));
    case "float":
    case "text":
      return fixed(node.kind, node.value);
    case "unary": {
      const inner = operand(node.operand, operandOf);
      if (node.operator === "-") return arithmetic("-", fixed("signed", 0), inner);
      if (node.operator === "~") return arithmetic("^", fixed("signed", -1), inner);
      const read = (batch: HitBatch, hit: number) => {
        const value = truth(inner.read(batch, hit));
        return value === undefined ? undefined : Number(!value);
      };
      return { kind: "signed", read };
    }
    case "binary": {
      const [left, right] = [operand(node.left, operandOf), operand(node.right, operandOf)];
      if (node.operator === "&&" || node.operator === "||") return logical(node.operator === "||", left, right);
      return node.operator in COMPARISONS
        ? comparison(node.operator, left, right)
        : arithmetic(node.operator, left, right);
    }
  }
}

/** One side that is `decisive` settles it, even if the other is unknown. */
function logical(decisive: boolean, left: Operand, right: Operand): Operand {
  const read = (batch: HitBatch, hit: number) => {
    const first = truth(left.read(batch, hit));
    const second = first === decisive ? decisive : truth(right.read(batch, hit));
    if (second === decisive) return Number(decisive);
    return first === undefined || second === undefined ? undefined : Number(!decisive);
  };
  return { kind: "signed", read };
}

function comparison(operator: ConditionOperator, one: Operand, other: Operand): Operand {
  const compare = COMPARISONS[operator]!;
  const [left, right] = [byName(one, other), byName(other, one)];
  const ordered = operator !== "==" && operator !== "!=";
  if (ordered && (left.kind === "text" || right.kind === "text")) {
    throw new SondeError(`text cannot be compared with ${operator}`, "Compare it with == or !=.");
  }
  const floats = left.kind === "float" || right.kind === "float";
  const read = (batch: HitBatch, hit: number) => {
    const a = left.read(batch, hit);
    const b = right.read(batch, hit);
    if (a === undefined || b === undefined) return undefined;
    if (a === UNREAD || b === UNREAD) return a === 0 || b === 0 ? Number(operator === "!=") : undefined;
    if (floats) return compare(Number(a), Number(b)) ? 1 : 0;
    if (typeof a !== "string" && typeof b !== "string") return compare(a ?? 0, b ?? 0) ? 1 : 0;
    return ordered ? undefined : Number((a === b) === (operator === "=="));
  };
  return { kind: "signed", read };
}

/** An enum stands for its name when it is compared with text. */
function byName(side: Operand, other: Operand): Operand {
  const { names, read } = side;
  if (other.kind !== "text" || !names) return side;
  return {
    kind: "text",
    read: (batch, hit) =>
      ((value) => (value === undefined ? value : (names[String(value)] ?? value)))(read(batch, hit)),
  };
}

const FLOAT_ARITHMETIC: Partial<Record<ConditionOperator, (a: number, b: number) => number | undefined>> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => (b === 0 ? undefined : a / b),
};

function arithmetic(operator: ConditionOperator, left: Operand, right: Operand): Operand {
  const kinds = [left.kind, right.kind];
  const float = kinds.includes("float") && !kinds.includes("text") && FLOAT_ARITHMETIC[operator];
  if (float) {
    const read = (batch: HitBatch, hit: number) => {
      const a = left.read(batch, hit);
      const b = right.read(batch, hit);
      return a === undefined || b === undefined ? undefined : float(Number(a), Number(b));
    };
    return { kind: "float", read };
  }
  for (const { kind } of [left, right]) {
    if (kind === "float" || kind === "text") {
      throw new SondeError(
        `${operator} takes integers, not ${kind === "text" ? "text" : "a float"}`,
        "Compare the value as it is.",
      );
    }
  }
  const [exact, quick] = ARITHMETIC[operator]!;
  const unsigned = left.kind === "unsigned" || (right.kind === "unsigned" && !isShift(operator));
  const wrap = unsigned ? BigInt.asUintN : BigInt.asIntN;
  const divides = operator === "/" || operator === "%";
  const read = (batch: HitBatch, hit: number) => {
    const a = left.read(batch, hit);
    const b = right.read(batch, hit);
    if (!isInteger(a) || !isInteger(b) || (divides && b === 0)) return undefined;
    const result = typeof a === "number" && typeof b === "number" && a >= 0 && b >= 0 ? quick(a, b) : NaN;
    if (result >= 0 && result <= Number.MAX_SAFE_INTEGER) return result;
    return narrow(wrap(64, exact(wrap(64, BigInt(a)), wrap(64, BigInt(b)))));
  };
  return { kind: unsigned ? "unsigned" : "signed", read };
}

function isInteger(value: Scalar): value is Numeric {
  return typeof value === "bigint" || Number.isInteger(value);
}
