/** Turns the fields of a payload into JavaScript values. The bytes are not trusted. */

import { formatAddress } from "./address.ts";
import { floatFrom, formatOf } from "./floats.ts";
import { Fault, type Field, Link } from "./payload.ts";
import {
  type FloatType,
  type IndirectType,
  ITEM_LIMIT,
  isIndirect,
  type ValueType,
  type VariantType,
} from "./types.ts";

/** An integer is a `bigint` only where a number cannot hold it. A pointer is "0x…". */
export type Decoded =
  null | boolean | number | bigint | string | readonly Decoded[] | { readonly [member: string]: Decoded };

export interface DecodedValues {
  readonly values: Record<string, Decoded>;
  /** Reasons, by a value's name, or by a path such as `name.member[2]` for a part of one. */
  readonly absent?: Record<string, string>;
  readonly truncated?: string[];
}

export type Notes = Omit<DecodedValues, "values">;

/** What is absent or was cut in either, if anything is. */
export function withNotes(notes: Notes | undefined, { absent, truncated }: Notes): Notes | undefined {
  if (!absent && !truncated) return notes;
  return {
    absent: absent ? { ...notes?.absent, ...absent } : notes?.absent,
    truncated: truncated ? [...new Set([...(notes?.truncated ?? []), ...truncated])] : notes?.truncated,
  };
}

const REASONS: Readonly<Record<number, string>> = {
  [Fault.nullOnTheWay]: "a pointer on the way to it is null",
  [Fault.unreadable]: "its memory cannot be read",
  [Fault.entryNotSeen]: "the entry of this call was not seen",
  [Fault.unavailable]: "it cannot be computed at this hit",
  [Fault.floatRegister]: "it is in a floating-point register, which only the jump engine can read",
  [Fault.noRoom]: "there was no room for it",
  [Fault.notANumber]: "it is NaN: computed from an absent value, or by dividing by zero",
  [Fault.outOfRange]: "its index is out of range",
  [Fault.otherCase]: "the enum has another case",
  [Fault.empty]: "it is empty",
};
const LINK_SIZE = 8;
const DAMAGED = "the record is damaged";

export function decodeValues(fields: readonly Field[], data: Buffer, start: number, size: number): DecodedValues {
  const reader = new PayloadReader(data, start, start + size);
  const values: Record<string, Decoded> = {};
  for (const field of fields) values[field.name] = reader.field(field);
  const { absent, truncated } = reader;
  return absent || truncated ? { values, ...(absent && { absent }), ...(truncated && { truncated }) } : { values };
}

/** The value at `at`, in the payload from `start` to `end`, unless some of it is absent or was cut. */
export function decodeWhole(
  type: ValueType,
  data: Buffer,
  at: number,
  start: number,
  end: number,
): Decoded | undefined {
  const reader = new PayloadReader(data, start, end);
  const value = reader.value(type, at, "");
  return reader.absent || reader.truncated ? undefined : value;
}

/** Unlike Buffer's own methods it checks nothing, which hot loops cannot afford. */
export function readInt32(data: Uint8Array, at: number): number {
  return data[at]! | (data[at + 1]! << 8) | (data[at + 2]! << 16) | (data[at + 3]! << 24);
}

/** An 8-byte amount, such as a duration. Beyond 2^53 it is rounded. */
export function readAmount(data: Uint8Array, at: number): number {
  return (readInt32(data, at + 4) >>> 0) * 2 ** 32 + (readInt32(data, at) >>> 0);
}

/** NaN if it takes `readInteger` to read it. */
export function readSafeInteger(data: Buffer, at: number, size: number, signed: boolean): number {
  if (size === 4) return signed ? readInt32(data, at) : readInt32(data, at) >>> 0;
  if (size === 8) {
    const high = readInt32(data, at + 4);
    const low = readInt32(data, at);
    // Most are small, and then no floating point is needed.
    if (high === low >> 31 && (signed || high === 0)) return low;
    return high < 2 ** 20 && high > (signed ? -(2 ** 20) : -1) ? high * 2 ** 32 + (low >>> 0) : NaN;
  }
  if (size > 6 || size < 1) return NaN;
  return signed ? data.readIntLE(at, size) : data.readUIntLE(at, size);
}

/** Where the finders below leave their answer, so that they allocate nothing. */
interface Found {
  from: number;
  to: number;
}

/** Finds the bytes that a link's offset and length name. Answers whether the payload holds them. */
function findLinked(data: Buffer, link: number, start: number, end: number, found: Found): boolean {
  const word = readInt32(data, link);
  found.from = start + (word & 0xffff);
  found.to = found.from + (word >>> 16);
  return found.to <= end;
}

function isWhole(data: Buffer, link: number): boolean {
  return data[link + Link.fault] === Fault.none && data[link + Link.cut] === 0;
}

/**
 * Finds the bytes of a text value at `at`, in the payload from `start` to `end`, without decoding them.
 * Answers false unless all of the text is there.
 */
export function findText(type: ValueType, data: Buffer, at: number, start: number, end: number, found: Found): boolean {
  if (type.kind === "text") {
    const link = at + type.pointer;
    if (!findLinked(data, link, start, end, found) || found.to === found.from) return false;
    found.to--;
    return isWhole(data, link);
  }
  if (type.kind === "chars") {
    found.from = at;
    found.to = at + type.size;
  } else if (!findLinked(data, at, start, end, found)) return false;
  const { to } = found;
  let nul = found.from;
  while (nul < to && data[nul] !== 0) nul++;
  found.to = nul;
  return nul < to;
}

/** The same for the items of an array or a sequence, or what a reference leads to. */
export function findItems(
  type: ValueType,
  data: Buffer,
  at: number,
  start: number,
  end: number,
  found: Found,
): boolean {
  const size = "element" in type ? (type.element?.size ?? 0) : 1;
  if (!isIndirect(type)) {
    found.from = at;
    found.to = at + (type.kind === "array" ? type.count * size : 0);
    return size > 0;
  }
  const link = at + type.pointer;
  if (link + LINK_SIZE > end || !findLinked(data, link, start, end, found) || !isWhole(data, link)) return false;
  const length = found.to - found.from;
  return type.kind === "reference" || (length % size === 0 && length <= ITEM_LIMIT * size);
}

export function readInteger(data: Buffer, at: number, size: number, signed: boolean): number | bigint {
  const safe = readSafeInteger(data, at, size, signed);
  if (!Number.isNaN(safe)) return safe;
  let value = 0n;
  for (let byte = size - 1; byte >= 0; byte--) value = (value << 8n) | BigInt(data.readUInt8(at + byte));
  return narrow(signed ? BigInt.asIntN(size * 8, value) : value);
}

/** The same integer as a number, if one holds it exactly. */
export function narrow(value: bigint): number | bigint {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

function readFloat(data: Buffer, at: number, type: FloatType): number {
  if (type.size === 4) return data.readFloatLE(at);
  if (type.size === 8) return data.readDoubleLE(at);
  return floatFrom(BigInt(readInteger(data, at, type.size, false)), formatOf(type));
}

function nameInteger(type: ValueType, value: number | bigint): Decoded {
  if (type.kind === "bool") return value !== 0;
  return (type.kind === "enum" ? type.names[`${value}`] : undefined) ?? value;
}

class PayloadReader {
  absent: Record<string, string> | undefined;
  truncated: string[] | undefined;
  private name = "";

  constructor(
    private readonly data: Buffer,
    private readonly start: number,
    private readonly end: number,
  ) {}

  field({ name, type, offset, fault }: Field): Decoded {
    this.name = name;
    const code = fault === undefined ? Fault.none : (this.data[this.start + fault] ?? -1);
    if (code === Fault.isNull) return null;
    return code === Fault.none ? this.value(type, this.start + offset, name) : this.missing(name, REASONS[code]);
  }

  private missing(path: string, reason = DAMAGED): null {
    this.absent ??= {};
    this.absent[path] = reason;
    return null;
  }

  private noteCut(): void {
    this.truncated ??= [];
    if (this.truncated.at(-1) !== this.name) this.truncated.push(this.name);
  }

  value(type: ValueType, at: number, path: string): Decoded {
    const { data } = this;
    if (type.kind === "absent") return this.missing(path, type.reason);
    if (at + type.size > this.end) return this.missing(path);
    switch (type.kind) {
      case "int":
      case "bool":
      case "enum":
        return nameInteger(type, readInteger(data, at, type.size, type.kind !== "bool" && type.signed));
      case "bits": {
        const bits = BigInt(readInteger(data, at, type.size, false)) >> BigInt(type.shift);
        const signed = type.of.kind !== "bool" && type.of.signed;
        return nameInteger(type.of, narrow((signed ? BigInt.asIntN : BigInt.asUintN)(type.width, bits)));
      }
      case "float":
        return readFloat(data, at, type);
      case "pointer":
        return formatAddress(readInteger(data, at, type.size, false));
      case "struct":
        if (type.list) return type.members.map((one) => this.value(one.type, at + one.offset, `${path}[${one.name}]`));
        return Object.fromEntries(
          type.members.map((member) => [
            member.name,
            this.value(member.type, at + member.offset, `${path}.${member.name}`),
          ]),
        );
      case "array":
        if (type.cut) this.noteCut();
        return this.items(type.element, at, type.count, path);
      case "chars": {
        const length = data.subarray(at, at + type.size).indexOf(0);
        if (length < 0 && type.cut) this.noteCut();
        return data.toString("utf8", at, at + (length < 0 ? type.size : length));
      }
      case "variant":
        return this.variant(type, at, path);
      case "text":
      case "sequence":
      case "reference":
        return this.linked(type, at + type.pointer, path);
      case "dataLoc": {
        const from = this.start + data.readUInt16LE(at + Link.offset);
        const size = data.readUInt16LE(at + Link.length);
        const { element } = type;
        if (element) return this.items(element, from, Math.floor(size / element.size), path);
        // The kernel marks a string that it could not fetch with a length of 0.
        if (size === 0) return this.missing(path, REASONS[Fault.unreadable]);
        return this.value({ kind: "chars", size }, from, path);
      }
    }
  }

  private items(element: ValueType, at: number, count: number, path: string): Decoded[] {
    if (count > ITEM_LIMIT) this.noteCut();
    return Array.from({ length: Math.min(count, ITEM_LIMIT) }, (_, index) =>
      this.value(element, at + index * element.size, `${path}[${index}]`),
    );
  }

  private variant({ tag, cases }: VariantType, at: number, path: string): Decoded {
    const word = BigInt(readInteger(this.data, at + tag.offset, tag.size, false));
    const key = `${tag.mask === undefined ? word : word & BigInt(tag.mask)}`;
    const chosen = cases.find((one) => one.tag === key) ?? cases.find((one) => one.tag === undefined);
    if (!chosen) return this.missing(path, `its tag, ${key}, is none of its type's`);
    if (!chosen.type) return chosen.name ?? null;
    const value = this.value(chosen.type, at + chosen.offset, path);
    return chosen.name === undefined ? value : { [chosen.name]: value };
  }

  private linked(type: IndirectType, link: number, path: string): Decoded {
    const { data } = this;
    const fault = data.readUInt8(link + Link.fault);
    if (fault === Fault.isNull) return null;
    if (fault !== Fault.none) return this.missing(path, REASONS[fault]);
    const from = this.start + data.readUInt16LE(link + Link.offset);
    const length = data.readUInt16LE(link + Link.length);
    if (from + length > this.end) return this.missing(path);
    if (data[link + Link.cut]) this.noteCut();
    if (type.kind === "text") return data.toString("utf8", from, from + length - 1);
    if (type.kind === "reference") return this.value(type.target, from, path);
    return this.items(type.element, from, Math.floor(length / Math.max(1, type.element.size)), path);
  }
}
