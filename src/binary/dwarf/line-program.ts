/** Reads a line program's header, and runs its instructions (DWARF 5, section 6.2). */
import path from "node:path";
import type { Cursor } from "../cursor.ts";
import { type Dialect, readMeasured, readRaw, skipForm } from "./forms.ts";
import type { DwarfUnit } from "./unit.ts";

export interface LineProgram {
  readonly files: readonly string[];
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

/** DWARF 5 describes the fields of its tables of directories and files. */
function readTable(cursor: Cursor, unit: DwarfUnit, dialect: Dialect): { name: string; directory: number }[] {
  const fields = Array.from({ length: cursor.u8() }, () => ({ content: cursor.uleb(), form: cursor.uleb() }));
  const count = cursor.uleb();
  if (count > cursor.end - cursor.position) cursor.fail("too many files");
  return Array.from({ length: count }, () => {
    const item = { name: "", directory: 0 };
    for (const { content, form } of fields) {
      if (content === Content.path) item.name = unit.readString(cursor, form, dialect) ?? "";
      else if (content === Content.directory) item.directory = readRaw(cursor, form, dialect);
      else skipForm(cursor, form, dialect);
    }
    return item;
  });
}

function readFiles(cursor: Cursor, unit: DwarfUnit, dialect: Dialect): string[] {
  if (dialect.version >= 5) {
    const names = readTable(cursor, unit, dialect).map(({ name }) => name);
    const directories = names.map((name, index) => (index === 0 ? name : resolve(names[0]!, name)));
    return readTable(cursor, unit, dialect).map(({ name, directory }) => resolve(directories[directory] ?? "", name));
  }
  const directories = [unit.directory];
  for (let name = cursor.string(); name; name = cursor.string()) directories.push(resolve(directories[0]!, name));
  const files = [""];
  for (let name = cursor.string(); name; name = cursor.string()) {
    files.push(resolve(directories[cursor.uleb()] ?? "", name));
    // Its time and size.
    cursor.uleb();
    cursor.uleb();
  }
  return files;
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
    files: readFiles(header, unit, { version, offsetSize }),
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
