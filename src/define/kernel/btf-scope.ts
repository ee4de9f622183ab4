/** What can be named at a kernel site without DWARF: parameters by BTF's prototypes and the calling convention. */
import type { Binary } from "../../binary/binary.ts";
import type { Btf } from "../../binary/btf/btf.ts";
import type { Address } from "../../model/address.ts";
import { scopeAt } from "../values/binary-scope.ts";
import { parameterLocations, resultLocations } from "../values/convention.ts";
import { type Operand, UnknownValue } from "../values/operand.ts";
import type { ValueScope, Variable } from "../values/scope.ts";
import { sourceType } from "./btf-types.ts";

/**
 * BTF goes by name alone. So it says nothing of a name that several functions have, nor of a clone such as
 * `f.isra.0`, whose parameters the compiler changed.
 */
function prototypeAt(btf: Btf, binary: Binary, address: Address) {
  for (const { name } of binary.symbols.at(address)) {
    const [id, ...others] = btf.findOwn("function", name);
    const declared = id === undefined ? undefined : btf.type(id);
    if (declared?.kind !== "function" || others.length > 0 || binary.symbols.named(name).length > 1) continue;
    const prototype = btf.type(declared.type);
    if (prototype.kind === "prototype") return prototype;
  }
  return undefined;
}

/** Nothing unless the address is the entry of a function that BTF describes. */
export function btfScope(
  btf: Btf | undefined,
  binary: Binary,
  address: Address,
  isReturn: boolean,
): ValueScope | undefined {
  const prototype = btf && prototypeAt(btf, binary, address);
  if (!btf || !prototype) return undefined;
  const bare = scopeAt({ binary, address, kind: isReturn ? "return" : "entry", kernel: true });
  const named = prototype.parameters.filter(({ type }) => type !== 0);
  const results = prototype.result === 0 ? [] : [sourceType(btf, prototype.result)];
  const signature = { parameters: named.map(({ type }) => sourceType(btf, type)), results };
  const locations = parameterLocations(binary.machine, signature, "kernel");
  const parameters = signature.parameters.map(
    (type, index): Operand => ({ type, location: locations[index]!, ...(isReturn && { atEntry: true }) }),
  );
  const variables = named.map(
    ({ name }, index): Variable => ({
      name: name || `arg${index + 1}`,
      parameter: true,
      operand: () => parameters[index]!,
    }),
  );
  return {
    ...{ machine: binary.machine, space: "kernel", name: bare.name, isReturn, variables: () => variables },
    global: (name) => bare.global(name),
    argument: (position) => parameters[position - 1] ?? bare.argument(position),
    result: () => {
      if (!results[0]) throw new UnknownValue(`${bare.name} returns nothing`);
      return { type: results[0], location: resultLocations(binary.machine, signature, "kernel")[0]! };
    },
  };
}
