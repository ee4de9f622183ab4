/** Reads the table of functions that Go's runtime uses, in the form that it has since Go 1.18. */
import type { Address } from "../model/address.ts";
import type { Binary } from "./binary.ts";

const MAGICS = [0xfffffff0, 0xfffffff1];
const Header = { magic: 0, count: 8, functions: 64, sizeOf: 72 } as const;
const Index = { entry: 0, record: 4, sizeOf: 8 } as const;
const Func = { argumentBytes: 8 } as const;

/** How much stack a function's parameters and results take, with room to spill those that come in registers. */
export function goArgumentBytes(binary: Binary, entry: Address): number | undefined {
  const [table, text] = ["runtime.pclntab", "runtime.text"].map((name) => binary.symbols.named(name)[0]?.address);
  const header = table === undefined ? undefined : binary.bytesAt(table, Header.sizeOf);
  if (text === undefined || header?.length !== Header.sizeOf || !MAGICS.includes(header.readUInt32LE(Header.magic)))
    return undefined;
  const functions = table! + header.readUInt32LE(Header.functions);
  const word = (offset: number): number | undefined => {
    const bytes = binary.bytesAt(functions + offset, 4);
    return bytes?.length === 4 ? bytes.readInt32LE() : undefined;
  };
  for (let low = 0, high = header.readUInt32LE(Header.count); low < high; ) {
    const middle = (low + high) >>> 1;
    const start = text + (word(middle * Index.sizeOf + Index.entry) ?? Infinity);
    if (start === entry) return word((word(middle * Index.sizeOf + Index.record) ?? 0) + Func.argumentBytes);
    if (start < entry) low = middle + 1;
    else high = middle;
  }
  return undefined;
}
