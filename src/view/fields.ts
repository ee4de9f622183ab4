/** Writes the values of hits as JSON or text, and gathers what is absent or was cut. */
import type { DecodedValues, Notes } from "../model/decode.ts";
import { Fault, type Field } from "../model/payload.ts";
import { type ByteWriter, Literal } from "./bytes.ts";
import { DirectWriter } from "./direct.ts";
import { escapeText, quoteJson } from "./escape.ts";
import { jsonMembers, toJson } from "./json.ts";
import { remembering } from "./lines.ts";
import { FieldDecoder } from "./recurring.ts";
import type { Paint } from "./terminal.ts";
import { fieldText } from "./values.ts";

/** Every step has the same members, which keeps the loop over them fast. */
interface Step {
  readonly label: Literal;
  readonly offset: number;
  readonly fault: number;
  readonly direct: DirectWriter | undefined;
  readonly decoder: FieldDecoder;
  readonly literalOf: (decoded: DecodedValues) => Literal;
}

/** As further members of a JSON record. */
export const notesBytes = remembering((notes: Notes) => new Literal(`,${jsonMembers(notes)}`));

export class FieldWriter {
  private readonly steps: readonly Step[];

  private constructor(
    fields: readonly Field[],
    private readonly json: boolean,
    label: (name: string, index: number) => string,
  ) {
    this.steps = fields.map((field, index) => ({
      label: new Literal(label(field.name, index)),
      offset: field.offset,
      fault: field.fault ?? -1,
      direct: field.type.kind === "absent" ? undefined : new DirectWriter(field.type, json),
      decoder: new FieldDecoder(field),
      literalOf: remembering((decoded) => new Literal(this.textOf(field, decoded))),
    }));
  }

  private textOf(field: Field, decoded: DecodedValues): string {
    return this.json ? toJson(decoded.values[field.name]) : fieldText(field, decoded);
  }

  /** The members of an object. */
  static json(fields: readonly Field[]): FieldWriter {
    return new FieldWriter(fields, true, (name, index) => `${index > 0 ? "," : ""}${quoteJson(name)}:`);
  }

  /** Each value as JSON, after a comma. */
  static items(fields: readonly Field[]): FieldWriter {
    return new FieldWriter(fields, true, () => ",");
  }

  /** `name=value`, with `separator` between them. */
  static text(fields: readonly Field[], paint: Paint, separator: string): FieldWriter {
    const label = (name: string, index: number) => (index > 0 ? separator : "") + paint("cyan", `${escapeText(name)}=`);
    return new FieldWriter(fields, false, label);
  }

  /** One value's text alone. */
  static bare(field: Field): FieldWriter {
    return new FieldWriter([field], false, () => "");
  }

  /** ` = value` for a function's result, and after it any other values of its return. */
  static result(fields: readonly Field[], paint: Paint): FieldWriter {
    const label = (name: string) => (name === "$retval" ? " = " : ` ${paint("cyan", `${escapeText(name)}=`)}`);
    return new FieldWriter(fields, false, label);
  }

  /** Gives what is absent or was cut, if anything is, added to `earlier`. */
  write(out: ByteWriter, data: Buffer, start: number, size: number, earlier?: Notes): Notes | undefined {
    let notes = earlier;
    const { steps } = this;
    for (let index = 0; index < steps.length; index++) {
      const step = steps[index]!;
      out.put(step.label);
      const before = out.at;
      const isThere = step.fault < 0 || data[start + step.fault] === Fault.none;
      if (isThere && step.direct?.write(out, data, start + step.offset, start, start + size)) continue;
      out.at = before;
      const { decoder } = step;
      const decoded = decoder.decode(data, start, size);
      if (decoder.recurs) out.put(step.literalOf(decoded));
      else out.text(this.textOf(decoder.field, decoded));
      notes = decoder.addNotes(notes, decoded);
    }
    return notes;
  }
}
