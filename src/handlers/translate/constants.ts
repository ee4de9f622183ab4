/** What a handler takes from the top level. It is compiled in, so from then on the script cannot change it. */

import type { Label } from "../../compile/ir/statements.ts";
import { gtu, lts } from "../../compile/ir/words.ts";
import { SondeError } from "../../model/errors.ts";
import { Cell } from "../values/cells.ts";
import { comparable, equal, familyOf } from "../values/compare.ts";
import { keepText } from "../values/text.ts";
import { describe, known, type Plain, refuse, SIGNED, UNDEFINED, type Value } from "../values/value.ts";
import { force } from "../values/variables.ts";
import { wordOf } from "../values/words.ts";
import type { Run } from "./run.ts";

const ENTRY_LIMIT = 1024;

/** Fewer integers than this are tried in turn. */
const HALVING_FROM = 8;

export type Entry = readonly [key: unknown, value: Value];

export const isNative = (target: unknown): boolean => /\{\s*\[native code\]\s*\}$/.test(`${target}`);

function changed(): never {
  throw new SondeError("this changes what a handler has compiled in", "Keep what changes in a table().");
}

function freeze<Held extends object>(held: Held): Held {
  const methods = held instanceof Map || held instanceof Set ? ["add", "set", "delete", "clear"] : [];
  for (const name of methods) Reflect.defineProperty(held, name, { value: changed });
  return ArrayBuffer.isView(held) || held === process.env ? held : Object.freeze(held);
}

export function fixedMember(holder: unknown, name: string): unknown {
  if (holder === undefined || holder === null) refuse(`${holder} has no ${name}`, "Write ?. if it may be missing.");
  if (holder === globalThis || holder === process || holder === process.env) return Reflect.get(holder, name);
  if (Array.isArray(holder) || holder instanceof Map || holder instanceof Set) freeze(holder);
  for (let owner = Object(holder); owner; owner = Object.getPrototypeOf(owner)) {
    const found = Object.getOwnPropertyDescriptor(owner, name);
    if (found?.get && !isNative(found.get)) refuse(`${name} is a getter`, "Copy its value into a const.");
    if (found?.writable && owner === holder && !isNative(found.value))
      Reflect.defineProperty(owner, name, { writable: false });
    if (found) break;
  }
  return Reflect.get(Object(holder), name, holder);
}

/** Of an array or a set, if it is one. */
export function itemsOf(value: Plain): readonly Value[] | undefined {
  if (value.kind === "list") return value.items;
  const held = value.kind === "constant" ? value.value : undefined;
  const isArray = Array.isArray(held) || (ArrayBuffer.isView(held) && Symbol.iterator in held);
  return isArray || held instanceof Set ? Array.from(freeze(held) as Iterable<unknown>, known) : undefined;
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

/** The value of the first entry whose key is `sought`. */
export function choose(run: Run, entries: readonly Entry[], sought: Plain, otherwise: Plain): Value {
  const { code } = run;
  if (entries.length > ENTRY_LIMIT)
    refuse(`this has ${entries.length} entries, and a handler can search ${ENTRY_LIMIT}`);
  const key =
    sought.kind === "data" && familyOf(sought) === "string" && entries.length > 1 ? keepText(run, sought) : sought;
  const possible = entries.filter(([one]) => comparable(key, known(one), true));
  if (possible.length === 0 && entries.length > 0) refuse(`${describe(key)} is never one of these keys`);
  const cell = new Cell(run);
  cell.set(otherwise);
  const search = (part: readonly Entry[], sorted: boolean, done: Label): void => {
    const middle = part.length >> 1;
    if (sorted && key.kind === "word" && part.length >= HALVING_FROM) {
      const pivot = BigInt(part[middle]![0] as number);
      const isBelow = key.high > SIGNED.high ? gtu(pivot, key.word) : lts(key.word, pivot);
      code.when(
        isBelow,
        () => search(part.slice(0, middle), true, done),
        () => search(part.slice(middle), true, done),
      );
      return;
    }
    for (const [one, value] of part) {
      code.when(equal(run, key, known(one)), () => {
        cell.set(force(run, value));
        code.jump(done);
      });
    }
  };
  const inRange = ([one]: Entry): boolean =>
    key.kind === "word" &&
    typeof one === "number" &&
    !!wordOf(run, known(one)) &&
    one >= (key.low < 0n ? SIGNED.low : 0) &&
    one <= SIGNED.high;
  const sorted = possible.every(inRange);
  code.block((done) =>
    search(sorted ? possible.toSorted(([a], [b]) => Number(a) - Number(b)) : possible, sorted, done),
  );
  return cell.get();
}

/** `holder[key]`, where the key is known only at the probe. */
export function lookUp(run: Run, holder: Plain, key: Plain): Value {
  const items = holder.kind === "constant" && holder.value instanceof Set ? undefined : itemsOf(holder);
  const members = items ? items.entries() : membersOf(holder);
  if (!members) refuse(`a handler cannot look into ${describe(holder)} by a key that varies`, "Name the member.");
  // A property's key is a string, whatever it was written as.
  const spellings = ([name, value]: readonly [string | number, Value]): Entry[] => {
    const family = familyOf(key);
    const isNumber = /^(0|-?[1-9]\d*)$/.test(`${name}`);
    if (family === "boolean") return name === "true" || name === "false" ? [[name === "true", value]] : [];
    if (family === "number" || family === "bigint")
      return isNumber ? [[family === "number" ? Number(name) : BigInt(name), value]] : [];
    return [[`${name}`, value]];
  };
  return choose(run, [...members].flatMap(spellings), key, UNDEFINED);
}
