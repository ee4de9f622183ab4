/** The traced program's variables in a handler. A path is only noted until its value is needed. */

import { stackNumber } from "../../compile/actions/stack.ts";
import { word } from "../../compile/ir/words.ts";
import { type Bound, bytesOf, integerOf, isInteger, isSigned, refuseAbsent } from "../../compile/values/place.ts";
import { spanOf } from "../../compile/values/pointers.ts";
import { binary, type Expr, select } from "../../model/expression.ts";
import type { Place } from "../../model/plan.ts";
import type { Step } from "../../model/request.ts";
import type { ValueType } from "../../model/types.ts";
import { isText } from "../../model/types.ts";
import type { Run } from "../translate/run.ts";
import { type Bounds, exactly } from "./integers.ts";
import { none, type Path, type Plain, type Route, refuse, SIGNED, UNSIGNED, type Value, type Word } from "./value.ts";
import { attempted } from "./words.ts";

const STEP_LIMIT = 32;

export function variable({ place }: Run, root: string, steps: readonly Step[] = []): Path {
  return { kind: "path", root, steps, supplied: new Map(), place };
}

export function further({ place }: Run, { root, steps, supplied }: Path, step: Step, given?: Word): Path {
  if (steps.length >= STEP_LIMIT) refuse(`a path may have at most ${STEP_LIMIT} steps`);
  const words = given ? new Map(supplied).set(steps.length, given) : supplied;
  return { kind: "path", root, steps: [...steps, step], supplied: words, place };
}

/** A pointer in a variable leads to the same members as the path that it came from. */
export function through(run: Run, pointer: Word, like: Route): Path {
  return further(run, variable(run, like.root, like.steps), { kind: "alike" }, pointer);
}

export function nameOf({ root, steps }: Route): string {
  const spell = (step: Step): string =>
    step.kind === "member" ? `.${step.name}` : step.kind === "item" ? `[${step.index}]` : "'";
  return ` ${root}${steps.map(spell).join("")}`;
}

function substitute(expr: Expr, supplied: Path["supplied"]): Expr {
  const inner = (part: Expr): Expr => substitute(part, supplied);
  if (expr.op === "variable") return supplied.get(expr.id)!.word;
  if (expr.op === "load") return { ...expr, address: inner(expr.address) };
  if (expr.op === "binary") return binary(expr.operator, inner(expr.left), inner(expr.right));
  return expr.op === "select" ? select(inner(expr.test), inner(expr.ifTrue), inner(expr.ifFalse)) : expr;
}

function boundAt(run: Run, path: Path): Bound {
  const { root, steps, supplied } = path;
  const name = nameOf(path);
  const { reads } = run.setting.findings;
  if (!reads.has(name)) reads.set(name, { read: { name, root, steps }, place: path.place });
  const bound = run.hit.value(name);
  if (supplied.size === 0) return bound;
  const place: Place =
    bound.place.kind === "memory"
      ? { ...bound.place, address: substitute(bound.place.address, supplied) }
      : {
          kind: "pieces",
          pieces: bound.place.pieces.map((one) => ({ ...one, value: substitute(one.value, supplied) })),
        };
  const states = [bound.fault, ...[...supplied.values()].map(({ state }) => state)].filter(
    (state) => state !== undefined,
  );
  if (states.length === 0) return { ...bound, place };
  return { ...bound, place, fault: states.reduce((first, next) => run.code.let(select(first, first, next))) };
}

/** JavaScript would give a character, and counts in other units. */
export function refuseText(run: Run, base: Path, what: string): ValueType {
  const { type } = boundAt(run, base);
  if (!isText(type)) return type;
  return refuse(
    `a handler cannot take ${what} of a string`,
    'Use === "", startsWith, endsWith or includes, or give the probe its bytes, as in bytes=name:u8[16].',
  );
}

function boundsOfType(type: ValueType): Bounds {
  const bits = BigInt(type.kind === "bits" ? type.width : 8 * type.size);
  return isSigned(type)
    ? { low: -(1n << (bits - 1n)), high: (1n << (bits - 1n)) - 1n }
    : { low: 0n, high: (1n << bits) - 1n };
}

/** Reads the words that are the value itself, so that it stays the same wherever it is used. */
function pinned(run: Run, bound: Bound): Bound {
  const { type } = bound;
  const offsets =
    type.kind !== "text"
      ? [0]
      : type.extent.kind === "terminated"
        ? [type.pointer, ...(type.extent.most === undefined ? [] : [type.extent.most])]
        : [type.pointer, type.extent.offset];
  if (type.kind !== "text" && (type.size > 8 || (type.kind !== "float" && !isInteger(type)))) return bound;
  const size = Math.min(8, type.size);
  const { words, state } = attempted(run, offsets.length, (fail) =>
    offsets.map((offset) => bytesOf(run.hit, bound, offset, size, fail)),
  );
  const pieces = offsets.map((offset, index) => ({ offset, size, value: words[index]! }));
  return { name: bound.name, type, place: { kind: "pieces", pieces }, origin: bound.origin, fault: state };
}

function lengthOf(run: Run, base: Path): Word | undefined {
  const type = run.at(base.place.source, base.place.node, () => refuseText(run, base, "the length"));
  if (type.kind === "array" && type.cut)
    refuse("this array is too long to be taken whole", "Write its length as a number.");
  if (type.kind === "array") return { kind: "word", sort: "number", ...exactly(BigInt(type.count)) };
  if (type.kind !== "sequence") return undefined;
  const bound = boundAt(run, base);
  const { words, state } = attempted(run, 1, (fail) => {
    refuseAbsent(run.code, bound, fail);
    const span = spanOf(run.code, type, (offset) => bytesOf(run.hit, bound, offset, 8, fail), bound.origin, fail);
    run.stopIf(span.cut, "only the start of an array was kept from the entry");
    return [binary("divu", span.length!, type.element.size)];
  });
  return { kind: "word", sort: "number", word: words[0]!, state, ...UNSIGNED };
}

/** The route to what `.length` is asked of, if the route ends in that. */
export function measured<Way extends Route>(route: Way): Way | undefined {
  const last = route.steps.at(-1);
  return last?.kind === "member" && last.name === "length" ? { ...route, steps: route.steps.slice(0, -1) } : undefined;
}

function read(run: Run, path: Path): Plain {
  const bound = boundAt(run, path);
  const { type } = bound;
  const like = { root: path.root, steps: path.steps };
  const whole = measured(path);
  if (type.kind === "absent") return (whole && lengthOf(run, whole)) ?? { ...none(), shown: type, like };
  const scalar = type.kind === "bits" ? type.of : type;
  if (!isInteger(type) || scalar.kind === "enum") return { kind: "data", bound: pinned(run, bound) };
  const isBoolean = scalar.kind === "bool";
  const { words, state } = attempted(run, 1, (fail) => {
    const integer = integerOf(run.hit, bound, fail);
    return [isBoolean ? binary("ne", integer, 0) : integer];
  });
  const bounds = isBoolean
    ? { low: 0n, high: 1n }
    : path.root === "$duration"
      ? { low: 0n, high: SIGNED.high }
      : boundsOfType(type);
  return {
    kind: "word",
    sort: isBoolean ? "boolean" : "number",
    word: words[0]!,
    state,
    ...bounds,
    shown: scalar,
    like,
  };
}

/** For a value that gets a name: if it is read anywhere, it is read now, and once. */
export function settled(run: Run, value: Value): Value {
  if (value.kind !== "path" || value.read || !run.setting.findings.reads.has(nameOf(value))) return value;
  return { ...value, read: read(run, value) };
}

export function force(run: Run, value: Value): Plain {
  if (value.kind === "path") return value.read ?? read(run, value);
  if (value.kind === "ratio") {
    run.places.push(value.place);
    refuse(
      "this division may give a fraction, and a handler has only integers",
      "Write Math.floor(a / b), or Math.trunc, Math.ceil or Math.round; or emit both and divide in a listener.",
    );
  }
  if (value.kind !== "stack") return value;
  const number = run.code.mutable(word(0));
  run.code.attempt(
    (lost) => run.code.set(number, stackNumber(run.hit, lost)),
    () => run.stop("there was no room for its stack"),
  );
  return { kind: "word", sort: "stack", word: number, low: 0n, high: SIGNED.high };
}
