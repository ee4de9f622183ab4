/** Calls of kernel functions end at the kernel's own return probe, since no exception or moving stack can upset it. */
import { X86 } from "../../arch/registers.ts";
import type { Address } from "../../model/address.ts";
import { binary, constant, register } from "../../model/expression.ts";
import type { Call } from "../../model/plan.ts";

export function kernelCall(address: Address, object: number): Call {
  // The return probe replaces the return address, and runs once that has been popped.
  const [frame, caller] = [register(X86.sp), constant(0)];
  return {
    entry: { address, frame, caller },
    exits: [{ object, address, onReturn: true, frame: binary("sub", frame, 8), caller }],
  };
}
