/** Truthiness, equality and order, as JavaScript has them. */
import { and, eq, ne, not, or, word, xor } from "../../compile/ir/words.ts";
import { equalText } from "../../compile/values/condition.ts";
import { Digest } from "../../compile/values/digest.ts";
import type { Fail } from "../../compile/values/fetch.ts";
import { isNotANumber, orderedConstant } from "../../compile/values/floats.ts";
import { compareNumbers, type Numeric, numberOf } from "../../compile/values/numbers.ts";
import { bytesOf, integerOf, isInteger } from "../../compile/values/place.ts";
import type { Expr } from "../../model/expression.ts";
import { Fault } from "../../model/payload.ts";
import type { Run } from "../translate/run.ts";
import { digestString, isString, testText } from "./text.ts";
import { type Data, describe, type Plain, refuse, SIGNED } from "./value.ts";
import { attempted, isNull, isNullish, isUndefined, numeric, stateOr0, wordOf } from "./words.ts";

export type Order = "<" | "<=" | ">" | ">=";
export type Family = "number" | "bigint" | "boolean" | "string" | "enum" | "none" | "other";

export function familyOf(value: Plain): Family {
  if (isString(value)) return "string";
  if (value.kind === "data") {
    const { type } = value.bound;
    return type.kind === "float" ? "number" : isInteger(type) ? "enum" : "other";
  }
  const name = value.kind === "word" ? value.sort : value.kind === "constant" ? typeof value.value : "other";
  if (value.kind === "constant" && (value.value ?? undefined) === undefined) return "none";
  return name === "number" || name === "bigint" || name === "boolean" || name === "none" ? name : "other";
}

/** As in a `Word`. Nothing if the value is always there. */
export function stateOf(run: Run, value: Plain): Expr | undefined {
  if (value.kind === "word" || value.kind === "object") return value.state;
  if (value.kind === "constant") return value.value === null || !value.value ? wordOf(run, value)?.state : undefined;
  if (value.kind !== "data") return undefined;
  if (isString(value)) return testText(run, value, "equals", "").state;
  const { bound } = value;
  const { state } = attempted(run, 0, (fail) => {
    const first = bytesOf(run.hit, bound, 0, Math.min(8, bound.type.size), fail);
    const isPointer = bound.type.kind === "reference" && bound.type.pointer === 0 && !bound.origin;
    if (isPointer) run.code.when(eq(first, 0), () => fail(Fault.isNull));
    return [];
  });
  return state;
}

function asNumeric(run: Run, value: Plain, fail: Fail): Numeric {
  if (value.kind === "data" && value.bound.type.kind === "float") return numberOf(run.hit, value.bound, fail)!;
  if (value.kind === "constant" && typeof value.value === "number" && !wordOf(run, value)) {
    return { kind: "float", value: orderedConstant(value.value) };
  }
  if (isString(value)) refuse("strings have no order in a handler", "Use ===, startsWith, endsWith or includes.");
  const { word: integer, state, high } = numeric(run, value);
  if (state) run.code.when(state, () => fail(state));
  return { kind: high > SIGNED.high ? "unsigned" : "signed", value: integer };
}

/** False if either is absent or NaN. */
export function ordered(run: Run, operator: Order | "==", left: Plain, right: Plain): Expr {
  const compare = (fail: Fail): Expr[] => [
    compareNumbers(run.hit, operator, asNumeric(run, left, fail), asNumeric(run, right, fail)),
  ];
  return attempted(run, 1, compare).words[0]!;
}

export function notANumber(run: Run, value: Plain): Expr {
  if (value.kind === "word") return eq(stateOr0(value.state), Fault.notANumber);
  if (value.kind !== "data" || familyOf(value) !== "number") return word(0);
  return attempted(run, 1, (fail) => [isNotANumber(asNumeric(run, value, fail).value)]).words[0]!;
}

/** Tells types of enums apart. An enum is its name, for which its number can stand only within one type. */
export function enumNames({ bound: { type } }: Data): string {
  const named = type.kind === "bits" ? type.of : type;
  return JSON.stringify(named.kind === "enum" && named.names);
}

export function truthy(run: Run, value: Plain): Expr {
  if (value.kind === "constant") return word(Number(Boolean(value.value)));
  if (value.kind === "word" && value.sort !== "text" && value.sort !== "stack") return ne(value.word, 0);
  const family = familyOf(value);
  if (family === "string") {
    const { passes, state } = testText(run, value, "equals", "");
    return eq(or(passes, stateOr0(state)), 0);
  }
  if (family === "enum")
    refuse("an enum is its name here, which is always truthy", "Compare it with one of its names.");
  if (value.kind === "data" && value.bound.type.kind === "int")
    refuse(`a handler cannot test ${describe(value)}`, "Emit it, and test it in a listener.");
  if (family !== "number") return eq(stateOr0(stateOf(run, value)), 0);
  const test = (fail: Fail): Expr[] => {
    const float = run.code.let(asNumeric(run, value, fail).value);
    return [and(ne(float, 0), not(isNotANumber(float)))];
  };
  return attempted(run, 1, test).words[0]!;
}

/** Whether two values that are there are the same. */
function same(run: Run, left: Plain, right: Plain): Expr {
  const { code, hit } = run;
  const text = right.kind === "constant" && typeof right.value === "string" ? right.value : undefined;
  if (familyOf(left) === "enum" && left.kind === "data") {
    if (right.kind === "data" && enumNames(left) !== enumNames(right))
      refuse("a handler cannot compare enums of two types", MISMATCHES.enum);
    const test = (fail: Fail): Expr[] => {
      if (right.kind === "data") return [eq(integerOf(hit, left.bound, fail), integerOf(hit, right.bound, fail))];
      const result = code.mutable(0);
      code.block((unknown) => code.set(result, equalText(hit, left.bound, text!, unknown)!));
      return [result];
    };
    return attempted(run, 1, test).words[0]!;
  }
  if (!isString(left)) return ordered(run, "==", left, right);
  if (text !== undefined) return testText(run, left, "equals", text).passes;
  const [a, b] = [new Digest(code), new Digest(code)];
  const states = or(stateOr0(digestString(run, left, a)), stateOr0(digestString(run, right, b)));
  return code.let(eq(or(or(xor(a.words[0], b.words[0]), xor(a.words[1], b.words[1])), states), 0));
}

export function comparable(left: Plain, right: Plain, strict: boolean): boolean {
  const [a, b] = [familyOf(left), familyOf(right)];
  if (a === "none" || b === "none") return true;
  if (a === b) return a !== "other";
  if (a === "enum") return b === "string" && right.kind === "constant";
  return !strict && [a, b].every((family) => family === "number" || family === "bigint" || family === "boolean");
}

const MISMATCHES: Partial<Record<Family, string>> = {
  enum: "Compare it with one of its names, as a string, or give the probe its number, as in n=state:s32.",
  bigint: "Convert one side with Number(x) or BigInt(x).",
  boolean: "Test the number by itself, or compare it with 0.",
};

export function equal(run: Run, left: Plain, right: Plain, strict = true): Expr {
  if (left.kind === "constant" && right.kind !== "constant") return equal(run, right, left, strict);
  const families = [familyOf(left), familyOf(right)];
  if (!comparable(left, right, strict)) {
    const advice = families.map((family) => MISMATCHES[family]).find(Boolean);
    refuse(`a handler cannot compare ${describe(left)} with ${describe(right)}`, advice ?? "Compare like with like.");
  }
  if (strict && right.kind === "constant" && right.value === null && families[0] === "number") {
    refuse("a number is never null: a null pointer is 0", "Write === 0, or test it with !.");
  }
  const present = families.includes("none") ? word(0) : same(run, left, right);
  const second = stateOf(run, right);
  const first = second && stateOf(run, left);
  if (!first || !second) return present;
  const both = (test: (state: Expr) => Expr): Expr => run.code.let(and(test(first), test(second)));
  return run.code.let(or(present, strict ? or(both(isUndefined), both(isNull)) : both(isNullish)));
}
