/**
 * Tables that carry values from one hit to another. A key is its 128-bit digest: one half finds the slot,
 * and the other is kept in it. An entry's header is written last and cleared first, so none is seen half made.
 */

import type { Label } from "../../compile/ir/statements.ts";
import { add, and, at, eq, ne, or, powerOfTwoFrom, shl, shr, word } from "../../compile/ir/words.ts";
import { MEGABYTE, SlotEntry, type SlotRegion } from "../../compile/memory/layout.ts";
import { claim, find, free, slotsOf } from "../../compile/memory/slots.ts";
import { type Expr, select } from "../../model/expression.ts";
import { Fault } from "../../model/payload.ts";
import type { TableDeclaration } from "../script/script.ts";
import type { KeptType } from "../script/types.ts";
import { membersOf } from "../translate/constants.ts";
import { insistPresent } from "../translate/members.ts";
import type { Run } from "../translate/run.ts";
import { narrowed, sum } from "../values/integers.ts";
import { copyText, isString, keepText, roomForText } from "../values/text.ts";
import {
  describe,
  type Plain,
  refuse,
  SIGNED,
  truth,
  UNDEFINED,
  UNSIGNED,
  type Value,
  type Word,
} from "../values/value.ts";
import { force } from "../values/variables.ts";
import { boundOf, numeric, stateOr0, wordOf } from "../values/words.ts";
import { digestOf } from "./keys.ts";

/** The header has a bit that says the entry is whole, then four for the state of each member. */
const Entry = { check: SlotEntry.pid, header: SlotEntry.size, members: SlotEntry.size + 8 } as const;
const STATE_BITS = 4;
const SIZE_LIMIT = 1024 * MEGABYTE;

const KEPT: Readonly<Record<KeptType, Omit<Word, "kind" | "word">>> = {
  number: { sort: "number", ...SIGNED },
  pointer: { sort: "number", ...UNSIGNED, shown: { kind: "pointer", size: 8 } },
  boolean: { sort: "boolean", low: 0n, high: 1n },
  string: { sort: "text", ...UNSIGNED },
  stack: { sort: "stack", low: 0n, high: SIGNED.high },
};

class Access {
  private readonly region: SlotRegion;
  private readonly key: Expr;
  private readonly check: Expr;
  /** By member: where its text is. */
  private readonly texts: number[];

  constructor(
    private readonly run: Run,
    private readonly table: TableDeclaration,
    key: Value,
  ) {
    let size = Entry.members + 8 * table.members.length;
    this.texts = table.members.map(({ type }) => {
      const offset = size;
      if (type === "string") size += roomForText(table.textBytes);
      return offset;
    });
    const bytes = powerOfTwoFrom(2 * table.capacity) * size;
    if (bytes > SIZE_LIMIT) refuse(`${table.name} would take more than 1 GB`, "Lower its capacity or textBytes.");
    this.region = slotsOf(run.hit.layout, `table ${table.name}`, size, bytes, false);
    [this.key, this.check] = digestOf(run, table.name, key);
  }

  private find(missing: Label): Expr {
    const { code } = this.run;
    const entry = find(code, this.region, this.key, missing);
    code.jumpIf(eq(at(entry, Entry.header), 0), missing);
    code.jumpIf(ne(at(entry, Entry.check), this.check), missing);
    return entry;
  }

  private write(body: (entry: Expr) => void, full: () => void): void {
    const { code } = this.run;
    code.attempt((noRoom) => {
      const { entry } = claim(code, this.region, this.key, noRoom);
      code.store(entry, Entry.check, this.check);
      body(entry);
    }, full);
  }

  has(remove: boolean): Value {
    const { code } = this.run;
    const found = code.mutable(0);
    code.block((missing) => {
      const entry = this.find(missing);
      code.set(found, 1);
      if (!remove) return;
      // `add` starts from what the first member holds.
      code.clear(add(entry, Entry.header), 16);
      free(code, entry);
    });
    return truth(found);
  }

  get(): Value {
    const { run, table } = this;
    const { code } = run;
    const header = code.mutable(0);
    const words = table.members.map(() => code.mutable(0));
    const stateAt = (index: number): Expr => and(shr(header, 1 + STATE_BITS * index), 2 ** STATE_BITS - 1);
    code.block((missing) => {
      const entry = this.find(missing);
      code.set(header, at(entry, Entry.header));
      table.members.forEach(({ type }, index) => {
        const stored = code.let(at(entry, Entry.members + 8 * index));
        code.set(words[index]!, stored);
        if (type !== "string") return;
        // The slot may be someone else's by the time that the text is used.
        const bound = { ...boundOf(run, "", { kind: "word", ...KEPT.string, word: stored }), origin: entry };
        const offset = run.takeRoom(roomForText(table.textBytes));
        code.when(stored, () =>
          code.set(words[index]!, copyText(run, { kind: "data", bound }, run.room, offset, table.textBytes).word),
        );
      });
    });
    const state = select(header, word(0), word(Fault.unavailable));
    const members = table.members.map(({ name = "", type }, index): [string, Word] => [
      name,
      { kind: "word", ...KEPT[type], word: words[index]!, state: or(stateAt(index), state) },
    ]);
    return table.members[0]!.name === undefined ? members[0]![1] : { kind: "object", members: new Map(members), state };
  }

  private valuesOf(given: Plain): Plain[] {
    const { run, table } = this;
    if (table.members[0]!.name === undefined) return [given];
    if (given.kind === "object") insistPresent(run, given);
    const names = table.members.map(({ name }) => name!);
    const members = membersOf(given);
    if (members?.size !== names.length || !names.every((name) => members.has(name))) {
      refuse(`an entry of ${table.name} is { ${names.join(", ")} }`, "Give each of those members, and no other.");
    }
    return names.map((name) => force(run, members.get(name)!));
  }

  set(given: Plain): void {
    const { run, table } = this;
    const { code } = run;
    const values = this.valuesOf(given).map((value, index): Word => {
      const { name = "an entry", type } = table.members[index]!;
      const kept = KEPT[type];
      const held = isString(value) ? keepText(run, value) : wordOf(run, value);
      const fits =
        held && (held.sort === kept.sort || held.sort === "none" || (held.sort === "choice" && type === "string"));
      if (!fits) refuse(`${name} of ${table.name} is a ${type}, and this is ${describe(value)}`);
      return held.sort === "number" ? { ...held, word: narrowed(run, held, kept) } : held;
    });
    const fill = (entry: Expr): void => {
      const header = values.reduce((bits, value, index) => {
        const stored = value.sort === "text" ? copyText(run, value, entry, this.texts[index]!, table.textBytes) : value;
        code.store(entry, Entry.members + 8 * index, stored.word);
        return code.let(or(bits, shl(stateOr0(stored.state), 1 + STATE_BITS * index)));
      }, word(1));
      code.store(entry, Entry.header, header);
    };
    this.write(fill, () => {
      run.act();
      run.lose(this.full());
    });
  }

  add(given: Plain): Value {
    const { run, table } = this;
    const { code } = run;
    const [first] = table.members;
    if (first!.name !== undefined || first!.type !== "number")
      refuse("add() is for a table of numbers", "Use get() and set().");
    const amount = numeric(run, given);
    run.stopIf(amount.state, `${table.name} was given an amount that is undefined or NaN`);
    const step = narrowed(run, amount, SIGNED);
    const before = code.mutable(0);
    const fill = (entry: Expr): void => {
      code.set(before, code.fetchAdd(add(entry, Entry.members), step));
      code.store(entry, Entry.header, 1);
    };
    this.write(fill, () => run.stop(this.full()));
    return { kind: "word", sort: "number", ...sum(run, { word: before, ...SIGNED }, { word: step, ...SIGNED }) };
  }

  private full(): string {
    return `the table ${this.table.name} is full; delete what is done with, or raise its capacity`;
  }
}

export function callOnTable(run: Run, table: TableDeclaration, method: string, operands: readonly Value[]): Value {
  const [key = UNDEFINED, second = UNDEFINED] = operands;
  const wanted = method === "set" || method === "add" ? 2 : 1;
  if (!["get", "has", "set", "add", "delete"].includes(method))
    refuse(`a table has no ${method}()`, "It has get, has, set, add and delete.");
  if (operands.length !== wanted) {
    refuse(
      `${method}() takes a key${wanted > 1 ? " and a value" : ""}`,
      "A key of several parts is an array: [pid, fd].",
    );
  }
  const access = new Access(run, table, key);
  if (method === "get") return access.get();
  if (method === "add") return access.add(force(run, second));
  if (method !== "set") return access.has(method === "delete");
  access.set(force(run, second));
  return UNDEFINED;
}
