/**
 * A place where values from several ways through the code meet: a variable, `a ? b : c`, a helper's result.
 * Its form must suit them all before the first is stored, so the handler is rehearsed until no form grows.
 */
import { isDeepStrictEqual } from "node:util";
import type { Variable } from "../../compile/ir/code.ts";
import type { Run } from "../translate/run.ts";
import { boundsOf, held, narrowed } from "./integers.ts";
import { isString, keepText } from "./text.ts";
import { describe, none, type Plain, refuse, SIGNED, UNSIGNED, type Word } from "./value.ts";
import { numeric, stateOr0, wordOf } from "./words.ts";

export interface Form extends Omit<Word, "word" | "state"> {
  readonly optional: boolean;
  /** It holds values that are not all of one type of the program. */
  readonly mixed: boolean;
}

const EMPTY: Form = { kind: "word", sort: "none", low: 0n, high: 0n, optional: false, mixed: false };

function signature({ sort, low, high, optional, mixed, choices, like, shown }: Form): string {
  return [sort, low, high, optional, mixed, choices?.size, like?.root, shown?.name].join();
}

function joined(form: Form, value: Word, changes: boolean): Form {
  const sorts = new Set([form.sort, value.sort].filter((sort) => sort !== "none"));
  if (sorts.has("text")) sorts.delete("choice");
  if (sorts.size > 1) {
    refuse(
      `this can be ${describe({ ...none(), sort: form.sort })} or ${describe(value)}, and a handler needs to know which`,
      "Give it one type, as Boolean(x) or Number(x) do, or use if and else.",
    );
  }
  const [sort = "none"] = sorts;
  const { low, high } = boundsOf(form.low, form.high, value.low, value.high);
  const wide = { low: low < 0n ? SIGNED.low : 0n, high: high > SIGNED.high ? UNSIGNED.high : SIGNED.high };
  const isNumber = sort === "number" || sort === "bigint";
  const blank = value.sort === "none" || (!value.like && value.low === 0n && value.high === 0n);
  const shown = form.shown ?? (blank ? undefined : value.shown);
  const mixed = form.mixed || (!blank && (!value.like || !isDeepStrictEqual(value.shown, shown)));
  return {
    kind: "word",
    sort,
    ...held(changes && isNumber ? wide : { low, high }),
    optional: form.optional || value.state !== undefined,
    mixed,
    shown: mixed ? undefined : shown,
    like: mixed ? undefined : (form.like ?? value.like),
    choices: sort === "choice" ? new Set([...(form.choices ?? []), ...(value.choices ?? [])]) : undefined,
  };
}

export class Cell {
  private readonly key: string;
  private readonly value: Variable;
  private readonly state: Variable;

  /** @param changes it is a variable, which may get a value that was computed from its own */
  constructor(
    private readonly run: Run,
    name = "",
    private readonly changes = false,
  ) {
    const { node } = run.place;
    this.key = `${run.trail} ${node.start} ${node.end} ${name}`;
    this.value = run.code.mutable(0);
    this.state = run.code.mutable(0);
  }

  private get form(): Form {
    return this.run.forms.get(this.key) ?? EMPTY;
  }

  set(given: Plain): void {
    const { run } = this;
    const copies = isString(given) && (this.form.sort === "text" || given.kind === "data");
    if ((copies || (given.kind === "word" && given.sort === "text")) && this.changes && run.rounds > 1) {
      refuse("a variable cannot carry a string of the program round a loop", "Use a const inside the loop.");
    }
    const isFraction = given.kind === "constant" && typeof given.value === "number";
    const value =
      (copies ? keepText(run, given) : isFraction ? numeric(run, given) : wordOf(run, given)) ??
      refuse(`a handler cannot choose ${describe(given)} while it runs`, "Use it in each branch of an if instead.");
    const form = joined(this.form, value, this.changes);
    run.unsettled ||= signature(form) !== signature(this.form);
    run.forms.set(this.key, form);
    run.code.set(this.value, form.sort === "text" ? value.word : narrowed(run, value, form));
    run.code.set(this.state, stateOr0(value.state));
  }

  get(): Word {
    const { code } = this.run;
    const { optional, mixed: _, ...form } = this.form;
    return { ...form, word: code.let(this.value), state: optional ? code.let(this.state) : undefined };
  }
}
