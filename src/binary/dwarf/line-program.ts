/** Reads a line program's header (DWARF 5, section 6.2.4). */
import path from "node:path";
import { Cursor } from "../cursor.ts";
import { Form } from "./constants.ts";
import { type Dialect, readMeasured, readRaw, skipForm } from "./forms.ts";
import type { DwarfUnit } from "./unit.ts";

/** A unit lists hundreds of files and a question needs few, so paths are put together when asked for. */
export interface FileTable {
  readonly count: number;
  /** As the table has it, without its directory. */
  nameOf(number: number): string;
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
  const nameOf = (number: number): string => files[number]?.name() ?? "";
  const pathOf = (number: number): string => {
    const name = nameOf(number);
    if (!name) return "";
    const { directory } = files[number]!;
    const folder = directories[directory]?.name() ?? "";
    return resolve(directory === 0 ? folder : resolve(directories[0]?.name() ?? "", folder), name);
  };
  return { count: files.length, nameOf, pathOf };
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
