/** Checks the JSON of an addition against the model's types. The file is not trusted, and views trust what passes. */
import { PAYLOAD_LIMIT } from "../../model/payload.ts";
import { ITEM_LIMIT, type ValueType } from "../../model/types.ts";
import type { Addition } from "../additions.ts";
import { Damage } from "./window.ts";

type Check = (value: unknown) => boolean;

const text: Check = (value) => typeof value === "string";
const flag: Check = (value) => typeof value === "boolean";
const yes: Check = (value) => value === true;
const integer: Check = (value) => Number.isSafeInteger(value);
const upTo =
  (most: number): Check =>
  (value) =>
    integer(value) && (value as number) >= 0 && (value as number) <= most;
const count = upTo(Number.MAX_SAFE_INTEGER);
const offset = upTo(PAYLOAD_LIMIT);
const oneOf =
  (...choices: unknown[]): Check =>
  (value) =>
    choices.includes(value);
const maybe =
  (check: Check): Check =>
  (value) =>
    value === undefined || check(value);
const list =
  (check: Check): Check =>
  (value) =>
    Array.isArray(value) && value.every(check);
const isObject = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;

function object(members: Readonly<Record<string, Check>>): Check {
  const checks = Object.entries(members);
  return (value) => isObject(value) && checks.every(([name, check]) => check(value[name]));
}

function union(tag: string, cases: Readonly<Record<string, Check>>): Check {
  const checks = new Map<unknown, Check>(Object.entries(cases));
  return (value) => isObject(value) && checks.get(value[tag])?.(value) === true;
}

const sized = (members: Readonly<Record<string, Check>> = {}) =>
  object({ size: offset, name: maybe(text), ...members });
const wordSize = oneOf(1, 2, 4, 8);
const integerSize: Check = (value) => value !== 0 && upTo(16)(value);
const inner: Check = (value) => valueType(value);
/** The 8 bytes of the link lie inside their holder. */
const linked = (members: Readonly<Record<string, Check>>): Check => {
  const check = sized({ pointer: offset, ...members });
  return (value) => check(value) && (value as { pointer: number }).pointer + 8 <= (value as ValueType).size;
};
const variant = sized({
  tag: object({ offset, size: wordSize, mask: maybe((value) => Number.isInteger(value)) }),
  cases: list(object({ tag: maybe(text), name: maybe(text), offset, type: maybe(inner) })),
});
const scalars = {
  int: sized({ size: integerSize, signed: flag, style: maybe(oneOf("hex", "char")) }),
  bool: sized({ size: integerSize }),
  enum: sized({
    size: integerSize,
    signed: flag,
    names: (value) => isObject(value) && Object.values(value).every(text),
  }),
};

const valueType: Check = union("kind", {
  ...scalars,
  float: sized({ size: oneOf(4, 8, 10, 12, 16) }),
  pointer: sized({ size: integerSize }),
  bits: sized({ size: integerSize, shift: upTo(128), width: upTo(128), of: union("kind", scalars) }),
  struct: sized({ members: list(object({ name: text, offset, type: inner })) }),
  array: sized({ element: inner, count: offset, cut: maybe(yes) }),
  chars: sized({ cut: maybe(yes) }),
  text: linked({}),
  sequence: linked({ element: inner }),
  reference: linked({ target: inner }),
  variant: (value) => {
    if (!variant(value)) return false;
    const { tag, size } = value as Extract<ValueType, { kind: "variant" }>;
    return tag.offset + tag.size <= size;
  },
  dataLoc: sized({ size: oneOf(4), element: maybe((value) => inner(value) && (value as ValueType).size > 0) }),
  absent: sized({ reason: text }),
});

/** The most items that decoding one value may give: arrays of arrays multiply. */
const WEIGHT_LIMIT = 1 << 20;

function weight(type: ValueType): number {
  const sum = (types: readonly (ValueType | undefined)[]) =>
    types.reduce((all, one) => all + (one ? weight(one) : 0), 1);
  if (type.kind === "struct") return sum(type.members.map((member) => member.type));
  if (type.kind === "variant") return sum(type.cases.map((one) => one.type));
  if (type.kind === "reference") return sum([type.target]);
  if (type.kind === "array") return Math.min(type.count, ITEM_LIMIT) * sum([type.element]);
  return "element" in type ? ITEM_LIMIT * sum([type.element]) : 1;
}

const field = object({
  name: text,
  offset,
  fault: maybe(offset),
  type: (value) => valueType(value) && weight(value as ValueType) <= WEIGHT_LIMIT,
});
const place = { address: maybe(integer), function: maybe(text), file: maybe(text), line: maybe(count) };
const frame = object({ ...place, address: integer, inlined: flag });
const format = object({
  ...place,
  event: text,
  group: maybe(text),
  inexact: maybe(text),
  kind: oneOf("entry", "point", "return"),
  object: maybe(text),
  size: offset,
  duration: maybe(offset),
  frame: maybe(offset),
  caller: maybe(offset),
  tail: maybe(oneOf("direct", "cyclic", "indirect")),
  layout: count,
  shift: (value) => offset(value) && (value as number) % 4 === 0,
});

const addition = union("type", {
  header: object({
    origin: upTo(2 ** 33),
    wallClock: maybe((value) => typeof value === "number" && Math.abs(value) < 8e15),
    host: maybe(text),
    command: maybe(list(text)),
    probes: maybe(list(text)),
    objects: maybe(
      list(object({ kind: text, name: text, path: maybe(text), buildId: maybe(text), text: maybe(integer) })),
    ),
    stacks: maybe(yes),
    formats: list(format),
    layouts: list(list(field)),
  }),
  stack: object({ forget: maybe(yes), frames: list((value) => count(value) || frame(value)) }),
  function: object({ name: text, object: maybe(text), address: integer, size: count, bytes: maybe(text) }),
  summary: object({
    engine: maybe(text),
    sites: count,
    hits: count,
    lost: count,
    skipped: list(object({ function: text, reason: text })),
    cut: maybe(yes),
  }),
});

/** Nesting that is deep enough to overflow the stack throws a RangeError, which counts as damage. */
export function parseAddition(json: string): Addition {
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch {
    throw new Damage("one of sonde's own records is not valid JSON");
  }
  if (!addition(value)) throw new Damage("one of sonde's own records does not have the form that its version has");
  return value as Addition;
}
