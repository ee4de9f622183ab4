/** A unit's line table. A row becomes an object only when a question finds it. */
import type { Address } from "../../model/address.ts";
import { type FileTable, type LineProgram, readLineProgram } from "./line-program.ts";
import { Column, Flag, readSequence, type Sequence } from "./sequences.ts";
import type { LineRow, LineTable, Range } from "./types.ts";
import type { DwarfUnit } from "./unit.ts";

/** Where, in a sequence's numbers, the first row at or above an address is. */
function firstFrom({ start, rows }: Sequence, address: Address): number {
  let low = 0;
  let high = rows.length / Column.count;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (start + rows[middle * Column.count]! < address) low = middle + 1;
    else high = middle;
  }
  return low * Column.count;
}

export class Lines implements LineTable {
  private readonly paths = new Map<number, string>();
  private everyFile: readonly string[] | undefined;
  private readonly program: LineProgram | undefined;
  private known: readonly Sequence[] | undefined;
  private everyRow: readonly LineRow[] | undefined;

  constructor(
    private readonly unit: DwarfUnit,
    offset: number | undefined,
  ) {
    this.program = offset === undefined ? undefined : readLineProgram(unit, offset);
  }

  /** Kept for the table that was asked last, as it is large and questions come unit by unit. */
  private static recent: { readonly program: LineProgram; readonly table: FileTable } | undefined;

  private get fileTable(): FileTable | undefined {
    const { program } = this;
    if (Lines.recent?.program !== program) Lines.recent = program && { program, table: program.readFiles() };
    return Lines.recent?.table;
  }

  file(number: number): string {
    if (!this.paths.has(number)) this.paths.set(number, this.fileTable?.pathOf(number) ?? "");
    return this.paths.get(number)!;
  }

  get files(): readonly string[] {
    this.everyFile ??= Array.from({ length: this.fileTable?.count ?? 0 }, (_, number) => this.file(number));
    return this.everyFile;
  }

  /** The paths that end with a file's own name, without putting together those of all others. */
  filesNamed(name: string): string[] {
    const table = this.fileTable;
    const found: string[] = [];
    for (let number = 0; table && number < table.count; number++)
      if (table.nameOf(number).endsWith(name)) found.push(this.file(number));
    return found;
  }

  private get sequences(): readonly Sequence[] {
    if (!this.known) {
      const found: Sequence[] = [];
      const code = this.program?.code;
      if (code) this.unit.file.spend(code, code.end - code.position);
      for (let sequence = this.next(); sequence; sequence = this.next()) {
        if (sequence.rows.length > 0 && this.unit.dwarf.isCode(sequence.start)) found.push(sequence);
      }
      this.known = found.sort((a, b) => a.start - b.start);
    }
    return this.known;
  }

  private next(): Sequence | undefined {
    return this.program && readSequence(this.program);
  }

  /** Adds the rows at one address, from the first of them, and gives where the next address's are. */
  private collect(sequence: Sequence, first: number, into: LineRow[]): number {
    const { start, rows } = sequence;
    const address = start + rows[first]!;
    let after = first + Column.count;
    while (rows[after] === rows[first]) after += Column.count;
    const end = after < rows.length ? start + rows[after]! : sequence.end;
    for (let at = first; at < after && end > address; at += Column.count) {
      const flags = rows[at + Column.flags]!;
      into.push({
        address,
        end,
        view: (at - first) / Column.count,
        file: this.file(rows[at + Column.file]!),
        line: rows[at + Column.line]!,
        column: rows[at + Column.column]!,
        discriminator: flags >>> Flag.bits,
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
      if (sequence.start >= end) break;
      for (let at = firstFrom(sequence, start); sequence.start + sequence.rows[at]! < end; )
        at = this.collect(sequence, at, found);
    }
    return found;
  }

  rowAt(address: Address): LineRow | undefined {
    const sequence = this.sequences.find(({ start, end }) => address >= start && address < end);
    const offset = sequence?.rows[firstFrom(sequence, address + 1) - Column.count];
    if (!sequence || offset === undefined) return undefined;
    const found: LineRow[] = [];
    this.collect(sequence, firstFrom(sequence, sequence.start + offset), found);
    return found.findLast(({ statement }) => statement) ?? found.at(-1);
  }
}
