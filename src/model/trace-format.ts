/** Reads the `format` text of a tracefs event, which perf.data carries too. The text is not trusted. */
import type { Field } from "./payload.ts";
import { absentType, ITEM_LIMIT, type ValueType } from "./types.ts";

export interface TraceFormat {
  readonly name: string;
  readonly id: number;
  /** Without the `common_` fields that every event starts with. */
  readonly fields: readonly Field[];
  /** Where the fixed fields end. */
  readonly size: number;
}

const FIELD = /^\s*field:([^;]{1,400});\s*offset:(\d{1,5});\s*size:(\d{1,5});(?:\s*signed:(\d);)?/;
const WORD_SIZES = [1, 2, 4, 8];

export function parseTraceFormat(text: string): TraceFormat | undefined {
  const name = /^name: *(\S+)/m.exec(text)?.[1];
  const id = /^ID: *(\d+)/m.exec(text)?.[1];
  if (name === undefined || id === undefined) return undefined;
  const lines = text.split("\n");
  const printed = lines.find((line) => line.startsWith("print fmt:")) ?? "";
  const fields: Field[] = [];
  let end = 0;
  for (const line of lines) {
    const [, declaration = "", offset = "", size = "", signed] = FIELD.exec(line) ?? [];
    const [, before = "", field, bounds] = /^(.*[\s*])(\w+)(\[.*\])?$/.exec(declaration.trim()) ?? [];
    if (field === undefined) continue;
    end = Math.max(end, Number(offset) + Number(size));
    if (field.startsWith("common_")) continue;
    const hex = printed.includes(` ${field}=0x`) || printed.includes(` ${field}={0x`);
    const type = fieldType(before.trim(), bounds, Number(size), signed === "1", hex);
    fields.push({ name: field, offset: Number(offset), type });
  }
  return { name, id: Number(id), fields, size: end };
}

function fieldType(spelt: string, bounds: string | undefined, size: number, signed: boolean, hex: boolean): ValueType {
  if (spelt.startsWith("__rel_loc")) return absentType("it is a __rel_loc field, which sonde does not read");
  const located = /^__data_loc (.*?) ?(?:\[\])?$/.exec(spelt)?.[1];
  // A probe's array is spelt `u8[] name`, and its array of strings `__data_loc char[] name[N]`.
  const item = located ?? spelt.replace(/\[\d*\]$/, "");
  const isText = /^(const )?char$/.test(item);
  if (located !== undefined) {
    const element = isText ? undefined : scalarType(item, sizeByName(item), signed, hex);
    const one: ValueType = { kind: "dataLoc", size: 4, ...(element && { element }) };
    return size > one.size ? arrayType(one, size) : one;
  }
  if (bounds === undefined && item === spelt) return scalarType(spelt, size, signed, hex);
  if (size === 0) return absentType("the event does not say how long it is");
  if (isText) return { kind: "chars", size };
  const count = Number(/\d+(?=\]$)/.exec(bounds ?? spelt)?.[0]);
  return arrayType(
    scalarType(item, WORD_SIZES.includes(size / count) ? size / count : sizeByName(item), signed, hex),
    size,
  );
}

function arrayType(element: ValueType, size: number): ValueType {
  const count = Math.floor(size / element.size);
  return { kind: "array", size, element, count: Math.min(count, ITEM_LIMIT), ...(count > ITEM_LIMIT && { cut: true }) };
}

function scalarType(name: string, size: number, signed: boolean, hex: boolean): ValueType {
  if (!WORD_SIZES.includes(size)) return arrayType({ kind: "int", size: 1, signed: false, style: "hex" }, size);
  if (name.endsWith("*")) return { kind: "pointer", size, name };
  if (name === "bool") return { kind: "bool", size, name };
  return { kind: "int", size, signed, name, ...(hex && { style: "hex" }) };
}

/** For items of an array whose length is not given. Items of an unknown type are taken as bytes. */
function sizeByName(name: string): number {
  const bits = /^_*[usx](8|16|32|64)$/.exec(name)?.[1];
  if (bits) return Number(bits) / 8;
  if (/\blong\b|\*$/.test(name)) return 8;
  if (/\bshort\b/.test(name)) return 2;
  return /\bint\b/.test(name) ? 4 : 1;
}
