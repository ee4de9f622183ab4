/** A unit's line table. A row becomes an object only when a question finds it. */
import type { Address } from "../../model/address.ts";
import { Column, Flag, type LineProgram, readLineProgram, readSequence, type Sequence } from "./line-program.ts";
import type { LineRow, LineTable, Range } from "./types.ts";
import type { DwarfUnit } from "./unit.ts";

/** Where, in a sequence's numbers, the first row at or above an address is. */
function firstFrom({ rows }: Sequence, address: Address): number {
  let low = 0;
  let high = rows.length / Column.count;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (rows[middle * Column.count]! < address) low = middle + 1;
    else high = middle;
  }
  return low * Column.count;
}

export class Lines implements LineTable {
  readonly files: readonly string[];
  private readonly program: LineProgram | undefined;
  private known: readonly Sequence[] | undefined;
  private everyRow: readonly LineRow[] | undefined;

  constructor(
    private readonly unit: DwarfUnit,
    offset: number | undefined,
  ) {
    this.program = offset === undefined ? undefined : readLineProgram(unit, offset);
    this.files = this.program?.files ?? [];
  }

  private get sequences(): readonly Sequence[] {
    if (!this.known) {
      const found: Sequence[] = [];
      for (let sequence = this.next(); sequence; sequence = this.next()) {
        if (sequence.rows.length > 0 && this.unit.dwarf.isCode(sequence.rows[0]!)) found.push(sequence);
      }
      this.known = found.sort((a, b) => a.rows[0]! - b.rows[0]!);
    }
    return this.known;
  }

  private next(): Sequence | undefined {
    return this.program && readSequence(this.program);
  }

  /** Adds the rows at one address, from the first of them, and gives where the next address's are. */
  private collect(sequence: Sequence, first: number, into: LineRow[]): number {
    const { rows } = sequence;
    const address = rows[first]!;
    let after = first + Column.count;
    while (rows[after] === address) after += Column.count;
    const end = rows[after] ?? sequence.end;
    for (let at = first; at < after && end > address; at += Column.count) {
      const flags = rows[at + Column.flags]!;
      into.push({
        address,
        end,
        view: (at - first) / Column.count,
        file: this.files[rows[at + Column.file]!] ?? "",
        line: rows[at + Column.line]!,
        column: rows[at + Column.column]!,
        discriminator: rows[at + Column.discriminator]!,
        statement: (flags & Flag.statement) !== 0,
        prologueEnd: (flags & Flag.prologueEnd) !== 0,
        epilogueBegin: (flags & Flag.epilogueBegin) !== 0,
      });
    }
    return after;
  }

  rows(): readonly LineRow[] {
    this.everyRow ??= this.rowsIn({ start: -Infinity, end: Infinity });
    return this.everyRow;
  }

  rowsIn({ start, end }: Range): readonly LineRow[] {
    const found: LineRow[] = [];
    for (const sequence of this.sequences) {
      if (sequence.end <= start) continue;
      if (sequence.rows[0]! >= end) break;
      for (let at = firstFrom(sequence, start); sequence.rows[at]! < end; ) at = this.collect(sequence, at, found);
    }
    return found;
  }

  rowAt(address: Address): LineRow | undefined {
    const sequence = this.sequences.find(({ rows, end }) => address >= rows[0]! && address < end);
    const start = sequence?.rows[firstFrom(sequence, address + 1) - Column.count];
    if (!sequence || start === undefined) return undefined;
    const found: LineRow[] = [];
    this.collect(sequence, firstFrom(sequence, start), found);
    return found.findLast(({ statement }) => statement) ?? found.at(-1);
  }
}
