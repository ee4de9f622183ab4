/** What compilers do to a function that only they call, while its debug information still gives the source's signature. */
import { flowOf } from "../../../arch/x86/flow.ts";
import { useOf } from "../../../arch/x86/liveness.ts";
import { Flow } from "../../../arch/x86/opcodes.ts";
import type { Binary } from "../../../binary/binary.ts";
import { At } from "../../../binary/dwarf/constants.ts";
import type { Die } from "../../../binary/dwarf/types.ts";
import type { Address } from "../../../model/address.ts";
import { walk } from "../../../model/expression.ts";
import type { Location } from "../operand.ts";
import { underlying } from "./type-names.ts";

const DW_CC_normal = 1;
const MOST_CALLERS = 64;

function isClone(binary: Binary, func: Die, kinds: RegExp): boolean {
  return func.entry !== undefined && binary.symbols.at(func.entry).some(({ name }) => kinds.test(name));
}

export function isByLlvm(die: Die): boolean {
  return /clang|LLVM/.test(die.unit.producer);
}

/** LLVM says so with DW_CC_nocall. */
export function isUnconventional(func: Die): boolean {
  return (func.number(At.calling_convention) ?? DW_CC_normal) !== DW_CC_normal;
}

export function mayPassOtherwise(binary: Binary, func: Die): boolean {
  return isUnconventional(func) || isClone(binary, func, /\.(isra|constprop|part|specialized|argprom)\b/);
}

function mayDropResult(binary: Binary, func: Die): boolean {
  return isUnconventional(func) || isClone(binary, func, /\.isra\b/);
}

/** Whether some caller takes a register from the function, or hands it on as its own result. */
function isTaken(binary: Binary, entry: Address, register: number, seen = new Set([entry])): boolean {
  const flow = flowOf(binary);
  return flow
    .transfersTo(entry)
    .slice(0, MOST_CALLERS)
    .some((address) => {
      const { flow: kind, next } = flow.decoderAt(address, 15)!;
      const use = kind === Flow.call ? useOf(binary, next, register) : "returned";
      const caller = use === "returned" ? binary.dwarf?.functionAt(address) : undefined;
      if (caller?.entry === undefined || !underlying(caller.type) || seen.has(caller.entry)) return use === "read";
      return !mayDropResult(binary, caller) || isTaken(binary, caller.entry, register, seen.add(caller.entry));
    });
}

/** A result that no caller uses is not computed, and its register holds something else. */
export function keepsResult(binary: Binary, func: Die, result: Location): boolean {
  if (!mayDropResult(binary, func) || func.entry === undefined || result.kind === "absent") return true;
  // LLVM keeps a hidden pointer to the result for as long as anything is written there.
  if (result.kind === "memory") return isUnconventional(func);
  if (binary.machine !== "x86-64") return false;
  return registersIn(result).every((register) => isTaken(binary, func.entry!, register));
}

/** LLVM's callers need not pass a parameter that the function never reads. gcc makes a clone for that. */
export function keepsParameter(binary: Binary, func: Die, parameter: Location): boolean {
  return !isByLlvm(func) || parameter.kind !== "parts" || isRead(binary, func, parameter);
}

function isRead(binary: Binary, { entry }: Die, location: Location & { kind: "parts" }): boolean {
  if (binary.machine !== "x86-64" || entry === undefined) return false;
  return registersIn(location).every((register) => useOf(binary, entry, register) === "read");
}

/** gcc may name, for the whole of a function, registers that its first instructions only move a parameter to. */
export function isMovedThere(binary: Binary, func: Die, stated: Location, passed: Location): boolean {
  if (isByLlvm(func) || stated.kind !== "parts" || passed.kind !== "parts") return false;
  if (registersIn(stated).every((register) => registersIn(passed).includes(register))) return false;
  return isRead(binary, func, passed) && !isRead(binary, func, stated);
}

function registersIn({ parts }: Location & { kind: "parts" }): number[] {
  const registers = new Set<number>();
  for (const part of parts) {
    if ("word" in part) walk(part.word, (node) => node.op !== "register" || Boolean(registers.add(node.number)));
  }
  return [...registers];
}
