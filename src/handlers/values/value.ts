/** What an expression of a handler stands for while the handler is compiled. */
import type { Function as FunctionNode } from "acorn";
import { word } from "../../compile/ir/words.ts";
import type { Bound } from "../../compile/values/place.ts";
import { SondeError } from "../../model/errors.ts";
import type { Expr } from "../../model/expression.ts";
import { Fault } from "../../model/payload.ts";
import type { Site } from "../../model/plan.ts";
import type { Read } from "../../model/request.ts";
import type { ValueType } from "../../model/types.ts";
import type { Place } from "../translate/run.ts";
import type { Scope } from "../translate/scope.ts";

/** An integer and its bounds. They never need more than the word can tell: it is signed unless `high` is 2^63 or more. */
export interface Integer {
  readonly word: Expr;
  readonly low: bigint;
  readonly high: bigint;
}

/**
 * `choice` is one of the script's own strings, by number. `text` is a `Link` to a copy in the handler's room.
 * `none` is never there, as a variable is that was optimised out, so it may stand wherever any other sort may.
 */
export type Sort = "number" | "bigint" | "boolean" | "choice" | "text" | "stack" | "none";

export interface Word extends Integer {
  readonly kind: "word";
  readonly sort: Sort;
  /** 0, or a `Fault`: `isNull` is null, `notANumber` is NaN, and the others are undefined. Then the word is 0. */
  readonly state?: Expr | undefined;
  /** The program's own type, while the value is unchanged. */
  readonly shown?: ValueType | undefined;
  /** The program's variable that it is, or has the type of. */
  readonly like?: Route | undefined;
  readonly choices?: ReadonlySet<string> | undefined;
}

export type Route = Pick<Read, "root" | "steps">;

/** A variable of the program or a part of one. It is read only where its value is needed. */
export interface Path extends Route {
  readonly kind: "path";
  /** By step. */
  readonly supplied: ReadonlyMap<number, Word>;
  /** Where its last step was written. */
  readonly place: Place;
  readonly read?: Plain;
}

/** A value of the program that is no integer: text, a float, an enum, a structure. */
export interface Data {
  readonly kind: "data";
  readonly bound: Bound;
}

export interface Constant {
  readonly kind: "constant";
  readonly value: unknown;
}

/** Written in the handler, or a table's entry, which has a `state`. */
export interface Literal {
  readonly kind: "object";
  readonly members: ReadonlyMap<string, Value>;
  readonly state?: Expr;
}

export interface List {
  readonly kind: "list";
  readonly items: readonly Value[];
}

export interface Closure {
  readonly kind: "closure";
  readonly node: FunctionNode;
  readonly scope: Scope;
}

/** Text that each site has its own of, such as its function's name. */
export interface Label {
  readonly kind: "label";
  readonly of: "event" | "function" | "file";
}

export type Plain = Constant | Word | Data | Literal | List | Closure | Label | { readonly kind: "hit" | "vars" };
/** A division that is yet to be rounded. */
export interface Ratio {
  readonly kind: "ratio";
  readonly dividend: Word;
  readonly divisor: Word;
  readonly place: Place;
}

/** The stack is unwound only where it is used. */
export type Value = Plain | Path | Ratio | { readonly kind: "stack" };

export const SIGNED = { low: -(2n ** 63n), high: 2n ** 63n - 1n } as const;
export const UNSIGNED = { low: 0n, high: 2n ** 64n - 1n } as const;

export const known = (value: unknown): Constant => ({ kind: "constant", value });
export const UNDEFINED = known(undefined);

export function truth(test: Expr): Word {
  return { kind: "word", sort: "boolean", word: test, low: 0n, high: 1n };
}

export function none(fault: number = Fault.unavailable): Word {
  return { kind: "word", sort: "none", word: word(0), low: 0n, high: 0n, state: word(fault) };
}

export function labelOf(site: Site, { of }: Label): string {
  return site[of] ?? "";
}

export function refuse(cause: string, next?: string): never {
  throw new SondeError(cause, next);
}

const SORTS: Readonly<Record<Sort, string>> = {
  number: "a number",
  bigint: "a bigint",
  boolean: "a boolean",
  choice: "a string",
  text: "a string",
  stack: "a stack",
  none: "undefined",
};

const TYPES: Partial<Record<ValueType["kind"], string>> = {
  text: "a string",
  chars: "a string",
  float: "a floating-point number",
  enum: "an enum",
  bits: "an enum",
  int: "a 128-bit integer",
  array: "an array",
  sequence: "an array",
};

/** For messages. */
export function describe(value: Plain): string {
  switch (value.kind) {
    case "constant":
      if (Object(value.value) === value.value) return typeof value.value === "function" ? "a function" : "an object";
      return typeof value.value === "string" ? "a string" : `${String(value.value)}`;
    case "word":
      return SORTS[value.sort];
    case "data":
      return TYPES[value.bound.type.kind] ?? "a structure";
    case "label":
      return "a string";
    case "list":
      return "an array";
    case "closure":
      return "a function";
    default:
      return "an object";
  }
}
