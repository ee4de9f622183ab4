/** What tells one open call from all others, at the places where a call starts and ends. */
import { binary, constant, type Expr, load, register } from "../../model/expression.ts";
import type { FrameKey } from "../../model/plan.ts";
import { X86 } from "../registers.ts";

export const RETURN_ADDRESS_SIZE = 8;

/** Go's ABI: the current `g` is in r14, and just below the thread pointer. Its second word is its stack's top. */
const GO_STACK_TOP = 8;
/** The high half of a key names the goroutine, and the low half falls with the depth, as a stack pointer does. */
const GO_DEPTH_BITS = 32;
/** No two of Go's `g` start within the same 256 bytes. */
const GO_SPARE_BITS = 8;

/** In Go's assembly, r14 may hold anything. */
export type FrameStyle = "native" | "go" | "go-assembly";

/** @param slot where the return address is */
export function frameKey(style: FrameStyle, slot: Expr): FrameKey {
  const caller = load(slot, 8, "mapped");
  if (style === "native") return { frame: slot, caller };
  const g = style === "go" ? register(X86.r14) : load(binary("add", register(X86.fsBase), -8), 8, "user");
  const depth = binary("sub", load(binary("add", g, GO_STACK_TOP), 8, "user"), slot);
  return {
    frame: binary("sub", binary("shl", binary("shr", g, GO_SPARE_BITS), GO_DEPTH_BITS), depth),
    caller: constant(0),
  };
}

/** At an entry or a `ret`. */
export const SLOT_AT_EDGE: Expr = register(X86.sp);

/** Just after a call has returned. The address is still there, since signals spare the red zone. */
export function slotAfterCall(): Expr {
  return binary("add", register(X86.sp), -RETURN_ADDRESS_SIZE);
}
