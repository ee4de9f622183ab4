/** Looks for a key that is known only at the probe among those of a constant. */

import type { Label } from "../../compile/ir/statements.ts";
import { gtu, lts } from "../../compile/ir/words.ts";
import { Cell } from "../values/cells.ts";
import { comparable, equal, familyOf, notANumber } from "../values/compare.ts";
import { keepText } from "../values/text.ts";
import { describe, known, type Plain, refuse, SIGNED, UNDEFINED, type Value } from "../values/value.ts";
import { force } from "../values/variables.ts";
import { wordOf } from "../values/words.ts";
import { type Entry, fixedMember, itemsOf, membersOf } from "./constants.ts";
import type { Run } from "./run.ts";

const ENTRY_LIMIT = 1024;

/** Fewer integers than this are tried in turn. */
const HALVING_FROM = 8;

/** The value of the first entry whose key is `sought`, where NaN is NaN, as in a Map. */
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
      code.when(Number.isNaN(one) ? notANumber(run, key) : equal(run, key, known(one)), () => {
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

/** What a constant's own prototypes give it, apart from methods. */
function inherited(holder: Plain): [string, Value][] {
  const held = holder.kind === "constant" ? holder.value : undefined;
  const names: string[] = [];
  const parentOf = (one: unknown): unknown => Object.getPrototypeOf(Object(one)) ?? Object.prototype;
  for (let owner = parentOf(held); owner !== Object.prototype; owner = parentOf(owner))
    names.push(...Object.getOwnPropertyNames(owner));
  const members = names.map((name) => [name, fixedMember(held, name)] as const);
  return members.flatMap(([name, value]): [string, Value][] =>
    typeof value === "function" ? [] : [[name, known(value)]],
  );
}

/** `holder[key]`, where the key is known only at the probe. */
export function lookUp(run: Run, holder: Plain, key: Plain): Value {
  const items = holder.kind === "constant" && holder.value instanceof Set ? undefined : itemsOf(holder);
  const members = items ? items.entries() : membersOf(holder);
  if (!members) refuse(`a handler cannot look into ${describe(holder)} by a key that varies`, "Name the member.");
  // A property's key is a string, whatever it was written as.
  const spellings = ([name, value]: readonly [string | number, Value]): Entry[] => {
    const family = familyOf(key);
    const isInteger = /^(0|-?[1-9]\d*)$/.test(`${name}`);
    if (family === "boolean") return name === "true" || name === "false" ? [[name === "true", value]] : [];
    if (family === "bigint") return isInteger ? [[BigInt(name), value]] : [];
    if (family === "number") return isInteger || `${Number(name)}` === name ? [[Number(name), value]] : [];
    return [[`${name}`, value]];
  };
  return choose(run, [...members, ...(items ? [] : inherited(holder))].flatMap(spellings), key, UNDEFINED);
}
