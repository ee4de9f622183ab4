/** What a handler takes from the top level. It is compiled in, so from then on the script cannot change it. */
import { SondeError } from "../../model/errors.ts";
import { describe, known, type Plain, refuse, type Value } from "../values/value.ts";

export type Entry = readonly [key: unknown, value: Value];

export const isNative = (target: unknown): boolean =>
  typeof target === "function" && /\{\s*\[native code\]\s*\}$/.test(Function.prototype.toString.call(target));

function changed(): never {
  throw new SondeError("this changes what a handler has compiled in", "Keep what changes in a table().");
}

function freeze<Held extends object>(held: Held): Held {
  if (ArrayBuffer.isView(held)) refuse("a typed array cannot be kept from changing", "Copy it with Array.from().");
  const methods = held instanceof Map || held instanceof Set ? ["add", "set", "delete", "clear"] : [];
  for (const name of methods) Reflect.defineProperty(held, name, { value: changed });
  return held === process.env ? held : Object.freeze(held);
}

export function fixedMember(holder: unknown, name: string): unknown {
  if (holder === undefined || holder === null) refuse(`${holder} has no ${name}`, "Write ?. if it may be missing.");
  if (holder === globalThis || holder === process || holder === process.env) return Reflect.get(holder, name);
  if (Array.isArray(holder) || ArrayBuffer.isView(holder) || holder instanceof Map || holder instanceof Set)
    freeze(holder);
  for (let owner = Object(holder); owner; owner = Object.getPrototypeOf(owner)) {
    const found = Object.getOwnPropertyDescriptor(owner, name);
    if (found?.get && !isNative(found.get)) refuse(`${name} is a getter`, "Copy its value into a const.");
    if (found?.writable && owner === holder && !isNative(found.value))
      Reflect.defineProperty(owner, name, { writable: false, configurable: false });
    if (found) break;
  }
  const value = Reflect.get(Object(holder), name, holder);
  if (typeof value !== "function" && !Object.hasOwn(holder, name)) Object.preventExtensions(holder);
  return value;
}

/** Of an array or a set, if it is one. */
export function itemsOf(value: Plain): readonly Value[] | undefined {
  if (value.kind === "list") return value.items;
  const held = value.kind === "constant" ? value.value : undefined;
  const isArray = Array.isArray(held) || ArrayBuffer.isView(held);
  return isArray || held instanceof Set ? Array.from(freeze(held) as Iterable<unknown>, known) : undefined;
}

/** What `[a, b] = value` takes its items from. Only an array has them at its indices. */
export function iterated(value: Value): Value {
  if (value.kind !== "constant") return value;
  const held = value.value;
  if (typeof held === "string") return known([...held]);
  if (held instanceof Map || held instanceof Set) return known([...freeze(held)]);
  return Array.isArray(held)
    ? value
    : refuse(`a handler cannot take the items of ${describe(value)}`, "Make an array at the top level.");
}

/** Of an object that is written in the handler or is a constant, if it is one. */
export function membersOf(value: Plain): ReadonlyMap<string, Value> | undefined {
  if (value.kind === "object") return value.members;
  const held = value.kind === "constant" ? value.value : undefined;
  if (typeof held !== "object" || held === null || Symbol.iterator in held) return undefined;
  return new Map(Object.keys(freeze(held)).map((name) => [name, known(fixedMember(held, name))]));
}

export function entriesOf(map: ReadonlyMap<unknown, unknown>): Entry[] {
  return [...freeze(map)].map(([key, value]) => [key, known(value)]);
}
