/** Gives each recorded value a column of a type that holds it at every site. */

import { type Decoded, type DecodedValues, findText, readInt32, readSafeInteger } from "../../../model/decode.ts";
import { groupBy } from "../../../model/groups.ts";
import { Fault, type Field, type Format } from "../../../model/payload.ts";
import { isText, type ValueType } from "../../../model/types.ts";
import type { ByteWriter } from "../../bytes.ts";
import { toJson } from "../../json.ts";
import type { FieldDecoder } from "../../recurring.ts";
import { Column, type ColumnKind, writeInt64, writeText } from "./column.ts";

/** An unsigned integer of less than 64 bits fits either kind of integer column. */
type Fit = ColumnKind | "small";

function fitOf(type: ValueType): Fit {
  if (type.kind === "reference") return fitOf(type.target);
  if (type.kind === "bits") return fitOf(type.of);
  if (type.kind === "bool") return "boolean";
  if (type.kind === "float") return "double";
  if (type.kind === "int") return type.size > 8 ? "text" : type.signed ? "int64" : type.size === 8 ? "uint64" : "small";
  return isText(type) || type.kind === "pointer" || type.kind === "enum" ? "text" : "json";
}

function kindOf(fields: readonly Field[]): ColumnKind {
  const fits = new Set(fields.filter(({ type }) => type.kind !== "absent").map(({ type }) => fitOf(type)));
  if (fits.delete("small") && !fits.has("uint64")) fits.add("int64");
  return fits.size === 1 ? ([...fits][0] as ColumnKind) : "text";
}

/** By the value's name. SQL ignores case, so a name that is taken in any case gets a prefix. */
export function valueColumns(formats: readonly Format[], taken: readonly string[]): Map<string, Column> {
  const used = new Set(taken);
  const columns = new Map<string, Column>();
  for (const [value, fields] of groupBy(
    formats.flatMap((format) => format.fields),
    (field) => field.name,
  )) {
    let name = value;
    while (used.has(name.toLowerCase())) name = `value_${name}`;
    used.add(name.toLowerCase());
    columns.set(value, new Column(name, kindOf(fields)));
  }
  return columns;
}

function writeDecoded(out: ByteWriter, kind: ColumnKind, value: Decoded): void {
  if (kind === "text" || kind === "json")
    writeText(out, kind === "text" && typeof value === "string" ? value : toJson(value));
  else if (kind === "boolean") out.byte(Number(value));
  else if (kind === "double") out.at = out.room(8).writeDoubleLE(Number(value), out.at);
  else if (typeof value === "bigint") out.at = out.room(8).writeBigInt64LE(BigInt.asIntN(64, value), out.at);
  else writeInt64(out, Number(value));
}

function writePointer(out: ByteWriter, data: Buffer, at: number): void {
  out.int32(0);
  const start = out.at;
  out.hex(readInt32(data, at), readInt32(data, at + 4));
  out.buffer[start - 4] = out.at - start;
}

const found = { from: 0, to: 0 };

function isAscii(data: Buffer, from: number, to: number): boolean {
  for (let at = from; at < to; at++) if (data[at]! > 0x7f) return false;
  return true;
}

/** Puts a field in its column. Gives the decoded field, if it took decoding. */
export function putValue(
  column: Column,
  row: number,
  decoder: FieldDecoder,
  data: Buffer,
  start: number,
  size: number,
): DecodedValues | undefined {
  const { field } = decoder;
  const { type, offset, fault } = field;
  const isThere = offset + type.size <= size && (fault === undefined || data[start + fault] === Fault.none);
  if (isThere && type.kind === "int" && column.kind !== "text") {
    const value = readSafeInteger(data, start + offset, type.size, type.signed);
    if (!Number.isNaN(value)) return void writeInt64(column.begin(row), value);
  } else if (isThere && type.kind === "pointer" && type.size === 8) {
    return void writePointer(column.begin(row), data, start + offset);
  } else if (
    isThere &&
    isText(type) &&
    findText(type, data, start + offset, start, start + size, found) &&
    isAscii(data, found.from, found.to)
  ) {
    const out = column.begin(row);
    out.int32(found.to - found.from);
    return void out.copy(data, found.from, found.to);
  }
  const decoded = decoder.decode(data, start, size);
  const value = decoded.values[field.name] ?? null;
  if (value !== null) writeDecoded(column.begin(row), column.kind, value);
  return decoded;
}
