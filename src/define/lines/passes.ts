/**
 * Chooses, of all the rows that a line has in one copy of a function, those at which a pass over the line starts. A
 * line has rows for each of its statements and expressions, and the compiler may repeat any of them.
 */
import { reentryAt } from "../../arch/x86/entry.ts";
import { flowOf } from "../../arch/x86/flow.ts";
import { Flow } from "../../arch/x86/opcodes.ts";
import { continues, holds, type Piece } from "../../arch/x86/piece.ts";
import type { Binary } from "../../binary/binary.ts";
import type { LineRow } from "../../binary/dwarf/types.ts";
import type { Address } from "../../model/address.ts";
import type { Reentry } from "../../model/plan.ts";

export interface LineCode {
  /** Of the subprogram that holds it all. */
  readonly entry: Address;
  /** The line's rows in this copy. */
  readonly rows: readonly LineRow[];
  /** The statements of the same function's other lines. */
  readonly others: readonly LineRow[];
  /**
   * `marked`: a row is the start of a statement, as in gcc's optimised code. `mixed`: it is any change of line, and
   * lines are interleaved. `plain`: nothing is repeated, as the code is not optimised.
   */
  readonly style: "marked" | "mixed" | "plain";
}

export interface Pass {
  readonly row: LineRow;
  readonly reentries: Reentry[];
}

/** What control has met since it last was in the line. These are bits, since an address is reached in several ways. */
const State = { fresh: 1, inside: 2, strayed: 4, called: 8, left: 16 } as const;

export function passesOf(binary: Binary, code: LineCode): Pass[] {
  const parts = binary.machine === "x86-64" ? flowOf(binary).partsOf(code.entry) : [];
  const walk = new Walk(code, parts);
  const { arrivals } = walk;
  const reached = (row: LineRow, states: number) => ((arrivals.get(row) ?? 0) & states) !== 0;
  const columns = new Set(code.rows.filter((row) => reached(row, State.fresh)).map((row) => row.column));
  const repeats = (row: LineRow) => code.style !== "plain" && reached(row, State.left) && columns.has(row.column);
  const chosen = code.rows.filter((row) => reached(row, State.fresh) || repeats(row));
  return chosen
    .filter((row, index) => chosen[index - 1]?.address !== row.address)
    .map((row) => ({
      row,
      reentries: walk.loopsTo(row).map((address) => reentryAt(flowOf(binary), address)),
    }));
}

/** Follows every path through a subprogram. Without a decoder, it takes the rows in the order of their addresses. */
class Walk {
  readonly arrivals = new Map<LineRow, number>();
  private readonly rowsAt = new Map<Address, LineRow[]>();
  private readonly own: ReadonlySet<LineRow>;
  private readonly seen = new Map<Address, number>();

  constructor(
    private readonly code: LineCode,
    private readonly parts: readonly Piece[],
  ) {
    this.own = new Set(code.rows);
    const rows = [...code.rows, ...code.others].sort((a, b) => a.address - b.address || a.view - b.view);
    for (const row of rows) if (!this.rowsAt.get(row.address)?.push(row)) this.rowsAt.set(row.address, [row]);
    if (parts.length === 0) {
      [...this.rowsAt.keys()].reduce((state, address) => this.pass(address, state), State.fresh as number);
      return;
    }
    this.flood(code.entry);
    // Exception handlers, and the targets of jumps that are not understood.
    for (const row of code.rows) if (!this.arrivals.has(row)) this.flood(row.address);
  }

  /** The jumps that come to a row without having left its line: a loop within the line. */
  loopsTo(row: LineRow): Address[] {
    const within = State.inside | State.called;
    const loops = this.parts.flatMap((part) => part.jumps.filter(({ target }) => target === row.address));
    return loops
      .map(({ address }) => address)
      .filter((address) => {
        const before = this.seen.get(address) ?? 0;
        const states = Object.values(State).filter((state) => before & state);
        const rows = this.rowsAt.get(address) ?? [];
        const after = states.map((state) => rows.reduce((now: number, one) => this.step(one, now), state));
        return after.length > 0 && after.every((state) => state & within);
      });
  }

  private step(row: LineRow, state: number): number {
    if (this.own.has(row)) return State.inside;
    if (state === State.inside) return this.code.style === "mixed" ? State.strayed : State.left;
    return state === State.called ? State.left : state;
  }

  private pass(address: Address, from: number): number {
    let state = from;
    for (const row of this.rowsAt.get(address) ?? []) {
      if (this.own.has(row)) this.arrivals.set(row, (this.arrivals.get(row) ?? 0) | state);
      state = this.step(row, state);
    }
    return state;
  }

  private flood(start: Address): void {
    const pending: [Address, number][] = [[start, State.fresh]];
    for (let next = pending.pop(); next; next = pending.pop()) {
      let [address, state] = next;
      const part = this.parts.find((one) => holds(one, address));
      if (!part) this.pass(address, state);
      while (part && !((this.seen.get(address) ?? 0) & state) && part.decoder.decode(address)) {
        this.seen.set(address, (this.seen.get(address) ?? 0) | state);
        state = this.pass(address, state);
        const { flow, target } = part.decoder;
        // Instructions of different lines are interleaved only between calls and jumps.
        if (flow !== Flow.next && this.code.style === "mixed") {
          state = state === State.inside ? State.called : state === State.strayed ? State.left : state;
        }
        if (flow === Flow.jump || flow === Flow.branch) pending.push([target, state]);
        if (flow === Flow.indirectJump) {
          const targets = part.indirectJumps.find((jump) => jump.address === address)?.targets ?? [];
          for (const to of targets) pending.push([to, state]);
        }
        if (!continues(flow)) break;
        address = part.decoder.next;
      }
    }
  }
}
