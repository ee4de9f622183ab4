/** Any value that fits as one word with a state: to compute with, to keep in a variable, or to send. */
import { and, eq, gtu, ne, word } from "../../compile/ir/words.ts";
import type { Fail } from "../../compile/values/fetch.ts";
import type { Bound } from "../../compile/values/place.ts";
import type { Expr } from "../../model/expression.ts";
import { Fault } from "../../model/payload.ts";
import { S64, U64, type ValueType } from "../../model/types.ts";
import type { Run } from "../translate/run.ts";
import { exactly, held, within } from "./integers.ts";
import { describe, labelOf, none, type Plain, refuse, SIGNED, type Word } from "./value.ts";

export const NOT_A_NUMBER: Word = { ...none(Fault.notANumber), sort: "number" };

export function choice(run: Run, text: string): Word {
  const number = BigInt(run.setting.strings.numberOf(text));
  return { kind: "word", sort: "choice", ...exactly(number), choices: new Set([text]) };
}

/** Nothing if it is not one of the things that a word holds. */
export function wordOf(run: Run, value: Plain): Word | undefined {
  if (value.kind === "word") return value;
  if (value.kind === "label") {
    run.fact(value.of, (site) => run.setting.strings.numberOf(labelOf(site, value)));
    return choice(run, labelOf(run.hit.site, value));
  }
  if (value.kind !== "constant") return undefined;
  const given = value.value;
  if (given === undefined) return none();
  if (given === null) return { ...none(Fault.isNull), sort: "choice", choices: new Set() };
  if (typeof given === "string") return choice(run, given);
  if (Number.isNaN(given)) return NOT_A_NUMBER;
  const sort = typeof given;
  if (sort !== "boolean" && sort !== "bigint" && (sort !== "number" || !Number.isInteger(given))) return undefined;
  const integer = exactly(BigInt(given as number));
  return within(integer, held(integer)) ? { kind: "word", sort, ...integer } : undefined;
}

/** As an operand of arithmetic. */
export function numeric(run: Run, value: Plain): Word {
  const found = wordOf(run, value);
  if (found && ["number", "bigint", "boolean", "none"].includes(found.sort)) return found;
  if (value.kind === "constant" && ["number", "bigint"].includes(typeof value.value)) {
    refuse(
      `a handler computes with integers of up to 64 bits, and ${value.value} is not one`,
      "For a fraction, multiply and then divide, as in Math.round((x * 3) / 4). For Infinity, use Number.MAX_SAFE_INTEGER.",
    );
  }
  const what = describe(value);
  const advice: Readonly<Record<string, string>> = {
    "a string": "Emit the parts, and join them in a listener.",
    "an enum": "Compare it with one of its names, or give the probe its number, as in n=state:s32.",
    "a floating-point number": "Compare it or emit it, and compute in a listener.",
  };
  return refuse(`a handler cannot compute with ${what}`, advice[what] ?? "Name a member or an item that is a number.");
}

/** Runs code that may fail. Its words are then 0, and the state says why. */
export function attempted(run: Run, count: number, body: (fail: Fail) => Expr[]): { words: Expr[]; state?: Expr } {
  const { code } = run;
  const kept = Array.from({ length: count }, () => code.mutable(0));
  const state = code.mutable(0);
  let fails = false;
  const direct = code.block((end) => {
    const words = body((fault) => {
      fails = true;
      code.set(state, fault);
      code.jump(end);
    });
    if (!fails) return words.map((one) => code.let(one));
    words.forEach((one, index) => void code.set(kept[index]!, one));
    return undefined;
  });
  return direct ? { words: direct } : { words: kept, state };
}

export const isNullish = (state: Expr): Expr => and(ne(state, 0), ne(state, Fault.notANumber));
export const isUndefined = (state: Expr): Expr => and(gtu(state, Fault.isNull), ne(state, Fault.notANumber));
export const isNull = (state: Expr): Expr => eq(state, Fault.isNull);

export function inOneWord(name: string, type: ValueType, value: Expr, fault?: Expr): Bound {
  const pieces = type.size === 0 ? [] : [{ offset: 0, size: type.size, value }];
  return { name, type, place: { kind: "pieces", pieces }, ...(fault && { fault }) };
}

const KEPT_TEXT: ValueType = { kind: "text", size: 8, pointer: 0, extent: { kind: "terminated" }, space: "own" };

export function boundOf(run: Run, name: string, value: Word): Bound {
  const { sort, state, shown } = value;
  if (sort === "text") return { ...inOneWord(name, KEPT_TEXT, value.word, state), origin: run.room };
  const integer = value.high > SIGNED.high ? U64 : S64;
  const own =
    sort === "choice" ? run.setting.strings.type : sort === "boolean" ? ({ kind: "bool", size: 1 } as const) : integer;
  return inOneWord(name, shown ?? own, value.word, state);
}

export const stateOr0 = (state: Expr | undefined): Expr => state ?? word(0);
