/** What call-frame information says of the stack frame at an instruction. */
import type { Binary } from "../../binary/binary.ts";
import type { Address } from "../../model/address.ts";
import type { Expr } from "../../model/expression.ts";
import { Unknowable } from "./dwarf/arithmetic.ts";
import { SiteFrame } from "./dwarf/site-frame.ts";

/** The canonical frame address: the stack pointer as it was before the call. */
export function frameAddress(binary: Binary, address: Address): Expr | undefined {
  try {
    return new SiteFrame({ binary, address, kind: "point" }, undefined).canonicalFrameAddress();
  } catch (error) {
    if (error instanceof Unknowable) return undefined;
    throw error;
  }
}
