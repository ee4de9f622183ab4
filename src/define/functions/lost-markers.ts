/** When gcc copies a call for a branch that decides the callee's first test, that way in can lose its entry marker. */
import { flowOf } from "../../arch/x86/flow.ts";
import { Flow } from "../../arch/x86/opcodes.ts";
import type { Binary } from "../../binary/binary.ts";
import type { Die, LineRow } from "../../binary/dwarf/types.ts";
import type { Address } from "../../model/address.ts";
import { ownersOf } from "../lines/owners.ts";
import { type Paths, pathsOf } from "../lines/paths.ts";
import { hostOf } from "./instance.ts";

/** A branch is two bytes long, or six. */
const BRANCH_SIZES = [2, 6];

/**
 * The statements of a copy that only a branch of the caller leads to, on a path that passes no entry of the function.
 * @param entries of all the function's copies in the same subprogram
 */
export function unmarkedEntries(binary: Binary, copy: Die, entries: () => ReadonlySet<Address>): LineRow[] {
  if (binary.machine !== "x86-64" || copy.ranges.length < 2) return [];
  const owners = ownersOf(hostOf(copy));
  const candidates = copy.ranges.flatMap(({ start }) => {
    const [row] = owners.rowsAt(start);
    if (!row?.statement || start === copy.entry || row.line <= (copy.declLine ?? Infinity)) return [];
    const leadsHere = ({ address, target }: { address: Address; target: Address }) =>
      (target === start || BRANCH_SIZES.includes(start - address)) && !copy.contains(address);
    return owners.ownerOf(row) === copy && flowOf(binary).pieceAt(start)?.jumps.some(leadsHere) ? [row] : [];
  });
  const paths = candidates.length > 0 ? pathsOf(binary, owners.host) : undefined;
  const alone = candidates.filter(({ address }) => {
    const [from, other] = paths?.before(address) ?? [];
    return (
      other === undefined && from !== undefined && paths?.stepAt(from)?.flow === Flow.branch && !copy.contains(from)
    );
  });
  if (!paths || alone.length === 0) return [];
  const known = entries();
  const found = new Set(alone.map(({ address }) => address).filter((address) => !known.has(address)));
  const reached = reachedWithout(paths, new Set([...known, ...found]));
  return alone.filter(({ address }) => found.has(address) && reached.has(address));
}

/** All that control can get to from the function's start, going no further than any of the stops. */
function reachedWithout(paths: Paths, stops: ReadonlySet<Address>): Set<Address> {
  const reached = new Set([paths.start]);
  for (const at of reached) if (!stops.has(at)) for (const next of paths.after(at)) reached.add(next);
  return reached;
}
