/** A probe as a tree: `[[GROUP:]EVENT=]POINT [[NAME=]VALUE[:TYPE]]...`. */
import type { Address } from "./address.ts";

export interface Probe {
  /** As typed. */
  readonly text: string;
  readonly group?: string;
  readonly event?: string;
  readonly point: Point;
  readonly values: readonly ValueSpec[];
}

export type Point = FunctionPoint | SourcePoint | AddressPoint | MarkerPoint;

/** `FUNC[@SRC][:LINE|+OFFSET|%return|;PATTERN]`. */
export interface FunctionPoint {
  readonly kind: "function";
  /** Without quotes or escapes. */
  readonly name: string;
  /** Present if the name has unquoted wildcards. An exact name still wins over it. */
  readonly glob?: string;
  /** The end of a source file's path, which may be a glob; or a symbol version. */
  readonly source?: string;
  readonly at: Position;
}

export type Position =
  | { readonly kind: "entry" }
  /** `+OFFSET%return` names the function that starts there. */
  | { readonly kind: "return"; readonly offset?: number }
  | { readonly kind: "offset"; readonly offset: number }
  | SourcePosition;

export type SourcePosition =
  /** In a function, line 0 is the one that declares it. */
  | { readonly kind: "line"; readonly line: number }
  /** A glob for the whole text of a line, in which spaces do not count. */
  | { readonly kind: "pattern"; readonly pattern: string };

/** `SRC:LINE` or `SRC;PATTERN`. */
export interface SourcePoint {
  readonly kind: "source";
  readonly source: string;
  readonly at: SourcePosition;
}

/** `0xADDRESS[%return]`, as linked. */
export interface AddressPoint {
  readonly kind: "address";
  readonly address: Address;
  readonly at: { readonly kind: "entry" | "return" };
}

/** `%sdt_PROVIDER:NAME`. Both parts are globs, and the provider is kept without `sdt_`. */
export interface MarkerPoint {
  readonly kind: "marker";
  readonly provider: string;
  readonly name: string;
}

/** `[NAME=]VALUE[:TYPE][@user]`. */
export interface ValueSpec {
  /** The VALUE as typed, without NAME, TYPE or `@user`. */
  readonly text: string;
  /** Its key in a hit's values is `name ?? text`. */
  readonly name?: string;
  readonly value: ValueNode;
  readonly type?: TypeSpec;
  /** `@user`: in the kernel, the last pointer that is followed leads to the process's memory. */
  readonly user?: true;
  /** It is no error if no site has it. */
  readonly optional?: true;
}

/** The words that follow `$`. `params` and `vars` stand only as a whole VALUE, with no NAME or TYPE. */
export const SPECIAL_VALUES = ["retval", "params", "vars", "comm", "pid", "tid", "duration", "stack"] as const;
export type SpecialValue = (typeof SPECIAL_VALUES)[number];

export type ValueNode =
  /** The name may hold `::`. Go's `main.count` comes as the member `count` of a variable `main`. */
  | { readonly kind: "variable"; readonly name: string }
  /** `%di`, without the sign. */
  | { readonly kind: "register"; readonly name: string }
  /** `$argN`, from 1. */
  | { readonly kind: "argument"; readonly index: number }
  /** `$stackN`: the Nth word on the stack, from 0. `$stack` alone is the stack pointer. */
  | { readonly kind: "stackSlot"; readonly index: number }
  | { readonly kind: "special"; readonly name: SpecialValue }
  /** `@SYMBOL[+|-OFFSET]`: what is stored at a global. */
  | { readonly kind: "symbol"; readonly name: string; readonly offset: number }
  /** `@0xADDRESS`: what is stored at that address of the running target. */
  | { readonly kind: "absolute"; readonly address: bigint }
  /** `@+OFFSET`: what is stored where that offset of the probed file is mapped. */
  | { readonly kind: "fileOffset"; readonly offset: number }
  /** `\42`. */
  | { readonly kind: "immediate"; readonly value: bigint }
  /** `\"text"`. */
  | { readonly kind: "immediateText"; readonly value: string }
  /** `+8(%di)` and `+u8(%di)`: what is stored at `base` plus so many bytes. */
  | { readonly kind: "fetch"; readonly base: ValueNode; readonly offset: number; readonly user?: true }
  /** `base.name`, or `base->name` if `arrow`. A tuple's member is named by its number. */
  | { readonly kind: "member"; readonly base: ValueNode; readonly name: string; readonly arrow: boolean }
  /** `base[3]`, `base[-1]` (the index is an `immediate`) or `base[i]`. */
  | { readonly kind: "index"; readonly base: ValueNode; readonly index: ValueNode }
  | { readonly kind: "dereference"; readonly base: ValueNode }
  | { readonly kind: "addressOf"; readonly base: ValueNode }
  /** The last two have no syntax: handlers make them. This one is a VALUE with its TYPE, as the start of a path. */
  | { readonly kind: "whole"; readonly spec: ValueSpec }
  /** An IR variable: a signed integer, or a pointer with the type of `like`. */
  | { readonly kind: "supplied"; readonly id: number; readonly like?: ValueNode };

export type TypeSpec = ElementType & {
  /** As typed, which is how tracefs spells it too. */
  readonly text: string;
  /** `TYPE[N]`. */
  readonly count?: number;
};

export type ElementType =
  /** `s32`, `u8`, `x64`. A bare `s`, `u` or `x` has no `size`, and keeps the value's own. Sizes are in bytes. */
  | { readonly kind: "integer"; readonly style: "s" | "u" | "x"; readonly size?: 1 | 2 | 4 | 8 }
  /** `f32`, `f64`. */
  | { readonly kind: "float"; readonly size: 4 | 8 }
  /** `bWIDTH@SHIFT/BITS`; `size` is in bytes. */
  | { readonly kind: "bitfield"; readonly width: number; readonly shift: number; readonly size: 1 | 2 | 4 | 8 }
  | { readonly kind: "string" | "ustring" | "char" | "symbol" | "symstr" };

export function isReturn(point: Point): boolean {
  return point.kind !== "marker" && point.at.kind === "return";
}

/** Whether it is `$params` or `$vars`. */
export function isGroup(node: ValueNode): boolean {
  return node.kind === "special" && (node.name === "params" || node.name === "vars");
}
