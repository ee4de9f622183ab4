/** `$retval`. */
import { alignUp } from "../../../model/address.ts";
import { VALUE_SIZE_LIMIT } from "../../../model/types.ts";
import { resultLocations } from "../convention.ts";
import { absent, type Location, type Operand, partsOf, UnknownValue } from "../operand.ts";
import type { SourceMember, SourceType } from "../source-type.ts";
import { keepsResult } from "./alterations.ts";
import type { FunctionAtSite } from "./function.ts";
import { hasUnlistedParameters, UNLISTED } from "./go.ts";
import { signatureOf } from "./signature.ts";
import { resultsOf } from "./visible.ts";

/** Go's several results are the members of one struct, by their names or else their positions. */
function together(names: readonly string[], types: readonly SourceType[], locations: readonly Location[]): Operand {
  let size = 0;
  const members = types.map((type, index): SourceMember => {
    const offset = size;
    size += alignUp(type.size, 8);
    return { name: /^[~_]/.test(names[index]!) ? `${index}` : names[index]!, offset, type };
  });
  const parts = members.flatMap(({ type, offset }, index) =>
    partsOf(locations[index]!, Math.min(type.size, VALUE_SIZE_LIMIT) * 8, offset * 8),
  );
  const name = `(${types.map((one) => one.name).join(", ")})`;
  return { type: { kind: "struct", name, size, members: () => members }, location: { kind: "parts", parts } };
}

export function resultOf(func: FunctionAtSite): Operand {
  const { die, frame } = func;
  const { binary } = frame.site;
  const signature = signatureOf(die);
  const { results } = signature;
  if (results.length === 0)
    throw new UnknownValue(`${frame.site.function ?? die.name} returns nothing, so it has no $retval`);
  const locations = resultLocations(binary.machine, signature, frame.space).map((location) => {
    if (!keepsResult(binary, die, location))
      return absent("no caller is seen to use it, so the compiler may have dropped it");
    // Go's results on the stack come after its parameters there.
    return location.kind === "memory" && hasUnlistedParameters(binary, die) ? absent(UNLISTED) : location;
  });
  if (results.length === 1) return { type: results[0]!, location: locations[0]! };
  return together(
    resultsOf(die).map((one) => one.name?.replace("&", "") ?? "_"),
    results,
    locations,
  );
}
