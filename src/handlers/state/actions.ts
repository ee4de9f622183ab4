/** `emit`, and adding to an aggregate. */
import { record } from "../../compile/actions/record.ts";
import { tally } from "../../compile/actions/tally.ts";
import { SITE_EVENT } from "../../compile/hit.ts";
import type { Label } from "../../compile/ir/statements.ts";
import { lts, word } from "../../compile/ir/words.ts";
import { countLost } from "../../compile/memory/counters.ts";
import type { Bound } from "../../compile/values/place.ts";
import type { Expr } from "../../model/expression.ts";
import type { Aggregate, Script } from "../script/script.ts";
import { membersOf } from "../translate/constants.ts";
import { insistPresent } from "../translate/members.ts";
import type { Run } from "../translate/run.ts";
import { narrowed } from "../values/integers.ts";
import { describe, type Plain, refuse, SIGNED, UNDEFINED, type Value } from "../values/value.ts";
import { force } from "../values/variables.ts";
import { boundOf, inOneWord, numeric, wordOf } from "../values/words.ts";

function fieldOf(run: Run, name: string, value: Plain): Bound {
  if (value.kind === "data") return { ...value.bound, name };
  if (value.kind === "label") return inOneWord(name, run.setting.strings.typeOf(value), run.hit.index);
  const held = wordOf(run, value);
  if (held) return boundOf(run, name, held);
  if (value.kind === "constant" && typeof value.value === "number") {
    const [bits] = new BigInt64Array(Float64Array.of(value.value).buffer);
    return inOneWord(name, { kind: "float", size: 8 }, word(bits!));
  }
  return refuse(`a handler cannot send ${describe(value)} of its own`, "Give each of its parts by itself.");
}

/** A stack is no field: a record has at most one, beside them. */
function fieldsOf(run: Run, values: Iterable<readonly [string, Value]>): { fields: Bound[]; stack: Expr | undefined } {
  const fields: Bound[] = [];
  let stack: Expr | undefined;
  for (const [name, given] of values) {
    const value = force(run, given);
    if (value.kind !== "word" || value.sort !== "stack") fields.push(fieldOf(run, name, value));
    else if (stack) refuse("there is room for only one stack here");
    else stack = value.word;
  }
  return { fields, stack };
}

function sending(run: Run, body: (lost: Label) => void): void {
  run.code.attempt(body, () => countLost(run.code));
}

function listenerOf({ listeners }: Script, given: Plain): number {
  if (given.kind !== "constant" || typeof given.value !== "function") {
    refuse(
      "a listener runs in Node, so it must be a function from outside the handler",
      "Declare it at the top level.",
    );
  }
  const listener = given.value as Script["listeners"][number];
  return listeners.includes(listener) ? listeners.indexOf(listener) : listeners.push(listener) - 1;
}

export function emitRecord(run: Run, [given = UNDEFINED, listener]: readonly Value[]): Value {
  const { hit, setting } = run;
  const values = force(run, given.kind === "constant" && given.value === undefined ? { kind: "vars" } : given);
  if (values.kind === "object") insistPresent(run, values);
  const { fields, stack } =
    values.kind === "vars"
      ? { fields: hit.values, stack: undefined }
      : fieldsOf(run, membersOf(values) ?? refuse("emit() takes an object", "Name each value: emit({ size })."));
  run.emits = true;
  const taker = listener && listenerOf(setting.script, force(run, listener));
  run.act();
  sending(run, (lost) => record(hit, { event: SITE_EVENT, values: fields, stack, listener: taker }, lost));
  return UNDEFINED;
}

export function addToAggregate(
  run: Run,
  { name, shows }: Aggregate,
  method: string,
  operands: readonly Value[],
): Value {
  const { code, hit } = run;
  if (method !== "add") refuse(`a handler can only add to ${name}`, "Read it in every() or onEnd(), or use a table().");
  const amount = shows && numeric(run, force(run, operands[0] ?? refuse(`${name}.add() takes an amount first`)));
  const value = amount && narrowed(run, amount, SIGNED);
  const parts = operands.slice(shows ? 1 : 0).map((part, index) => [`${index}`, part] as const);
  const { fields: key, stack } = fieldsOf(run, parts);
  const counter = shows || parts.length > 0 ? undefined : run.setting.ledger.countOf(name);
  run.act();
  code.block((done) => {
    const leaveOut = (test: Expr, reason: string): void =>
      code.when(test, () => {
        run.lose(`${name} was given ${reason}`);
        code.jump(done);
      });
    if (amount?.state) leaveOut(amount.state, "an amount that is undefined or NaN");
    if (shows === "histogram" && amount && amount.low < 0n) leaveOut(lts(amount.word, 0), "a negative amount");
    if (counter !== undefined) run.count(word(counter));
    else
      sending(run, (lost) => tally(hit, { event: name, key, stack, amount: value && { value, shows: shows! } }, lost));
  });
  return UNDEFINED;
}
