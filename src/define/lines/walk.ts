/** Follows every path through a subprogram, to learn in what state control reaches the rows of one region of source. */
import { Flow } from "../../arch/x86/opcodes.ts";
import type { Die, LineRow } from "../../binary/dwarf/types.ts";
import type { Address } from "../../model/address.ts";
import { rowsAfterJump } from "./joins.ts";
import type { RowOwners } from "./owners.ts";
import type { Paths } from "./paths.ts";

/** A line, or an inlined copy. */
export interface Region {
  readonly owners: RowOwners;
  /** Where its text is: a line, for a copy that of its call, in the function or the copy that has that line. */
  readonly place: { readonly within: Die; readonly line: number };
  /** Whether gcc has kept the markers of its start. */
  readonly marked: boolean;
  /** Its own rows, by address. */
  readonly rows: readonly LineRow[];
  /** Whether reaching a statement that is not its own means that the region has been left. */
  readonly isOutside: (row: LineRow) => boolean;
  /** Set for an inlined copy. If it shows no sign of a loop and all of it is repeated, that is a caller's loop. */
  readonly copy?: { readonly loopless: boolean };
}

/**
 * What control has met since it last was in the region. Where instructions of different lines are interleaved, an
 * outside row alone is only `strayed`, and a call or a jump alone `called`. These are bits, as paths may differ.
 */
export const State = { fresh: 1, inside: 2, strayed: 4, called: 8, left: 16 } as const;
export const ARRIVING = State.fresh | State.left;

/** Stands for the instruction before the first. */
export const NOWHERE = Number.NEGATIVE_INFINITY;

export class Walk {
  /** The states in which each own row is reached. */
  readonly arrivals = new Map<LineRow, number>();
  /** For each target of jumps: the instructions that lead there, with the states after them. */
  readonly joins = new Map<Address, Map<Address, number>>();
  private readonly own: ReadonlySet<LineRow>;
  private readonly seen: Uint8Array;
  private readonly interleaved: boolean;

  /** @param paths none if there is no decoder: rows are then taken in the order of their addresses */
  constructor(
    private readonly region: Region,
    private readonly paths: Paths | undefined,
  ) {
    const { owners, rows } = region;
    this.own = new Set(rows);
    this.seen = new Uint8Array(paths?.size ?? 0);
    this.interleaved = owners.style === "mixed";
    if (paths) this.flood(paths.start);
    else owners.rows.reduce((state: number, row) => this.meet(row, state), State.fresh);
    // Exception handlers, and the targets of jumps that are not understood.
    for (const row of rows) if (!this.arrivals.has(row) && !this.joins.has(row.address)) this.flood(row.address);
  }

  /** The state just before a row, on a straight way there from a join. It is 0 if that way does not pass the row. */
  stateBefore(row: LineRow, join: Address, from: Address, start: number): number {
    let state = start;
    for (let at = join; at <= row.address; at++) {
      for (const one of this.rowsReached(at, at === join ? from : NOWHERE)) {
        if (one === row) return state;
        state = this.step(one, state);
      }
    }
    return 0;
  }

  private rowsReached(address: Address, from: Address): readonly LineRow[] {
    const { owners } = this.region;
    const rows = owners.rowsAt(address);
    if (rows.length < 2 || from === NOWHERE || owners.style !== "marked") return rows;
    const step = this.paths?.stepAt(from);
    const jumped = step?.flow !== Flow.indirectJump && step?.targets[0] === address;
    return jumped ? rowsAfterJump(owners, rows, from) : rows;
  }

  private step(row: LineRow, state: number): number {
    if (this.own.has(row)) return State.inside;
    if (state & (ARRIVING | State.strayed) || !row.statement || !this.region.isOutside(row)) return state;
    return state === State.inside && this.interleaved ? State.strayed : State.left;
  }

  private meet(row: LineRow, state: number): number {
    if (this.own.has(row)) this.arrivals.set(row, (this.arrivals.get(row) ?? 0) | state);
    return this.step(row, state);
  }

  private flood(start: Address): void {
    const pending = [{ to: start, from: NOWHERE, state: State.fresh as number }];
    for (let next = pending.pop(); next; next = pending.pop()) {
      let { to: address, from, state } = next;
      for (let jump = from, step = this.paths?.stepAt(address); step; jump = NOWHERE) {
        const { index, flow, joined, onward, targets } = step;
        if (joined || jump !== NOWHERE) {
          const ways = this.joins.get(address) ?? new Map<Address, number>();
          this.joins.set(address, ways.set(from, (ways.get(from) ?? 0) | state));
        }
        for (const row of this.rowsReached(address, jump)) state = this.meet(row, state);
        if (this.seen[index]! & state) break;
        this.seen[index]! |= state;
        if (flow !== Flow.next && this.interleaved) {
          state = state === State.inside ? State.called : state === State.strayed ? State.left : state;
        }
        from = address;
        for (const to of targets) pending.push({ to, from, state });
        if (onward === undefined) break;
        address = onward;
        step = this.paths?.stepAt(address);
      }
    }
  }
}
