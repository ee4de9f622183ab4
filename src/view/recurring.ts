/**
 * Decodes one field of many hits. What recurs, an absence or a value of a small type, is decoded once and given
 * as the same object from then on, so that its text can be remembered.
 */
import { type DecodedValues, decodeValues, type Notes, readSafeInteger, withNotes } from "../model/decode.ts";
import { Fault, type Field, Link } from "../model/payload.ts";
import { isIndirect } from "../model/types.ts";

const KNOWN_LIMIT = 512;
const SMALL_KINDS = ["bool", "enum", "bits", "int"];

export class FieldDecoder {
  /** Whether `decode` will give its last result again. */
  recurs = false;
  private readonly known = new Map<number, DecodedValues>();
  private readonly small: boolean;
  private last: { before: Notes | undefined; added: Notes; both: Notes | undefined } | undefined;

  constructor(readonly field: Field) {
    this.small = SMALL_KINDS.includes(field.type.kind);
  }

  /** All that the result depends on: a fault, negated, or the value. NaN if it is more. */
  private keyOf(data: Buffer, start: number, size: number): number {
    const { type, offset, fault } = this.field;
    const code = fault === undefined ? Fault.none : (data[start + fault] ?? NaN);
    if (code !== Fault.none || type.kind === "absent") return 0 - code;
    if (offset + type.size > size) return NaN;
    if (isIndirect(type)) return -data[start + offset + type.pointer + Link.fault]! || NaN;
    return this.small ? readSafeInteger(data, start + offset, type.size, false) : NaN;
  }

  decode(data: Buffer, start: number, size: number): DecodedValues {
    const key = this.keyOf(data, start, size);
    const known = this.known.get(key);
    this.recurs = known !== undefined;
    if (known) return known;
    const decoded = decodeValues([this.field], data, start, size);
    if (!Number.isNaN(key) && this.known.size < KNOWN_LIMIT) this.known.set(key, decoded);
    return decoded;
  }

  /** As `withNotes`, but the same object for as long as both stay the same. */
  addNotes(before: Notes | undefined, added: Notes): Notes | undefined {
    if (!added.absent && !added.truncated) return before;
    if (this.last?.added !== added || this.last.before !== before)
      this.last = { before, added, both: withNotes(before, added) };
    return this.last.both;
  }
}
