/** Where inlined copies are entered. DWARF gives each one entry, though unrolling a loop or a branch makes several. */
import { takenAt } from "../../arch/x86/entry.ts";
import { flowOf } from "../../arch/x86/flow.ts";
import { Flow } from "../../arch/x86/opcodes.ts";
import type { Binary } from "../../binary/binary.ts";
import { At } from "../../binary/dwarf/constants.ts";
import type { Die, LineRow } from "../../binary/dwarf/types.ts";
import type { Address } from "../../model/address.ts";
import type { Reentry } from "../../model/plan.ts";
import type { Spot } from "../spot.ts";
import { entryOf, hostOf, type Instance, inlinedIn, spotOf } from "./instance.ts";

export class InlineEntries {
  private readonly rows = new Map<Die, LineRow[]>();
  private readonly marked = new Map<Die, Map<Die, Map<Die, LineRow[]>>>();

  constructor(private readonly binary: Binary) {}

  spotsOf(instance: Instance): Spot[] {
    const copy = instance.die!;
    const view = copy.number(At.GNU_entry_view);
    const others = view === undefined ? [] : (this.markersOf(copy).get(copy) ?? []);
    const entries = new Map<Address, number | undefined>(others.map((row) => [row.address, row.view]));
    entries.set(instance.entry, view);
    return [...entries].map(([entry, at]) => {
      const reentries = this.loopsTo(copy, entry);
      return {
        ...spotOf({ ...instance, entry }, "entry"),
        ...(at !== undefined && { view: at }),
        ...(reentries.length > 0 && { reentries }),
      };
    });
  }

  /** gcc marks each entry with a statement at the function's declaration. These are those rows, by their copy. */
  private markersOf(copy: Die): Map<Die, LineRow[]> {
    const host = hostOf(copy);
    const byOrigin = this.marked.get(host) ?? new Map<Die, Map<Die, LineRow[]>>();
    this.marked.set(host, byOrigin);
    const known = byOrigin.get(copy.origin);
    if (known) return known;
    const { declLine, declFile } = copy;
    const column = copy.number(At.decl_column);
    const rows = this.statementsOf(host).filter((row) => row.line === declLine && row.column === column);
    const markers = new Map<Die, LineRow[]>();
    byOrigin.set(copy.origin, markers);
    if (rows.length < 2) return markers;
    // Instances of one template are declared at the same place.
    const copies = inlinedIn(host).filter((one) => one.declLine === declLine && one.declFile === declFile);
    const entries = new Set([host, ...copies].map((one) => one.entry));
    for (const row of rows) {
      if (row.file !== declFile || entries.has(row.address)) continue;
      const owner = copies.findLast((one) => one.contains(row.address)) ?? this.nextCopy(copies, row.address);
      if (owner && !markers.get(owner)?.push(row)) markers.set(owner, [row]);
    }
    return markers;
  }

  /** The instruction at a marker may be the caller's. The copy is then the one whose code comes next, with no jump. */
  private nextCopy(copies: readonly Die[], address: Address): Die | undefined {
    if (this.binary.machine !== "x86-64") return undefined;
    const decoder = flowOf(this.binary).pieceAt(address)?.decoder;
    for (let at = address; decoder?.decode(at); at = decoder.next) {
      const owner = copies.findLast((one) => one.contains(at));
      if (owner || decoder.flow !== Flow.next)
        return owner?.ranges.some(({ start }) => start === owner.entry && start === at) ? undefined : owner;
    }
    return undefined;
  }

  private statementsOf(host: Die): LineRow[] {
    const known = this.rows.get(host);
    if (known) return known;
    const rows = host.ranges.flatMap((range) => host.unit.lines.rowsIn(range).filter((row) => row.statement));
    this.rows.set(host, rows);
    return rows;
  }

  /** The jumps of a copy's own code back to its entry: a loop in the function, rather than one around the call. */
  private loopsTo(copy: Die, entry: Address): Reentry[] {
    const start = this.binary.machine === "x86-64" ? entryOf(this.binary, hostOf(copy)) : undefined;
    if (start === undefined) return [];
    const flow = flowOf(this.binary);
    const jumps = flow.partsOf(start).flatMap((part) => part.jumps.filter(({ target }) => target === entry));
    const own = jumps.filter(
      ({ address }) => address >= entry && copy.contains(address) && this.isOwnLoop(copy, address),
    );
    return own.map(({ address }) => ({ address, taken: takenAt(flow, address) }));
  }

  /** A caller's loop that tests the result can branch from the copy's code, but passes a statement of its own first. */
  private isOwnLoop(copy: Die, jump: Address): boolean {
    const last = this.statementsOf(hostOf(copy)).findLast(({ address }) => address <= jump && jump - address < 256);
    if (!last) return true;
    const own = [copy, ...inlinedIn(copy)].some(
      (one) => one.declFile === last.file && (one.declLine ?? 0) <= last.line,
    );
    const caller = hostOf(copy);
    const callers = caller.declFile === last.file && (caller.declLine ?? 0) <= last.line;
    return own && !(callers && (copy.declFile !== last.file || (caller.declLine ?? 0) > (copy.declLine ?? 0)));
  }
}
