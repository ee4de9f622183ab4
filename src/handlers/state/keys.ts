/** A table's key as its digest. */
import { and, eq, or, word } from "../../compile/ir/words.ts";
import { SlotKey } from "../../compile/memory/layout.ts";
import { Digest } from "../../compile/values/digest.ts";
import { integerOf } from "../../compile/values/place.ts";
import { type Expr, select } from "../../model/expression.ts";
import { Fault } from "../../model/payload.ts";
import { itemsOf } from "../translate/constants.ts";
import type { Run } from "../translate/run.ts";
import { enumNames, familyOf } from "../values/compare.ts";
import { top } from "../values/integers.ts";
import { digestString, isString } from "../values/text.ts";
import { describe, type Plain, refuse, type Value } from "../values/value.ts";
import { force } from "../values/variables.ts";
import { attempted, isUndefined, numeric, stateOr0, wordOf } from "../values/words.ts";

const Tag = { number: 16, boolean: 32, bigint: 48, string: 64, enum: 80, negative: 128 } as const;

/** The digest has an enum's number, so it would miss the same name as a string or in another enum. */
function insistOneSpelling(run: Run, table: string, position: number, part: Plain): void {
  const spelling = isString(part)
    ? ""
    : part.kind === "data" && familyOf(part) === "enum"
      ? enumNames(part)
      : undefined;
  if (spelling === undefined) return;
  const { keySpellings } = run.setting;
  const place = `${position} ${table}`;
  if ((keySpellings.get(place) ?? spelling) !== spelling) {
    refuse(
      `this key of ${table} is an enum in one place, and another enum or a string in another`,
      "Use a table for each, or give the probe the enum's number, as in n=state:s32.",
    );
  }
  keySpellings.set(place, spelling);
}

/** Keys are the same if a Map would take them to be. */
export function digestOf(run: Run, table: string, key: Value): readonly [slot: Expr, check: Expr] {
  const { code } = run;
  const digest = new Digest(code);
  const whole = force(run, key);
  const parts = (itemsOf(whole) ?? [whole]).map((part) => force(run, part));
  for (const [position, part] of parts.entries()) {
    insistOneSpelling(run, table, position, part);
    const family = familyOf(part);
    const tagged = (state: Expr | undefined, tag: Expr): void =>
      digest.add(state ? select(state, select(isUndefined(state), word(Fault.unavailable), state), tag) : tag);
    if (isString(part)) tagged(digestString(run, part, digest), word(Tag.string));
    else if (family === "other" || (part.kind === "data" && family !== "enum")) {
      refuse(`${describe(part)} cannot be a key`, "Use numbers, booleans and strings, or an array of them.");
    } else {
      const read =
        part.kind === "data" ? attempted(run, 1, (fail) => [integerOf(run.hit, part.bound, fail)]) : undefined;
      const held = read ? undefined : (wordOf(run, part) ?? numeric(run, part));
      const state = (read ?? held)!.state;
      code.when(eq(stateOr0(state), 0), () => digest.add(read?.words[0] ?? held!.word));
      tagged(state, or(family === "none" ? 0 : Tag[family], and(held ? top(held) : 0, Tag.negative)));
    }
  }
  // The lowest keys mark slots that are free.
  return [code.let(or(digest.words[0], SlotKey.freed + 1)), code.let(digest.words[1])];
}
