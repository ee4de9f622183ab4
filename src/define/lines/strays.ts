/**
 * An optimiser moves a region's loads and arithmetic out of loops and above tests, where they run more or less often
 * than the source says. Its branches and calls stay, so they show where the region really is.
 */
import { Flow } from "../../arch/x86/opcodes.ts";
import type { LineRow } from "../../binary/dwarf/types.ts";
import type { Address } from "../../model/address.ts";
import type { Paths } from "./paths.ts";
import type { Region } from "./walk.ts";

const DECIDING: readonly Flow[] = [Flow.branch, Flow.call, Flow.indirectCall, Flow.indirectJump];

const known = new WeakMap<Paths, ReadonlyMap<Address, LineRow>>();

/** A function's branches and calls, each with its row. */
export function decisionsOf(paths: Paths, rows: readonly LineRow[]): ReadonlyMap<Address, LineRow> {
  if (known.has(paths)) return known.get(paths)!;
  const decisions = new Map<Address, LineRow>();
  for (const row of rows) {
    for (const { address, flow } of paths.stepsIn(row)) if (DECIDING.includes(flow)) decisions.set(address, row);
  }
  known.set(paths, decisions);
  return decisions;
}

/** Go gives the reload of a value the line of a use of it, wherever the reload is, and makes it no statement. */
export function withoutReloads(paths: Paths, rows: readonly LineRow[]): readonly LineRow[] {
  const works = (row: LineRow) => row.statement || paths.stepsIn(row).some((step) => !step.shuffles);
  return rows.some(works) ? rows.filter(works) : rows;
}

/** The rows that run just as often as a branch or a call of the region; all of them, if it has no such. */
export function withoutStrays(paths: Paths, { owners, rows, isOutside }: Region): readonly LineRow[] {
  const decisions = decisionsOf(paths, owners.rows);
  const isOthers = (address: Address) => decisions.has(address) && isOutside(decisions.get(address)!);
  const within = new Set<Address>();
  for (const [address, row] of decisions) if (row.line > 0 && !isOutside(row)) within.add(address);
  if (within.size === 0) return rows;
  // These lead on from the region's own decisions, with no others in between.
  for (const address of within) {
    for (const next of paths.after(address)) if (!isOthers(next)) within.add(next);
  }
  const fates = new Map(rows.map((row) => [row, fateOf(row.address)]));
  if (![...fates.values()].includes("anchored")) return rows;
  return rows.filter((row) => fates.get(row) === "anchored" || (fates.get(row) === "loose" && isPeeled(row)));

  /** Whether the next decision is the region's, and if so, whether other ways lead to it too. */
  function fateOf(address: Address): "anchored" | "bypassed" | "loose" {
    const seen = new Set([address]);
    let bypassed = false;
    for (const at of seen) {
      if (decisions.has(at) && !isOthers(at)) return bypassed ? "bypassed" : "anchored";
      const [next, other] = paths.after(at);
      if (next === undefined || other !== undefined) break;
      bypassed ||= paths.before(next).some((from) => from !== at && !within.has(from));
      seen.add(next);
    }
    return "loose";
  }

  /** A turn that was peeled off a loop may have had all its tests decided, but still repeats the stores. */
  function isPeeled(row: LineRow): boolean {
    const { address, line, column } = row;
    const stores = paths.stepsIn(row).some((step) => step.stores);
    const isTwin = (other: LineRow) => other.line === line && other.column === column && other.address !== address;
    return column > 0 && stores && rows.some(isTwin);
  }
}
