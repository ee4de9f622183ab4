/** The functions and methods of JavaScript that a handler can call. */

import { eq } from "../../compile/ir/words.ts";
import { notANumber, ordered, truthy } from "../values/compare.ts";
import { boundsOf, held, magnitude, narrowed, type Rounding } from "../values/integers.ts";
import { computed, rounded } from "../values/operators.ts";
import { isString, TESTS, testText } from "../values/text.ts";
import { describe, known, type Plain, refuse, truth, UNDEFINED, type Value, type Word } from "../values/value.ts";
import { force } from "../values/variables.ts";
import { numeric } from "../values/words.ts";
import { type Entry, entriesOf, isNative, itemsOf } from "./constants.ts";
import type { Run } from "./run.ts";
import { choose } from "./searching.ts";

type Builtin = (run: Run, operands: readonly Value[]) => Value;

const first = (run: Run, [operand = UNDEFINED]: readonly Value[]): Plain => force(run, operand);

const rounding =
  (way: Rounding): Builtin =>
  (run, operands) => {
    if (operands[0]?.kind === "ratio") return rounded(run, operands[0], way);
    const whole = numeric(run, first(run, operands));
    return computed(run, [whole], () => whole);
  };

function pick(run: Run, operator: "<" | ">", a: Word, b: Word): Word {
  const side = operator === "<" ? "low" : "high";
  return computed(run, [a, b], () => {
    const bounds = held({ low: boundsOf(a.low, b.low)[side], high: boundsOf(a.high, b.high)[side] });
    const result = run.code.mutable(0);
    const take = (one: Word) => (): void => run.code.set(result, narrowed(run, one, bounds));
    run.code.when(ordered(run, operator, { ...a, state: undefined }, { ...b, state: undefined }), take(a), take(b));
    return { word: result, ...bounds };
  });
}

const extreme =
  (operator: "<" | ">"): Builtin =>
  (run, operands) => {
    const numbers = operands.map((operand) => numeric(run, force(run, operand)));
    return numbers.reduce((a, b) => pick(run, operator, a, b), numbers.length > 1 ? numbers.shift()! : numbers[0]!);
  };

const FUNCTIONS = new Map<unknown, Builtin>([
  [Math.trunc, rounding("trunc")],
  [Math.floor, rounding("floor")],
  [Math.ceil, rounding("ceil")],
  [Math.round, rounding("round")],
  [Math.min, extreme("<")],
  [Math.max, extreme(">")],
  [
    Math.abs,
    (run, operands) => {
      const operand = numeric(run, first(run, operands));
      return computed(run, [operand], () => magnitude(run, operand));
    },
  ],
  [Boolean, (run, operands) => truth(run.code.let(truthy(run, first(run, operands))))],
  [
    Number,
    (run, operands) => {
      const operand = numeric(run, first(run, operands));
      return computed(run, [{ ...operand, sort: "number" }], () => operand);
    },
  ],
  [
    BigInt,
    (run, operands) => {
      const { word, state, low, high } = numeric(run, first(run, operands));
      run.stopIf(state, "BigInt() was given undefined or NaN");
      return { kind: "word", sort: "bigint", word, low, high };
    },
  ],
  [Number.isNaN, (run, operands) => truth(notANumber(run, first(run, operands)))],
]);

const methodsOf = (holder: object): unknown[] =>
  Object.values(Object.getOwnPropertyDescriptors(holder)).map((property) => property.value);

/** With constant operands these give a constant, and change nothing. */
const PURE = new Set<unknown>([
  ...[Math, Number, Number.prototype, String.prototype, BigInt].flatMap(methodsOf).filter((one) => one !== Math.random),
  ...[Number, BigInt, Boolean, String, Map.prototype.get, Map.prototype.has, Set.prototype.has],
]);

/** Nothing if the function is not built in, or not for handlers. */
export function callBuiltin(run: Run, callee: unknown, self: unknown, operands: readonly Value[]): Value | undefined {
  const constants = operands.flatMap((one) =>
    one.kind === "constant" && typeof one.value !== "function" ? [one.value] : [],
  );
  if (!PURE.has(callee) || constants.length < operands.length) return FUNCTIONS.get(callee)?.(run, operands);
  try {
    return known(Reflect.apply(callee as () => unknown, self, constants));
  } catch (error) {
    return refuse(`this throws ${error}`);
  }
}

function callOnString(run: Run, self: Plain, name: string, operands: readonly Value[]): Value {
  const test = TESTS.find((one) => one === name);
  if (!test) refuse(`${describe(self)} has no ${name}() in a handler`, `A string has ${TESTS.join(", ")} and ===.`);
  const [text] = operands;
  if (operands.length !== 1 || text?.kind !== "constant" || typeof text.value !== "string") {
    refuse(`in a handler, ${name}() takes one string, which is a constant`);
  }
  const { passes, state } = testText(run, self, test, text.value);
  run.stopIf(state, `${name}() is called on a string that is null or cannot be read; ?. would go on`);
  return truth(passes);
}

/** Methods of strings, arrays, sets and maps. `call` is for those that take a function. */
export function callMethod(
  run: Run,
  self: Plain,
  name: string,
  operands: readonly Value[],
  call: (callee: Value, operands: readonly Value[]) => Value,
): Value | undefined {
  const { code } = run;
  if (self.kind === "constant" && !isNative(Object(self.value)[name])) return undefined;
  if (self.kind === "constant" && self.value instanceof Map && (name === "get" || name === "has")) {
    const entries = entriesOf(self.value);
    const flags = entries.map(([key]): Entry => [key, known(true)]);
    const key = first(run, operands);
    if (key.kind === "constant") return undefined;
    return name === "get" ? choose(run, entries, key, UNDEFINED) : choose(run, flags, key, known(false));
  }
  const items = itemsOf(self);
  if (!items) {
    const isText = isString(self) || (self.kind === "word" && self.sort === "none");
    return isText && self.kind !== "constant" ? callOnString(run, self, name, operands) : undefined;
  }
  const isSet = self.kind === "constant" && self.value instanceof Set;
  if (name === (isSet ? "has" : "includes") && operands.length === 1) {
    const keys = items.map(
      (item): Entry => [
        item.kind === "constant" ? item.value : refuse("these items must be constants", "Compare with === and ||."),
        known(true),
      ],
    );
    const key = first(run, operands);
    if (key.kind === "constant") return known(keys.map(([one]) => one).includes(key.value));
    return choose(run, keys, key, known(false));
  }
  if (isSet || (name !== "some" && name !== "every")) return undefined;
  const result = code.mutable(Number(name === "some"));
  code.block((decided) => {
    items.forEach((item, index) => {
      const holds = truthy(run, force(run, call(operands[0] ?? UNDEFINED, [item, known(index), self])));
      code.jumpIf(name === "some" ? holds : eq(holds, 0), decided);
    });
    code.set(result, Number(name === "every"));
  });
  return truth(result);
}
