/** Reads a line program's header, and runs its instructions (DWARF 5, section 6.2). */
import path from "node:path";
import { Cursor } from "../cursor.ts";
import { Form } from "./constants.ts";
import { type Dialect, readMeasured, readRaw, skipForm } from "./forms.ts";
import type { DwarfUnit } from "./unit.ts";

/** A unit lists hundreds of files and a question needs few, so paths are put together when asked for. */
export interface FileTable {
  readonly count: number;
  pathOf(number: number): string;
}

export interface LineProgram {
  readFiles(): FileTable;
  readonly instructionSize: number;
  readonly defaultStatement: boolean;
  readonly lineBase: number;
  readonly lineRange: number;
  /** How many operands each standard opcode has, from opcode 1. */
  readonly operandCounts: Buffer;
  readonly code: Cursor;
}

const Content = { path: 1, directory: 2 } as const;

function resolve(directory: string, name: string): string {
  return name.startsWith("/") ? path.normalize(name) : path.join(directory, name);
}

interface Listed {
  readonly name: () => string;
  readonly directory: number;
}

function laterString(cursor: Cursor, form: number, unit: DwarfUnit, dialect: Dialect): () => string {
  const { bytes, where, position } = cursor;
  skipForm(cursor, form, dialect);
  return () => unit.readString(new Cursor(bytes, where, position), form, dialect) ?? "";
}

const UNNAMED = (): string => "";

/** DWARF 5 describes the fields of its tables of directories and files. */
function readTable(cursor: Cursor, unit: DwarfUnit, dialect: Dialect): Listed[] {
  const fields = Array.from({ length: cursor.u8() }, () => ({ content: cursor.uleb(), form: cursor.uleb() }));
  const table: Listed[] = [];
  for (let count = cursor.uleb(); count > 0; count--) {
    const start = cursor.position;
    let name = UNNAMED;
    let directory = 0;
    for (const { content, form } of fields) {
      if (content === Content.path) name = laterString(cursor, form, unit, dialect);
      else if (content === Content.directory) directory = readRaw(cursor, form, dialect);
      else skipForm(cursor, form, dialect);
    }
    if (cursor.position === start) cursor.fail("a file without a name");
    table.push({ name, directory });
  }
  return table;
}

/** Before DWARF 5, both tables count from 1 and end with an empty name. */
function readOldTable(cursor: Cursor, unit: DwarfUnit, first: () => string, numbers: number): Listed[] {
  const table = [{ name: first, directory: -1 }];
  while (cursor.bytes[cursor.position] !== 0) {
    const name = laterString(cursor, Form.string, unit, unit);
    const [directory = 0] = Array.from({ length: numbers }, () => cursor.uleb());
    table.push({ name, directory });
  }
  cursor.skip(1);
  return table;
}

function readFiles(cursor: Cursor, unit: DwarfUnit, dialect: Dialect): FileTable {
  const old = dialect.version < 5;
  const directories = old ? readOldTable(cursor, unit, () => unit.directory, 0) : readTable(cursor, unit, dialect);
  const files = old ? readOldTable(cursor, unit, UNNAMED, 3) : readTable(cursor, unit, dialect);
  const pathOf = (number: number): string => {
    const name = files[number]?.name();
    if (!name) return "";
    const { directory } = files[number]!;
    const folder = directories[directory]?.name() ?? "";
    return resolve(directory === 0 ? folder : resolve(directories[0]?.name() ?? "", folder), name);
  };
  return { count: files.length, pathOf };
}

export function readLineProgram(unit: DwarfUnit, offset: number): LineProgram {
  const { body: code, offsetSize } = readMeasured(unit.file.cursor("line", offset));
  const version = code.u16();
  if (version >= 5) code.skip(2);
  const header = code.part(code.unsigned(offsetSize));
  const instructionSize = header.u8();
  if (version >= 4) header.skip(1);
  const [defaultStatement, lineBase, lineRange] = [header.u8() !== 0, header.signed(1), header.u8()];
  if (lineRange === 0) header.fail("a line range of 0");
  const operandCounts = header.take(header.u8() - 1);
  return {
    instructionSize,
    defaultStatement,
    lineBase,
    lineRange,
    operandCounts,
    code,
    readFiles: () =>
      readFiles(new Cursor(header.bytes, header.where, header.position, header.end), unit, { version, offsetSize }),
  };
}

/** A row is this many numbers, in this order. */
export const Column = { address: 0, file: 1, line: 2, column: 3, discriminator: 4, flags: 5, count: 6 } as const;
export const Flag = { statement: 1, prologueEnd: 2, epilogueBegin: 4 } as const;

/** Rows at rising addresses, up to `end`. */
export interface Sequence {
  readonly rows: readonly number[];
  readonly end: number;
}

const Standard = {
  extended: 0,
  copy: 1,
  advance_pc: 2,
  advance_line: 3,
  set_file: 4,
  set_column: 5,
  negate_stmt: 6,
  const_add_pc: 8,
  fixed_advance_pc: 9,
  set_prologue_end: 10,
  set_epilogue_begin: 11,
} as const;
const Extended = { end_sequence: 1, set_address: 2, set_discriminator: 4 } as const;

/** Runs the program up to the end of the next sequence. */
export function readSequence(program: LineProgram): Sequence | undefined {
  const { code, instructionSize, lineBase, lineRange, operandCounts } = program;
  const firstSpecial = operandCounts.length + 1;
  const rows: number[] = [];
  let [address, file, line, column, discriminator] = [0, 1, 1, 0, 0];
  let flags = program.defaultStatement ? Flag.statement : 0;
  while (!code.done) {
    const opcode = code.u8();
    if (opcode >= firstSpecial || opcode === Standard.copy) {
      if (opcode >= firstSpecial) {
        address += Math.floor((opcode - firstSpecial) / lineRange) * instructionSize;
        line += lineBase + ((opcode - firstSpecial) % lineRange);
      }
      rows.push(address, file, line, column, discriminator, flags);
      discriminator = 0;
      flags &= Flag.statement;
    } else if (opcode === Standard.set_column) column = code.uleb();
    else if (opcode === Standard.negate_stmt) flags ^= Flag.statement;
    else if (opcode === Standard.advance_line) line = (line + code.sleb()) >>> 0;
    else if (opcode === Standard.set_file) file = code.uleb();
    else if (opcode === Standard.advance_pc) address += code.uleb() * instructionSize;
    else if (opcode === Standard.const_add_pc)
      address += Math.floor((255 - firstSpecial) / lineRange) * instructionSize;
    else if (opcode === Standard.fixed_advance_pc) address += code.u16();
    else if (opcode === Standard.set_prologue_end) flags |= Flag.prologueEnd;
    else if (opcode === Standard.set_epilogue_begin) flags |= Flag.epilogueBegin;
    else if (opcode === Standard.extended) {
      const operands = code.part(code.uleb());
      const extended = operands.done ? 0 : operands.u8();
      if (extended === Extended.end_sequence) return { rows, end: address };
      if (extended === Extended.set_address) {
        address = operands.address();
        // Views count from 0 again, so the rows that were here belong to the code before, and cover nothing.
        while (rows.at(-Column.count) === address) rows.length -= Column.count;
      } else if (extended === Extended.set_discriminator) discriminator = operands.uleb();
    } else for (let count = operandCounts[opcode - 1]!; count > 0; count--) code.uleb();
  }
  return undefined;
}
