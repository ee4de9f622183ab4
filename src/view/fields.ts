/**
 * Writes the values of hits as JSON or text. What they mean is decode.ts's to say; but most hits have only
 * integers, pointers and plain strings, and those go straight from the payload to the output.
 */
import { type DecodedValues, findText, type Notes, readInt32, readSafeInteger } from "../model/decode.ts";
import { Fault, type Field } from "../model/payload.ts";
import { isText, type ValueType } from "../model/types.ts";
import { type ByteWriter, Literal } from "./bytes.ts";
import { escapeText, quoteJson } from "./escape.ts";
import { toJson } from "./json.ts";
import { remembering } from "./lines.ts";
import { FieldDecoder } from "./recurring.ts";
import type { Paint } from "./terminal.ts";
import { fieldText } from "./values.ts";

const QUOTE = 0x22;
const BACKSLASH = 0x5c;

const Shape = { other: 0, decimal: 1, hex: 2, quotedHex: 3, text: 4 } as const;

/** Every step has the same members, which keeps the loop over them fast. */
interface Step {
  readonly field: Field;
  readonly label: Literal;
  readonly shape: number;
  readonly offset: number;
  readonly fault: number;
  readonly size: number;
  readonly signed: boolean;
  readonly decoder: FieldDecoder;
  readonly literalOf: (decoded: DecodedValues) => Literal;
}

function shapeOf(type: ValueType, json: boolean): number {
  if (isText(type)) return Shape.text;
  const isWord = type.size === 4 || type.size === 8;
  if (type.kind === "pointer" && isWord) return json ? Shape.quotedHex : Shape.hex;
  if (type.kind !== "int") return Shape.other;
  if (json || type.style === undefined) return Shape.decimal;
  return type.style === "hex" && isWord ? Shape.hex : Shape.other;
}

const found = { from: 0, to: 0 };

function writePlainText(out: ByteWriter, data: Buffer): boolean {
  const { from, to } = found;
  const buffer = out.room(to - from + 2);
  let at = out.at;
  buffer[at++] = QUOTE;
  for (let index = from; index < to; index++) {
    const byte = data[index]!;
    if (byte < 0x20 || byte > 0x7e || byte === QUOTE || byte === BACKSLASH) return false;
    buffer[at++] = byte;
  }
  buffer[at++] = QUOTE;
  out.at = at;
  return true;
}

/** Answers false, having written nothing, if the value needs decoding. */
function writeDirectly(out: ByteWriter, step: Step, data: Buffer, start: number, end: number): boolean {
  const { shape, size } = step;
  const at = start + step.offset;
  if (shape === Shape.other || at + size > end) return false;
  if (step.fault >= 0 && data[start + step.fault] !== Fault.none) return false;
  if (shape === Shape.text) return findText(step.field.type, data, at, start, end, found) && writePlainText(out, data);
  if (shape === Shape.decimal) {
    const value = readSafeInteger(data, at, size, step.signed);
    if (Number.isNaN(value)) return false;
    out.integer(value);
    return true;
  }
  if (shape === Shape.quotedHex) out.byte(QUOTE);
  out.hex(readInt32(data, at), size === 8 ? readInt32(data, at + 4) : 0);
  if (shape === Shape.quotedHex) out.byte(QUOTE);
  return true;
}

export class FieldWriter {
  private readonly steps: readonly Step[];

  private constructor(
    fields: readonly Field[],
    private readonly json: boolean,
    label: (name: string, index: number) => string,
  ) {
    this.steps = fields.map((field, index) => ({
      field,
      label: new Literal(label(field.name, index)),
      shape: shapeOf(field.type, json),
      offset: field.offset,
      fault: field.fault ?? -1,
      size: field.type.size,
      signed: field.type.kind === "int" && field.type.signed,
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

  /** ` = value` for a function's result, and after it any other values of its return. */
  static result(fields: readonly Field[], paint: Paint): FieldWriter {
    const label = (name: string) => (name === "$retval" ? " = " : ` ${paint("cyan", `${escapeText(name)}=`)}`);
    return new FieldWriter(fields, false, label);
  }

  /** Gives what is absent or was cut, if anything is. */
  write(out: ByteWriter, data: Buffer, start: number, size: number): Notes | undefined {
    let notes: Notes | undefined;
    const { steps } = this;
    for (let index = 0; index < steps.length; index++) {
      const step = steps[index]!;
      out.put(step.label);
      if (writeDirectly(out, step, data, start, start + size)) continue;
      const { decoder } = step;
      const decoded = decoder.decode(data, start, size);
      if (decoder.recurs) out.put(step.literalOf(decoded));
      else out.text(this.textOf(step.field, decoded));
      notes = decoder.addNotes(notes, decoded);
    }
    return notes;
  }
}
