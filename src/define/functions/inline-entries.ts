/** Where inlined copies are entered. DWARF gives each one entry, though unrolling a loop or a branch makes several. */

import { reentryAt } from "../../arch/x86/entry.ts";
import { flowOf } from "../../arch/x86/flow.ts";
import { Flow } from "../../arch/x86/opcodes.ts";
import { Mark } from "../../arch/x86/piece.ts";
import type { Binary } from "../../binary/binary.ts";
import { At, Tag } from "../../binary/dwarf/constants.ts";
import type { Die, LineRow } from "../../binary/dwarf/types.ts";
import type { Address } from "../../model/address.ts";
import { addToGroup } from "../../model/groups.ts";
import type { Reentry } from "../../model/plan.ts";
import { ownersOf } from "../lines/owners.ts";
import { type Pass, passesOf } from "../lines/passes.ts";
import { pathsOf } from "../lines/paths.ts";
import type { Spot } from "../spot.ts";
import { entryOf, hostOf, type Instance, inlinedIn, spotOf } from "./instance.ts";
import { unmarkedEntries } from "./lost-markers.ts";

export class InlineEntries {
  /** By subprogram, then by line. */
  private readonly statements = new Map<Die, Map<number, LineRow[]>>();
  private readonly markers = new Map<Die, LineRow[]>();
  private readonly assigned = new Set<LineRow[]>();

  constructor(private readonly binary: Binary) {}

  spotsOf(instance: Instance): Spot[] {
    const copy = instance.die!;
    const view = copy.number(At.GNU_entry_view);
    const spotAt = (entry: Address, at: number | undefined, reentries: readonly Reentry[] = []): Spot => ({
      ...spotOf({ ...instance, entry }, "entry"),
      ...(at !== undefined && { view: at }),
      ...(reentries.length > 0 && { reentries }),
    });
    if (view === undefined) {
      const passes = this.passesOver(copy) ?? [{ address: instance.entry, reentries: [] }];
      return passes
        .filter(({ address }) => !this.continuesNamesake(copy, address))
        .map(({ address, reentries }) => spotAt(address, view, reentries));
    }
    const entries = new Map(this.markersOf(copy).map((row) => [row.address, row.view])).set(instance.entry, view);
    for (const row of unmarkedEntries(this.binary, copy, () => this.entriesLike(copy)))
      entries.set(row.address, row.view);
    return [...entries].map(([entry, at]) => spotAt(entry, at, this.loopsTo(copy, entry)));
  }

  /**
   * Without markers, a copy is entered wherever control comes into its code from the caller's.
   * Nothing if its one entry is plain, or its code cannot be followed.
   */
  private passesOver(copy: Die): Pass[] | undefined {
    const { binary } = this;
    const piece =
      binary.machine === "x86-64" && copy.ranges[0] ? flowOf(binary).pieceAt(copy.ranges[0].start) : undefined;
    if (!piece) return undefined;
    const { start, end } = copy.ranges[0]!;
    const joined = piece.marks.subarray(start - piece.start, end - piece.start).some((mark) => mark & Mark.target);
    const loops = () => piece.jumps.some(({ address, target }) => copy.contains(address) && target < start);
    const calls = () => piece.calls.filter(({ address }) => copy.contains(address)).length;
    if (copy.ranges.length === 1 && !joined && !loops() && calls() < 2) return undefined;
    const loopless =
      !joined && copy.origin.children.every(({ tag }) => tag !== Tag.lexical_block && tag !== Tag.variable);
    const owners = ownersOf(hostOf(copy));
    const rows = owners.rows.filter(({ address, line }) => line > 0 && copy.contains(address));
    const isOutside = (row: LineRow) => row.line > 0 && !copy.contains(row.address);
    const passes = passesOf(binary, { owners, rows, isOutside, copy: { loopless } });
    return passes.length > 0 ? passes : undefined;
  }

  /** gcc merges the equal ends of two copies. What is left of one has lost its marker, and goes on from the other. */
  private continuesNamesake(copy: Die, address: Address): boolean {
    const host = hostOf(copy);
    const isGcc = host.unit.producer.startsWith("GNU");
    const paths = isGcc && !copy.has(At.entry_pc) ? pathsOf(this.binary, host) : undefined;
    const ways = paths?.before(address) ?? [];
    const isNamesake = (one: Die) => one !== copy && one.origin === copy.origin && one.has(At.GNU_entry_view);
    const follows = (from: Address) =>
      this.binary.dwarf?.scopesAt(from).some(isNamesake) && paths?.stepAt(from)?.flow === Flow.branch;
    return ways.length > 0 && ways.every(follows);
  }

  /** The marked entries of every copy of the same function in a copy's subprogram. */
  private entriesLike(copy: Die): Set<Address> {
    const host = hostOf(copy);
    const namesakes = [host, ...inlinedIn(host)].filter(({ origin }) => origin === copy.origin);
    const marked = this.statementsOf(host).get(copy.declLine ?? 0) ?? [];
    return new Set([...namesakes.flatMap(({ entry }) => entry ?? []), ...marked.map(({ address }) => address)]);
  }

  /** gcc marks each entry with a statement at the function's declaration. These are a copy's but for its `entry`. */
  private markersOf(copy: Die): readonly LineRow[] {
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

  /** The jumps of a copy's own code back to its entry: a loop in the function, rather than one around the call. */
  private loopsTo(copy: Die, entry: Address): Reentry[] {
    const start = this.binary.machine === "x86-64" ? entryOf(this.binary, hostOf(copy)) : undefined;
    if (start === undefined) return [];
    const flow = flowOf(this.binary);
    const loops = flow.jumpsTo(start, entry).filter((jump) => copy.contains(jump) && isOwnLoop(copy, jump));
    return loops.flatMap((jump) => reentryAt(flow, jump, entry) ?? []);
  }
}

/** A caller's loop that tests the result can branch from the copy's code, but passes a statement of its own first. */
function isOwnLoop(copy: Die, jump: Address): boolean {
  const owners = ownersOf(hostOf(copy));
  const last = owners.statementBefore(jump);
  let owner = last && owners.ownerOf(last);
  while (owner && owner !== copy) owner = owner.parent;
  return owner === copy;
}
