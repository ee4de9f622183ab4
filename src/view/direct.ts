/**
 * Writes a value that is all there, as JSON or text, straight from the payload. What its bytes mean is decode.ts's
 * to say; but building objects and strings for each hit costs ten times as much.
 */
import { decodeWhole, findItems, findText, readInt32, readSafeInteger } from "../model/decode.ts";
import { ITEM_LIMIT, isText, type ValueType } from "../model/types.ts";
import { type ByteWriter, Literal } from "./bytes.ts";
import { escapeText, quoteJson } from "./escape.ts";
import { toJson } from "./json.ts";
import { valueText } from "./values.ts";

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];
const KNOWN_LIMIT = 512;

/** The text of a `named` value is remembered by its bits. */
const Shape = { other: 0, decimal: 1, hex: 2, quotedHex: 3, text: 4, named: 5, members: 6, items: 7 } as const;

/** An object would merge members of one name, and put those with numbers for names first. */
function keepsOrder(members: readonly { readonly name: string }[]): boolean {
  return (
    new Set(members.map(({ name }) => name)).size === members.length && !members.some(({ name }) => /^\d/.test(name))
  );
}

function shapeOf(type: ValueType, json: boolean): number {
  if (isText(type)) return Shape.text;
  const isWord = type.size === 4 || type.size === 8;
  switch (type.kind) {
    case "pointer":
      return isWord ? (json ? Shape.quotedHex : Shape.hex) : Shape.other;
    case "int":
      if (json || type.style === undefined) return Shape.decimal;
      return type.style === "hex" && isWord ? Shape.hex : Shape.named;
    case "bool":
    case "enum":
    case "bits":
      return Shape.named;
    case "struct":
      return type.list || keepsOrder(type.members) ? Shape.members : Shape.other;
    case "array":
      return type.cut || type.count > ITEM_LIMIT ? Shape.other : Shape.items;
    case "sequence":
    case "reference":
      return Shape.items;
    default:
      return Shape.other;
  }
}

const found = { from: 0, to: 0 };

/** By byte: what follows the backslash, for the escapes that JSON and text share. */
const ESCAPES = new Uint8Array(256);
for (const [byte, letter] of Object.entries({ '"': '"', "\\": "\\", "\n": "n", "\r": "r", "\t": "t" }))
  ESCAPES[byte.charCodeAt(0)] = letter.charCodeAt(0);

/** The length of a UTF-8 sequence by its first byte, where all such are valid and need no escape. Otherwise 0. */
function harmlessLength(first: number): number {
  return first >= 0xc3 && first <= 0xdf ? 2 : first === 0xe1 || (first >= 0xe3 && first <= 0xec) ? 3 : 0;
}

function writePlainText(out: ByteWriter, data: Buffer): boolean {
  const { from, to } = found;
  const buffer = out.room(2 * (to - from) + 2);
  let at = out.at;
  buffer[at++] = QUOTE;
  for (let index = from; index < to; index++) {
    const byte = data[index]!;
    if (byte >= 0x20 && byte <= 0x7e && byte !== QUOTE && byte !== BACKSLASH) buffer[at++] = byte;
    else if (ESCAPES[byte] !== 0) {
      buffer[at++] = BACKSLASH;
      buffer[at++] = ESCAPES[byte]!;
    } else {
      const last = index + harmlessLength(byte) - 1;
      if (last < index || last >= to) return false;
      buffer[at++] = byte;
      while (index < last) {
        const next = data[++index]!;
        if ((next & 0xc0) !== 0x80) return false;
        buffer[at++] = next;
      }
    }
  }
  buffer[at++] = QUOTE;
  out.at = at;
  return true;
}

interface Part {
  /** What goes before it. For an item, that is before all but the first. */
  readonly label: Literal;
  readonly offset: number;
  readonly writer: DirectWriter;
}

function partsOf(type: ValueType, json: boolean): Part[] {
  const comma = json ? "," : ", ";
  const part = (label: string, offset: number, inner: ValueType): Part => ({
    label: new Literal(label),
    offset,
    writer: new DirectWriter(inner, json),
  });
  if (type.kind === "reference") return [part(comma, 0, type.target)];
  if (type.kind === "array" || type.kind === "sequence") return [part(comma, 0, type.element)];
  if (type.kind !== "struct") return [];
  const named = (name: string): string => (type.list ? "" : json ? `${quoteJson(name)}:` : `${escapeText(name)}: `);
  return type.members.map((one, index) => part((index > 0 ? comma : "") + named(one.name), one.offset, one.type));
}

export class DirectWriter {
  private readonly shape: number;
  private readonly size: number;
  private readonly signed: boolean;
  private readonly parts: readonly Part[];
  private readonly known: Map<number, Literal> | undefined;

  constructor(
    private readonly type: ValueType,
    private readonly json: boolean,
  ) {
    this.shape = shapeOf(type, json);
    this.size = type.size;
    this.signed = type.kind === "int" && type.signed;
    this.parts = partsOf(type, json);
    this.known = this.shape === Shape.named ? new Map() : undefined;
  }

  /** Of the value at `at`, in the payload from `start` to `end`. If it answers false, take back what it wrote. */
  write(out: ByteWriter, data: Buffer, at: number, start: number, end: number): boolean {
    const { shape, size } = this;
    if (at + size > end) return false;
    if (shape === Shape.decimal) {
      const value = readSafeInteger(data, at, size, this.signed);
      if (Number.isNaN(value)) return this.writeOther(out, data, at, start, end);
      out.integer(value);
    } else if (shape === Shape.hex || shape === Shape.quotedHex) {
      if (shape === Shape.quotedHex) out.byte(QUOTE);
      out.hex(readInt32(data, at), size === 8 ? readInt32(data, at + 4) : 0);
      if (shape === Shape.quotedHex) out.byte(QUOTE);
    } else if (shape !== Shape.text || !findText(this.type, data, at, start, end, found) || !writePlainText(out, data))
      return this.writeOther(out, data, at, start, end);
    return true;
  }

  private writeOther(out: ByteWriter, data: Buffer, at: number, start: number, end: number): boolean {
    const { type, shape, known } = this;
    if (shape === Shape.members) return this.writeMembers(out, data, at, start, end);
    if (shape === Shape.items && findItems(type, data, at, start, end, found))
      return this.writeItems(out, data, start, end);
    const bits = known ? readSafeInteger(data, at, this.size, false) : NaN;
    const literal = known?.get(bits);
    if (literal) {
      out.put(literal);
      return true;
    }
    const value = decodeWhole(type, data, at, start, end);
    if (value === undefined) return false;
    const text = this.json ? toJson(value) : valueText(value, type);
    if (known && known.size < KNOWN_LIMIT && !Number.isNaN(bits)) known.set(bits, new Literal(text));
    out.text(text);
    return true;
  }

  private writeMembers(out: ByteWriter, data: Buffer, at: number, start: number, end: number): boolean {
    const isList = this.type.kind === "struct" && this.type.list;
    out.byte(isList ? OPEN_LIST : OPEN_OBJECT);
    for (const { label, offset, writer } of this.parts) {
      out.put(label);
      if (!writer.write(out, data, at + offset, start, end)) return false;
    }
    out.byte(isList ? CLOSE_LIST : CLOSE_OBJECT);
    return true;
  }

  private writeItems(out: ByteWriter, data: Buffer, start: number, end: number): boolean {
    const { from, to } = found;
    const { label, writer } = this.parts[0]!;
    if (this.type.kind === "reference") return writer.write(out, data, from, start, end);
    out.byte(OPEN_LIST);
    for (let at = from; at < to; at += writer.size) {
      if (at > from) out.put(label);
      if (!writer.write(out, data, at, start, end)) return false;
    }
    out.byte(CLOSE_LIST);
    return true;
  }
}
