/** Where inlined copies are entered. DWARF gives each one entry, though unrolling a loop or a branch makes several. */

import { reentryAt } from "../../arch/x86/entry.ts";
import { flowOf } from "../../arch/x86/flow.ts";
import { Flow } from "../../arch/x86/opcodes.ts";
import { Mark } from "../../arch/x86/piece.ts";
import type { Binary } from "../../binary/binary.ts";
import { At, Tag } from "../../binary/dwarf/constants.ts";
import type { Die } from "../../binary/dwarf/types.ts";
import type { Address } from "../../model/address.ts";
import type { Reentry } from "../../model/plan.ts";
import { Doubt, doubtAbout, isVectorised } from "../lines/doubts.ts";
import { callOf, ownersOf } from "../lines/owners.ts";
import { type Pass, passesOf } from "../lines/passes.ts";
import { pathsOf } from "../lines/paths.ts";
import type { Region } from "../lines/walk.ts";
import type { Spot } from "../spot.ts";
import { EntryMarkers } from "./entry-markers.ts";
import { enclosingFunction, entryOf, hostOf, type Instance, spotOf } from "./instance.ts";
import { unmarkedEntries } from "./lost-markers.ts";

export class InlineEntries {
  private readonly markers: EntryMarkers;

  constructor(private readonly binary: Binary) {
    this.markers = new EntryMarkers(binary);
  }

  spotsOf(instance: Instance): Spot[] {
    const copy = instance.die!;
    const view = copy.number(At.GNU_entry_view);
    const spotAt = ({ address, reentries = [], inexact }: Omit<Pass, "row">, at?: number): Spot => ({
      ...spotOf({ ...instance, entry: address }, "entry"),
      ...(at !== undefined && { view: at }),
      ...(reentries.length > 0 && { reentries }),
      inexact,
    });
    if (view === undefined) {
      const passes = this.passesOver(copy) ?? [
        { address: instance.entry, inexact: doubtAbout(this.binary, regionOf(copy, false), [instance.entry], false) },
      ];
      return passes.filter(({ address }) => !this.continuesNamesake(copy, address)).map((pass) => spotAt(pass));
    }
    const markers = this.markers.of(copy);
    const unclear = markers.length > 0 && this.markers.isFromMacro(copy);
    const passes = (unclear && this.passesOver(copy)) || [];
    if (passes.length > 1) return passes.map((pass) => spotAt({ ...pass, inexact: Doubt.scattered }));
    const entries = new Map(unclear ? [] : markers.map((row) => [row.address, row.view])).set(instance.entry, view);
    for (const row of unmarkedEntries(this.binary, copy, () => this.markers.entriesLike(copy)))
      entries.set(row.address, row.view);
    const isOwn = (address: Address) => copy.contains(address);
    const inexact = isVectorised(this.binary, [...entries.keys()], isOwn) ? Doubt.vectorised : undefined;
    return [...entries].map(([address, at]) =>
      spotAt({ address, reentries: this.loopsTo(copy, address), inexact }, at),
    );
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
    const passes = passesOf(binary, regionOf(copy, loopless));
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

  /** The jumps of a copy's own code back to its entry: a loop in the function, rather than one around the call. */
  private loopsTo(copy: Die, entry: Address): Reentry[] {
    const start = this.binary.machine === "x86-64" ? entryOf(this.binary, hostOf(copy)) : undefined;
    if (start === undefined) return [];
    const flow = flowOf(this.binary);
    const loops = flow.jumpsTo(start, entry).filter((jump) => copy.contains(jump) && isOwnLoop(copy, jump));
    return loops.flatMap((jump) => reentryAt(flow, jump, entry) ?? []);
  }
}

function regionOf(copy: Die, loopless: boolean): Region {
  const owners = ownersOf(hostOf(copy));
  return {
    owners,
    place: { within: callOf(enclosingFunction(copy.parent)!), line: copy.callLine ?? 0 },
    marked: owners.style === "marked" && copy.has(At.entry_pc),
    rows: owners.rowsOf(copy).filter(({ line }) => line > 0),
    isOutside: (row) => row.line > 0 && !copy.contains(row.address),
    copy: { loopless },
  };
}

/** A caller's loop that tests the result can branch from the copy's code, but passes a statement of its own first. */
function isOwnLoop(copy: Die, jump: Address): boolean {
  const owners = ownersOf(hostOf(copy));
  const last = owners.statementBefore(jump);
  let owner = last && owners.ownerOf(last);
  while (owner && owner !== copy) owner = owner.parent;
  return owner === copy;
}
