/**
 * Chooses, of all the rows of a line or an inlined copy, those at which a pass over it starts. There are rows for each
 * statement or expression, and the compiler may move, merge and repeat any of them.
 */
import { reentryAt } from "../../arch/x86/entry.ts";
import { flowOf } from "../../arch/x86/flow.ts";
import { Flow } from "../../arch/x86/opcodes.ts";
import { isMarked, Mark } from "../../arch/x86/piece.ts";
import type { Binary } from "../../binary/binary.ts";
import type { LineRow } from "../../binary/dwarf/types.ts";
import type { Address } from "../../model/address.ts";
import type { Reentry } from "../../model/plan.ts";
import { Doubt, doubtAbout } from "./doubts.ts";
import { pathsOf } from "./paths.ts";
import { withoutReloads, withoutStrays } from "./strays.ts";
import { ARRIVING, NOWHERE, type Region, State, Walk } from "./walk.ts";

export interface Pass {
  readonly row: LineRow;
  /** The row's, or that of the head of the loop that the row is in. */
  readonly address: Address;
  readonly reentries?: readonly Reentry[];
  readonly inexact?: string | undefined;
}

/** How many bytes before a row the head of its loop may be. */
const HEAD_REACH = 32;

export function passesOf(binary: Binary, whole: Region): Pass[] {
  const { owners } = whole;
  const paths = pathsOf(binary, owners.host);
  const own = paths && binary.go ? withoutReloads(paths, whole.rows) : whole.rows;
  const rows = paths && (whole.copy || owners.style === "mixed") ? withoutStrays(paths, { ...whole, rows: own }) : own;
  const region = { ...whole, rows };
  const walk = new Walk(region, paths);
  const reached = (row: LineRow, states: number) => ((walk.arrivals.get(row) ?? 0) & states) !== 0;
  const placeOf = (row: LineRow) => owners.placeOf(row);
  const firsts = new Set(rows.filter((row) => reached(row, State.fresh)).map(placeOf));
  // Go's compiler unrolls and peels nothing.
  const share = owners.style === "mixed" && !binary.go ? repeatedShare(region, placeOf) : 0;
  let again = owners.style === "marked" || share > 0.5 ? State.left : 0;
  if (share === 1 && region.copy?.loopless) again |= State.called;
  const peeled = new Set(region.copy && !binary.go ? repeatsOfFirstStretch(walk, rows, placeOf) : []);
  const chosen = rows.filter(
    (row) =>
      reached(row, State.fresh) ||
      peeled.has(row) ||
      (row.statement && reached(row, again) && firsts.has(placeOf(row))),
  );
  const passes = chosen
    .filter(
      (row, index) => chosen[index - 1]?.address !== row.address && !(index > 0 && isLoneJump(binary, region, row)),
    )
    .map((row) => (paths && withReentries(binary, walk, row)) ?? { row, address: row.address });
  const starts = passes.map(({ row }) => row.address);
  const resumed = rows.some((row) => reached(row, State.left) && !chosen.includes(row));
  const inexact = doubtAbout(binary, { ...whole, rows: own }, starts, resumed);
  return passes.map((pass) => ({ ...pass, inexact: inexact ?? pass.inexact }));
}

/**
 * Cuts the rows wherever control arrives, and gives the starts of the later stretches that run most of a first one
 * again. When a turn is peeled off a loop, the two copies need not start alike.
 */
function repeatsOfFirstStretch(walk: Walk, rows: readonly LineRow[], placeOf: (row: LineRow) => string): LineRow[] {
  const stretches: { start: LineRow; fresh: boolean; places: Set<string> }[] = [];
  for (const row of rows) {
    const states = walk.arrivals.get(row) ?? 0;
    if (states & ARRIVING) stretches.push({ start: row, fresh: (states & State.fresh) !== 0, places: new Set() });
    stretches.at(-1)?.places.add(placeOf(row));
  }
  const firsts = stretches.filter(({ fresh, places }) => fresh && places.size > 1).map(({ places }) => [...places]);
  const repeats = (places: Set<string>) =>
    firsts.some((first) => first.filter((one) => places.has(one)).length * 2 > first.length);
  return stretches.filter(({ fresh, places }) => !fresh && repeats(places)).map(({ start }) => start);
}

/** Unoptimised, clang gives the jump that leaves a loop to the loop's last line, whether or not that has run. */
function isLoneJump(binary: Binary, { owners }: Region, row: LineRow): boolean {
  if (owners.style !== "plain" || binary.machine !== "x86-64" || owners.rowsAt(row.end)[0]?.line === row.line)
    return false;
  const decoder = flowOf(binary).decoderAt(row.address, row.end - row.address);
  return decoder?.flow === Flow.jump && decoder.next === row.end;
}

/** How much of a region's code is there more than once. That tells an unrolled loop from a value computed twice. */
function repeatedShare({ owners, rows: own }: Region, placeOf: (row: LineRow) => string): number {
  const lines = new Set(own.map(({ line }) => line));
  const [first, last] = [own[0]?.address ?? 0, own.at(-1)?.end ?? 0];
  const rows = owners.rows.filter(({ line, address }) => lines.has(line) && address >= first && address < last);
  const counts = new Map<string, number>();
  for (const row of rows) counts.set(placeOf(row), (counts.get(placeOf(row)) ?? 0) + 1);
  return [...counts.values()].filter((count) => count > 1).length / counts.size;
}

/** Finds the ways to a row that start no pass, such as a loop within the region. */
function withReentries(binary: Binary, walk: Walk, row: LineRow): Pass | undefined {
  const flow = flowOf(binary);
  const piece = flow.pieceAt(row.address);
  let head = row.address;
  while (piece && !walk.joins.has(head)) {
    if (--head < Math.max(piece.start, row.address - HEAD_REACH)) return undefined;
    const ends =
      isMarked(piece, head, Mark.instruction) && piece.decoder.decode(head) && piece.decoder.flow !== Flow.next;
    if (ends) return undefined;
  }
  const starts = (from: Address, states: number) =>
    Object.values(State).some((state) => states & state && walk.stateBefore(row, head, from, state) & ARRIVING);
  const ways = [...(walk.joins.get(head) ?? [])].filter(([from, states]) => from !== NOWHERE && !starts(from, states));
  const reentries = ways.flatMap(([from]) => reentryAt(flow, from, head) ?? []);
  const inexact = reentries.length < ways.length ? Doubt.looping : undefined;
  return reentries.length > 0 ? { row, address: head, reentries, inexact } : { row, address: row.address, inexact };
}
