/** What the code timeline tells: each change to machine code, and the probe that it belongs to. */
import { type Address, formatAddress } from "./address.ts";
import type { CodeSymbol, Poke, Time } from "./records.ts";

export type Step =
  | "slot"
  | "breakpoint"
  | "trampoline"
  | "jump"
  | "unjump"
  | "free-trampoline"
  | "restore"
  | "free-slot"
  | "ftrace"
  | "other";

/** A place in code, by the function or out-of-line page that held it at the time, if that is known. */
export interface CodePlace {
  readonly pid?: number;
  readonly address: Address;
  readonly symbol?: string;
  readonly offset?: number;
}

export interface Instruction {
  readonly address: Address;
  /** In hex. A byte that is not known is `??`. */
  readonly bytes: string;
  readonly text: string;
}

export interface CodeChange extends CodePlace {
  readonly time: Time;
  readonly old: Poke["old"];
  readonly new: Poke["new"];
  readonly step: Step;
  /** Where the probe is that this is a step of. The steps of one life of a probe share the object. */
  readonly probe?: CodePlace;
  /** What earlier pokes had left here, in hex, if `old` disagrees: a change in between was not recorded. */
  readonly gap?: string;
}

export interface ShownChange extends CodeChange {
  readonly oldCode: readonly Instruction[];
  readonly newCode: readonly Instruction[];
}

/** The whole timeline, disassembled. Every list is in time order. */
export interface CodeReport {
  readonly probes: readonly { readonly place: CodePlace; readonly changes: readonly ShownChange[] }[];
  /** Changes that belong to no probe. */
  readonly unrelated: readonly CodeChange[];
  readonly symbols: readonly CodeSymbol[];
}

export function placeText({ address, symbol, offset }: CodePlace): string {
  return symbol === undefined ? formatAddress(address) : `${symbol}${offset ? `+${offset}` : ""}`;
}
