/** Parses the TYPE of a value. */
import type { ElementType, TypeSpec } from "../model/probe.ts";
import { ITEM_LIMIT } from "../model/types.ts";
import type { Scanner } from "./scanner.ts";

const WORDS = ["string", "ustring", "char", "symbol", "symstr"] as const;
const SIZES: Readonly<Record<string, 1 | 2 | 4 | 8>> = { 8: 1, 16: 2, 32: 4, 64: 8 };
const TYPES = `The types are s8 to s64, u8 to u64, x8 to x64, f32, f64, ${WORDS.join(", ")}, bWIDTH@SHIFT/BITS and TYPE[N].`;

export function readType(scanner: Scanner): TypeSpec {
  const start = scanner.at;
  const element = readElement(scanner);
  let count: number | undefined;
  if (scanner.take("[")) {
    count = scanner.count("the number of items", 1, ITEM_LIMIT);
    scanner.expect("]");
  }
  return { ...element, text: scanner.text.slice(start, scanner.at), ...(count && { count }) };
}

function readElement(scanner: Scanner): ElementType {
  const start = scanner.at;
  const bits = scanner.match(/b(\d+)@(\d+)\/(\d+)/y);
  if (bits) {
    const [width, shift, size] = [Number(bits[1]), Number(bits[2]), SIZES[bits[3]!]];
    if (size && width > 0 && width + shift <= size * 8) return { kind: "bitfield", width, shift, size };
    scanner.fail(
      "these bits do not lie in a word of 8, 16, 32 or 64",
      start,
      "Write bWIDTH@SHIFT/BITS, as in b4@2/32.",
    );
  }
  const word = scanner.match(/\w+/y)?.[0] ?? scanner.fail("expected a type", start, TYPES);
  const kind = WORDS.find((known) => known === word);
  if (kind) return { kind };
  if (word === "f32" || word === "f64") return { kind: "float", size: word === "f32" ? 4 : 8 };
  const [, style, width] = /^([sux])(8|16|32|64)?$/.exec(word) ?? [];
  if (style !== "s" && style !== "u" && style !== "x") return scanner.fail(`there is no type ${word}`, start, TYPES);
  return { kind: "integer", style, ...(width && { size: SIZES[width]! }) };
}
