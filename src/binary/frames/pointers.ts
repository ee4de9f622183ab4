/** The encoded pointers of .eh_frame and of exception tables (DW_EH_PE_, from the Linux Standard Base). */
import type { Address } from "../../model/address.ts";
import type { Cursor } from "../cursor.ts";

export const PointerEncoding = { absolute: 0, pcRelative: 0x10, tableEntry: 0x3b, omitted: 0xff } as const;

const FORMATS: Readonly<Record<number, (cursor: Cursor) => number>> = {
  0: (cursor) => cursor.address(),
  1: (cursor) => cursor.uleb(),
  2: (cursor) => cursor.u16(),
  3: (cursor) => cursor.u32(),
  4: (cursor) => cursor.address(),
  9: (cursor) => cursor.sleb(),
  10: (cursor) => cursor.signed(2),
  11: (cursor) => cursor.s32(),
  12: (cursor) => cursor.address(),
};

/** The stored number, relative to nothing. */
export function readEncoded(cursor: Cursor, encoding: number): number {
  return (FORMATS[encoding & 0x0f] ?? cursor.fail("an unknown pointer encoding"))(cursor);
}

/** @param origin the address of the cursor's position 0 */
export function readPointer(cursor: Cursor, encoding: number, origin: Address): Address {
  const place = origin + cursor.position;
  const value = readEncoded(cursor, encoding);
  return value !== 0 && (encoding & 0x70) === PointerEncoding.pcRelative ? place + value : value;
}

/** The landing pads in a function's language-specific data, whose call-site table C++, Rust and C share. */
export function readLandingPads(cursor: Cursor, origin: Address, functionStart: Address): Address[] {
  const baseEncoding = cursor.u8();
  const base = baseEncoding === PointerEncoding.omitted ? functionStart : readPointer(cursor, baseEncoding, origin);
  if (cursor.u8() !== PointerEncoding.omitted) cursor.uleb();
  const encoding = cursor.u8();
  const pads = new Set<Address>();
  for (const sites = cursor.part(cursor.uleb()); !sites.done; sites.uleb()) {
    // The call's start and length.
    readEncoded(sites, encoding);
    readEncoded(sites, encoding);
    const pad = readEncoded(sites, encoding);
    if (pad !== 0) pads.add(base + pad);
  }
  return [...pads];
}
