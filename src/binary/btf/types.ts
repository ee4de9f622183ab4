/** BTF's type records, as plain data. Types refer to each other by id, and id 0 is `void`. */
import type { Cursor } from "../cursor.ts";

/** In the order of their numbers, from 1, each with the bytes that follow its header: once, and per item. */
// biome-ignore format: a table
export const KINDS = [
  ["int", 4, 0], ["pointer", 0, 0], ["array", 12, 0], ["struct", 0, 12], ["union", 0, 12], ["enum", 0, 8],
  ["forward", 0, 0], ["typedef", 0, 0], ["volatile", 0, 0], ["const", 0, 0], ["restrict", 0, 0],
  ["function", 0, 0], ["prototype", 0, 8], ["variable", 4, 0], ["section", 0, 12], ["float", 0, 0],
  ["declarationTag", 4, 0], ["typeTag", 0, 0], ["enum64", 0, 12],
] as const;

export type BtfKind = (typeof KINDS)[number][0];

/** A record starts with three words: its name, `info`, and a size or a type. */
export const RECORD_HEADER = 12;
export const kindOf = (info: number): number => (info >>> 24) & 0x1f;
export const itemsOf = (info: number): number => info & 0xffff;

const IntEncoding = { signed: 1, char: 2, bool: 4 } as const;

export interface BtfMember {
  readonly name: string;
  readonly type: number;
  readonly bitOffset: number;
  /** 0 unless it is a bitfield. */
  readonly bits: number;
}

export type BtfType = { readonly name: string } & (
  | { readonly kind: "int"; readonly size: number; readonly signed: boolean; readonly bool: boolean }
  | { readonly kind: "float"; readonly size: number }
  | { readonly kind: "array"; readonly element: number; readonly count: number }
  | { readonly kind: "struct" | "union"; readonly size: number; readonly members: readonly BtfMember[] }
  | {
      readonly kind: "enum";
      readonly size: number;
      readonly signed: boolean;
      readonly values: readonly { readonly name: string; readonly value: bigint }[];
    }
  | { readonly kind: "forward"; readonly union: boolean }
  | {
      readonly kind: "prototype";
      readonly result: number;
      /** A last one of type 0 stands for `...`. */
      readonly parameters: readonly { readonly name: string; readonly type: number }[];
    }
  | { readonly kind: "section"; readonly variables: readonly number[] }
  | { readonly kind: "pointer" | "typedef" | "volatile" | "const" | "restrict" | "typeTag"; readonly type: number }
  | { readonly kind: "function" | "variable" | "declarationTag"; readonly type: number }
  | { readonly kind: "void" }
);

export function readType(cursor: Cursor, text: (offset: number) => string): BtfType {
  const [name, info, word] = [text(cursor.u32()), cursor.u32(), cursor.u32()];
  const [kind] = KINDS[kindOf(info) - 1] ?? cursor.fail("an unknown kind of type");
  const flag = info >>> 31 === 1;
  const items = <T>(read: () => T): T[] => Array.from({ length: itemsOf(info) }, read);
  switch (kind) {
    case "int": {
      const encoding = cursor.u32() >>> 24;
      const has = (bit: number): boolean => (encoding & bit) !== 0;
      return { kind, name, size: word, signed: has(IntEncoding.signed), bool: has(IntEncoding.bool) };
    }
    case "float":
      return { kind, name, size: word };
    case "array": {
      const [element, , count] = [cursor.u32(), cursor.u32(), cursor.u32()];
      return { kind, name, element, count };
    }
    case "struct":
    case "union": {
      const members = items(() => {
        const [name, type, place] = [text(cursor.u32()), cursor.u32(), cursor.u32()];
        return { name, type, bitOffset: flag ? place & 0xffffff : place, bits: flag ? place >>> 24 : 0 };
      });
      return { kind, name, size: word, members };
    }
    case "enum":
    case "enum64": {
      const [bits, extend] = [kind === "enum" ? 32 : 64, flag ? BigInt.asIntN : BigInt.asUintN];
      const values = items(() => ({
        name: text(cursor.u32()),
        value: extend(bits, bits === 32 ? BigInt(cursor.u32()) : cursor.big()),
      }));
      return { kind: "enum", name, size: word, signed: flag, values };
    }
    case "forward":
      return { kind, name, union: flag };
    case "prototype":
      return { kind, name, result: word, parameters: items(() => ({ name: text(cursor.u32()), type: cursor.u32() })) };
    case "section":
      return { kind, name, variables: items(() => cursor.part(12).u32()) };
    default:
      return { kind, name, type: word };
  }
}
