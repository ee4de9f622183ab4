/** What call-frame information says. Registers go by DWARF number. */
import type { Address } from "../../model/address.ts";
import type { Operation } from "../dwarf/types.ts";

export type CfaRule =
  | { readonly kind: "register"; readonly register: number; readonly offset: number }
  | { readonly kind: "expression"; readonly operations: readonly Operation[] };

/** Where the caller's value of a register is. An expression starts with the CFA on its stack. */
export type RegisterRule =
  | { readonly kind: "undefined" }
  /** Saved at CFA + offset; or, for `value-offset`, equal to that sum. */
  | { readonly kind: "offset" | "value-offset"; readonly offset: number }
  | { readonly kind: "register"; readonly register: number }
  | { readonly kind: "expression" | "value-expression"; readonly operations: readonly Operation[] };

/** The rules from `start` up to `end`. A register that has none is unchanged. */
export interface FrameRow {
  readonly start: Address;
  readonly end: Address;
  readonly cfa: CfaRule;
  readonly registers: ReadonlyMap<number, RegisterRule>;
}

/** One FDE: a function, or a detached part of one. It is there in stripped files too. */
export interface FrameEntry {
  readonly start: Address;
  readonly end: Address;
  readonly returnRegister: number;
  /** The frame of a signal's trampoline, whose caller was interrupted rather than calling. */
  readonly signal: boolean;
  rows(): readonly FrameRow[];
  /** Where exceptions resume in it. */
  landingPads(): readonly Address[];
}

/** .eh_frame and .debug_frame together. */
export interface CallFrames {
  entryAt(address: Address): FrameEntry | undefined;
  rowAt(address: Address): FrameRow | undefined;
  /** Every entry, sorted by address. */
  entries(): readonly FrameEntry[];
}
