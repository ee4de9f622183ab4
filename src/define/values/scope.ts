/** What can be named at one site. DWARF, BTF, USDT notes and tracepoint formats each give one. */
import type { Machine } from "../../binary/elf/types.ts";
import type { Expr } from "../../model/expression.ts";
import type { Operand } from "./operand.ts";

export interface Variable {
  readonly name: string;
  readonly parameter: boolean;
  readonly operand: () => Operand;
  /** The operand's type, where that is quicker to tell than its place. */
  readonly type?: () => Operand["type"];
}

export interface ValueScope {
  readonly machine: Machine;
  /** Where the site's pointers point. */
  readonly space: "user" | "kernel";
  /** For messages: `parse_header`, `sched:sched_switch`. */
  readonly name: string;
  readonly isReturn: boolean;
  /** Parameters in their order, then locals. No two have the same name. */
  variables(): readonly Variable[];
  /** Asked only for a name that is none of `variables`. */
  global(name: string): Operand | undefined;
  /** For `@+OFFSET`: where that offset of the site's file is in memory. */
  fileAddress?(offset: number): Expr | undefined;
  /** `$argN`, from 1. It and `result` throw `UnknownValue` where the site has no such thing. */
  argument(position: number): Operand;
  /** `$retval`. Asked only at a return. */
  result(): Operand;
  /** Set where nothing describes the site's variables: why, and what to do about it. */
  readonly undescribed?: { readonly cause: string; readonly next: string };
}
