/** Decodes one field of many hits. An absence comes as the same object each time, so its text can be remembered. */
import { type DecodedValues, decodeValues, type Notes, withNotes } from "../model/decode.ts";
import { Fault, type Field, Link } from "../model/payload.ts";
import { isIndirect } from "../model/types.ts";

export class FieldDecoder {
  /** Whether `decode` will give its last result again. */
  recurs = false;
  private readonly byFault: DecodedValues[] = [];
  private last: { before: Notes | undefined; added: Notes; both: Notes | undefined } | undefined;

  constructor(readonly field: Field) {}

  /** The `Fault` that is all the result depends on, if there is one. */
  private faultOf(data: Buffer, start: number, size: number): number | undefined {
    const { type, offset, fault } = this.field;
    const code = fault === undefined ? Fault.none : data[start + fault];
    if (code !== Fault.none || type.kind === "absent") return code;
    if (!isIndirect(type) || offset + type.size > size) return undefined;
    return data[start + offset + type.pointer + Link.fault] || undefined;
  }

  decode(data: Buffer, start: number, size: number): DecodedValues {
    const fault = this.faultOf(data, start, size);
    this.recurs = fault !== undefined;
    if (fault === undefined) return decodeValues([this.field], data, start, size);
    this.byFault[fault] ??= decodeValues([this.field], data, start, size);
    return this.byFault[fault];
  }

  /** As `withNotes`, but the same object for as long as both stay the same. */
  addNotes(before: Notes | undefined, added: Notes): Notes | undefined {
    if (!added.absent && !added.truncated) return before;
    if (this.last?.added !== added || this.last.before !== before)
      this.last = { before, added, both: withNotes(before, added) };
    return this.last.both;
  }
}
