/** Finds the rows with which gcc marks each entry of an inlined copy, and says which copy each is for. */
import { flowOf } from "../../arch/x86/flow.ts";
import { Flow } from "../../arch/x86/opcodes.ts";
import type { Binary } from "../../binary/binary.ts";
import { At } from "../../binary/dwarf/constants.ts";
import type { Die, LineRow } from "../../binary/dwarf/types.ts";
import type { Address } from "../../model/address.ts";
import { addToGroup } from "../../model/groups.ts";
import { ownersOf } from "../lines/owners.ts";
import { hostOf, inlinedIn } from "./instance.ts";

export class EntryMarkers {
  /** By subprogram, then by line. */
  private readonly statements = new Map<Die, Map<number, LineRow[]>>();
  private readonly markers = new Map<Die, LineRow[]>();
  private readonly macros = new Map<Die, boolean>();
  private readonly assigned = new Set<LineRow[]>();

  constructor(private readonly binary: Binary) {}

  /** The marked entries of every copy of the same function in a copy's subprogram. */
  entriesLike(copy: Die): Set<Address> {
    const host = hostOf(copy);
    const namesakes = [host, ...inlinedIn(host)].filter(({ origin }) => origin === copy.origin);
    const marked = this.statementsOf(host).get(copy.declLine ?? 0) ?? [];
    return new Set([...namesakes.flatMap(({ entry }) => entry ?? []), ...marked.map(({ address }) => address)]);
  }

  /** gcc marks each entry with a statement at the function's declaration. These are a copy's but for its `entry`. */
  of(copy: Die): readonly LineRow[] {
    const host = hostOf(copy);
    const rows = this.statementsOf(host).get(copy.declLine ?? 0) ?? [];
    if (rows.length > 1 && !this.assigned.has(rows)) {
      this.assigned.add(rows);
      for (const row of rows) {
        const { address, line, column } = row;
        const copies = ownersOf(host).copiesFor(row);
        if (copies[0]?.declLine !== line || copies[0].number(At.decl_column) !== column) continue;
        if (copies.some((one) => one.entry === address)) continue;
        const owner = copies.findLast((one) => one.contains(address)) ?? this.nextCopy(copies, address);
        if (owner) addToGroup(this.markers, owner, row);
      }
    }
    return this.markers.get(copy) ?? [];
  }

  /** The instruction at a marker may be the caller's. The copy is then the one whose code comes next, with no jump. */
  private nextCopy(copies: readonly Die[], address: Address): Die | undefined {
    if (this.binary.machine !== "x86-64") return undefined;
    const decoder = flowOf(this.binary).pieceAt(address)?.decoder;
    for (let at = address; decoder?.decode(at) && !copies.some((one) => one.entry === at); at = decoder.next) {
      const owner = copies.findLast((one) => one.contains(at));
      if (owner || decoder.flow !== Flow.next) return owner;
    }
    return undefined;
  }

  private statementsOf(host: Die): ReadonlyMap<number, LineRow[]> {
    let byLine = this.statements.get(host);
    if (!byLine) {
      byLine = new Map();
      for (const row of ownersOf(host).rows) {
        if (row.statement) addToGroup(byLine, row.line, row);
      }
      this.statements.set(host, byLine);
    }
    return byLine;
  }

  /** All statements of a function that a macro defines are at its declaration, where they look like entry markers. */
  isFromMacro(copy: Die): boolean {
    const { origin, declLine } = copy;
    if (!this.macros.has(origin)) {
      const column = copy.number(At.decl_column);
      const rows = ownersOf(hostOf(copy)).textOf(copy);
      this.macros.set(
        origin,
        rows.every((row) => row.line === declLine && row.column === column),
      );
    }
    return this.macros.get(origin)!;
  }
}
