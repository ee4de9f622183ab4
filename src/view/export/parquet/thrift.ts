/** Thrift's compact protocol, as far as Parquet's headers need it. */
import type { ByteWriter } from "../../bytes.ts";

/** A number is an i32 and a bigint an i64; neither is negative. A struct's keys are its field ids. */
export type Thrift = number | bigint | string | readonly Thrift[] | ThriftStruct;
export type ThriftStruct = { readonly [id: number]: Thrift | undefined };

const Type = { stop: 0, i32: 5, i64: 6, binary: 8, list: 9, struct: 12 } as const;
const LONG_LIST = 15;

export function writeVarint(out: ByteWriter, value: number): void {
  let rest = value;
  for (; rest >= 0x80; rest = Math.floor(rest / 0x80)) out.byte((rest & 0x7f) | 0x80);
  out.byte(rest);
}

function typeOf(value: Thrift | undefined): number {
  if (typeof value === "number") return Type.i32;
  if (typeof value === "bigint") return Type.i64;
  if (typeof value === "string") return Type.binary;
  return Array.isArray(value) ? Type.list : Type.struct;
}

export function writeThrift(out: ByteWriter, value: Thrift): void {
  if (typeof value === "string") {
    writeVarint(out, Buffer.byteLength(value));
    out.text(value);
  } else if (typeof value !== "object") writeVarint(out, 2 * Number(value));
  else if (Array.isArray(value)) {
    out.byte((Math.min(value.length, LONG_LIST) << 4) | typeOf(value[0]));
    if (value.length >= LONG_LIST) writeVarint(out, value.length);
    for (const item of value) writeThrift(out, item);
  } else {
    let last = 0;
    for (const [id, field] of Object.entries(value)) {
      if (field === undefined) continue;
      out.byte(((Number(id) - last) << 4) | typeOf(field));
      writeThrift(out, field);
      last = Number(id);
    }
    out.byte(Type.stop);
  }
}
