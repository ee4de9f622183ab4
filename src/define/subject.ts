/** What a probe is looked up in: a program, a library, the kernel or a module. */
import type { Binary } from "../binary/binary.ts";
import type { Address } from "../model/address.ts";
import type { Call, PlanObject } from "../model/plan.ts";
import type { ValueScope } from "./values/scope.ts";

export interface Subject {
  readonly object: PlanObject;
  readonly binary: Binary;
  /** Why nothing may be placed at an address. That skips a glob's match or an inlined copy, and fails anything else. */
  refusal?(address: Address, name: string, viaGlob: boolean): string | undefined;
  /** What can be named at a site, where something other than the binary says so. */
  scopeAt?(address: Address, isReturn: boolean): ValueScope | undefined;
  /** How calls of the function at an address end, where its code is not searched for exits. */
  call?(entry: Address, object: number): Call;
}

export function fileSubject(binary: Binary): Subject {
  const { name, path, buildId, go } = binary;
  return { binary, object: { kind: "file", name, path, ...(buildId && { buildId }), ...(go && { go }) } };
}
