/** A thing in the traced program: its source type, and where its bits are. */
import { SondeError } from "../../model/errors.ts";
import { binary, constant, type Expr, extend, load, type Space, type WordSize } from "../../model/expression.ts";
import type { SourceType } from "./source-type.ts";

/** The site has no such variable, member or argument, though another site of the probe may. */
export class UnknownValue extends SondeError {}

/** `width` bits, at most 64, from bit `at` of a value. */
export type Part = { readonly at: number; readonly width: number } & (
  | { readonly word: Expr }
  /** A pointer that the compiler removed, to something that it kept. */
  | { readonly pointee: () => Location }
);

export type Location =
  | { readonly kind: "memory"; readonly address: Expr; readonly space: Space }
  /** Bits that no part covers were optimised out. */
  | { readonly kind: "parts"; readonly parts: readonly Part[] }
  | { readonly kind: "absent"; readonly reason: string };

export interface Operand {
  readonly type: SourceType;
  readonly location: Location;
  readonly bits?: { readonly shift: number; readonly width: number };
  /** Of a variable-length array. */
  readonly length?: Expr;
  /** At a return: `location` holds at the function's entry, and is to be read there. */
  readonly atEntry?: true;
  /** The type is only a default, so `:TYPE` says what is there instead of converting it. A `word` may be a pointer. */
  readonly untyped?: true | "word";
}

export const OPTIMISED_OUT = "it is optimised out here";

export function absent(reason: string): Location {
  return { kind: "absent", reason };
}

export function inMemory(address: Expr, space: Space): Location {
  return { kind: "memory", address, space };
}

/** A value of `size` bytes that is the low end of one word. */
export function inWord(word: Expr, size = 8): Location {
  return { kind: "parts", parts: [{ at: 0, width: Math.min(size, 8) * 8, word }] };
}

export function inBytes(bytes: Uint8Array): Location {
  const parts: Part[] = [];
  for (let at = 0; at < bytes.length; at += 8) {
    const chunk = bytes.subarray(at, at + 8);
    const value = chunk.reduceRight((high, byte) => (high << 8n) | BigInt(byte), 0n);
    parts.push({ at: at * 8, width: chunk.length * 8, word: constant(value) });
  }
  return { kind: "parts", parts };
}

/** What lies `bytes` further on. Parts before it get negative positions, and are never read. */
export function advance(location: Location, bytes: number): Location {
  if (location.kind === "absent" || bytes === 0) return location;
  if (location.kind === "memory") return { ...location, address: binary("add", location.address, bytes) };
  return { kind: "parts", parts: location.parts.map((part) => ({ ...part, at: part.at - bytes * 8 })) };
}

/** Exactly `size` bytes, so that no load crosses into a page that the value does not lie on. */
function loadBytes(address: Expr, size: number, space: Space): Expr {
  const first = (2 ** Math.floor(Math.log2(size))) as WordSize;
  const low = load(address, first, space);
  if (first === size) return low;
  return binary("or", low, binary("shl", loadBytes(binary("add", address, first), size - first, space), first * 8));
}

/**
 * `width` bits, at most 64, from bit `at`, unless some are not there. The word's higher bits are
 * not defined.
 */
export function bitsOf(location: Location, at: number, width: number): Expr | undefined {
  if (location.kind === "absent") return undefined;
  if (location.kind === "memory") {
    const shift = at % 8;
    const address = binary("add", location.address, (at - shift) / 8);
    const size = Math.ceil((shift + width) / 8);
    const low = binary("shr", loadBytes(address, Math.min(size, 8), location.space), shift);
    if (size <= 8) return low;
    return binary("or", low, binary("shl", load(binary("add", address, 8), 1, location.space), 64 - shift));
  }
  const part = location.parts.find((one) => one.at <= at && at < one.at + one.width);
  if (!part || !("word" in part)) return undefined;
  const low = binary("shr", part.word, at - part.at);
  const taken = part.at + part.width - at;
  if (taken >= width) return low;
  const rest = bitsOf(location, at + taken, width - taken);
  return rest && binary("or", extend(low, taken, false), binary("shl", rest, taken));
}

/** Whether `size` bytes from `offset` are all there. */
export function covers(location: Location, size: number, offset = 0): boolean {
  for (let done = 0; done < size; done += 8) {
    if (!bitsOf(location, (offset + done) * 8, Math.min(8, size - done) * 8)) return false;
  }
  return true;
}

/** `width` bits from bit `from` of a location, as parts that start at bit `at` of a larger value. */
export function partsOf(location: Location, width: number, at = 0, from = 0): Part[] {
  if (location.kind === "absent") return [];
  const parts: Part[] = [];
  if (location.kind === "memory") {
    for (let done = 0; done < width; done += 64) {
      const taken = Math.min(64, width - done);
      parts.push({ at: at + done, width: taken, word: bitsOf(location, from + done, taken)! });
    }
    return parts;
  }
  for (const part of location.parts) {
    const start = Math.max(part.at, from);
    const end = Math.min(part.at + part.width, from + width);
    if (start >= end) continue;
    const placed = { at: at + start - from, width: end - start };
    if ("word" in part) parts.push({ ...placed, word: binary("shr", part.word, start - part.at) });
    else if (placed.width === part.width) parts.push({ ...placed, pointee: part.pointee });
  }
  return parts;
}

/** A location with the parts that it lacks taken from another. */
export function filledIn(location: Location, other: Location | undefined): Location {
  if (location.kind === "absent") return other ?? location;
  if (location.kind === "memory" || other?.kind !== "parts") return location;
  const isNew = ({ at, width }: Part): boolean =>
    location.parts.every((part) => part.at >= at + width || at >= part.at + part.width);
  return { kind: "parts", parts: [...location.parts, ...other.parts.filter(isNew)] };
}

/** What the pointer at byte `offset` points to, if it is one that the compiler removed. */
export function pointeeAt(location: Location, offset: number): Location | undefined {
  const part = location.kind === "parts" ? location.parts.find((one) => one.at === offset * 8) : undefined;
  return part && "pointee" in part ? part.pointee() : undefined;
}

export function whyAbsent(location: Location): string {
  if (location.kind === "absent") return location.reason;
  return pointeeAt(location, 0) ? "the pointer is optimised out here, though its target can be named" : OPTIMISED_OUT;
}

/** A scalar of at most 8 bytes, extended to a word by its own sign. */
export function wordOf({ type, location, bits }: Operand): Expr | undefined {
  const width = bits?.width ?? Math.min(type.size, 8) * 8;
  const word = bitsOf(location, bits?.shift ?? 0, width);
  return word && extend(word, width, "signed" in type && type.signed);
}
