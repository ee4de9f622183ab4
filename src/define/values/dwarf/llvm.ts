/**
 * Makes up for a fault of LLVM's. Where a value is passed by a hidden pointer, and that pointer on the stack, it
 * gives the pointer's slot as the place of the value itself.
 */
import type { Die } from "../../../binary/dwarf/types.ts";
import { type Expr, load } from "../../../model/expression.ts";
import { inMemory, type Location } from "../operand.ts";
import { shapeOf } from "../shape.ts";
import { isByLlvm, isUnconventional } from "./alterations.ts";
import { signatureOf } from "./signature.ts";
import type { SiteFrame } from "./site-frame.ts";
import { sourceType } from "./types.ts";

const INTEGER_REGISTERS = 6;

/** Rust's own convention copies no aggregate to the stack, but that of an `extern "C"` function does. */
function overflowsRustRegisters(func: Die): boolean {
  if (!/^_[ZR]/.test(func.linkageName ?? "")) return false;
  const { parameters, results } = signatureOf(func);
  const words = parameters.map(shapeOf).flatMap((shape) => {
    if (!shape?.leaves || shape.aggregate) return shape?.size === 0 ? 0 : 1;
    return shape.leaves.map((leaf) => (leaf.kind === "integer" ? Math.ceil(leaf.size / 8) : 0));
  });
  const hidden = Number((results[0]?.size ?? 0) > 8);
  return isUnconventional(func) || words.reduce((sum, count) => sum + count, hidden) > INTEGER_REGISTERS;
}

function goesByPointer(variable: Die, func: Die): boolean {
  const type = sourceType(variable.type);
  if (func.unit.language !== "rust") return type.kind === "struct" && type.passedByReference?.() === true;
  return type.size > 8 && shapeOf(type)?.aggregate === true && overflowsRustRegisters(func);
}

function split(address: Expr): { register?: number; offset: bigint } {
  if (address.op === "register") return { register: address.number, offset: 0n };
  if (address.op !== "binary" || address.operator !== "add" || address.right.op !== "const") return { offset: 0n };
  return { register: address.left.op === "register" ? address.left.number : undefined, offset: address.right.value };
}

function isInCallersFrame(frame: SiteFrame, address: Expr): boolean {
  const [place, top] = [split(address), split(frame.canonicalFrameAddress())];
  return place.register !== undefined && place.register === top.register && place.offset >= top.offset;
}

export function repairedForLlvm(frame: SiteFrame, variable: Die, location: Location): Location {
  const { subprogram } = frame;
  if (location.kind !== "memory" || split(location.address).register === undefined) return location;
  if (!subprogram || !isByLlvm(subprogram) || !goesByPointer(variable, subprogram)) return location;
  if (!isInCallersFrame(frame, location.address)) return location;
  return inMemory(load(location.address, 8, location.space), frame.space);
}
