/** Reads a VALUE of a condition from a recorded hit. */
import { decodeValues, readInteger } from "../../model/decode.ts";
import { SondeError } from "../../model/errors.ts";
import { findField, isThreadValue, THREAD_VALUES } from "../../model/lookup.ts";
import { Fault, type Field, type Format } from "../../model/payload.ts";
import type { HitBatch } from "../../model/records.ts";
import { isText, type ValueType } from "../../model/types.ts";
import { type Operand, type Scalar, UNKNOWN, UNREAD } from "./condition.ts";

/** Nothing if the format does not have the value. */
export function recordedOperand(format: Format, text: string): Operand | undefined {
  if (isThreadValue(text)) {
    const member = THREAD_VALUES[text];
    return {
      kind: member === "comm" ? "text" : "signed",
      read: (batch, hit) => batch.threads[batch.thread[hit]!]![member],
    };
  }
  const field = findField(format, text);
  if (!field) return undefined;
  const { type, offset, fault } = field;
  if (type.kind === "absent") return UNKNOWN;
  const traits = traitsOf(type, text);
  const stored = type.kind === "int" || type.kind === "enum" || type.kind === "pointer";
  if (!stored || offset + type.size > format.size)
    return { ...traits, read: decoding({ ...field, type: asNumber(type) }) };
  const signed = type.kind !== "pointer" && type.signed;
  const read = ({ data, offset: starts }: HitBatch, hit: number) => {
    const start = starts[hit]!;
    if (fault !== undefined && data[start + fault] !== Fault.none) return undefined;
    return readInteger(data, start + offset, type.size, signed);
  };
  return { ...traits, read };
}

function traitsOf(type: ValueType, text: string): Omit<Operand, "read"> {
  switch (type.kind) {
    case "int":
    case "enum":
    case "pointer": {
      const unsigned = type.size >= 8 && (type.kind === "pointer" || !type.signed);
      return { kind: unsigned ? "unsigned" : "signed", ...(type.kind === "enum" && { names: type.names }) };
    }
    case "bool":
      return { kind: "signed" };
    case "float":
      return { kind: "float" };
    case "bits":
      return { ...traitsOf(type.of, text), ...(type.width < 64 && { kind: "signed" }) };
    case "reference":
      return { kind: isText(type.target) ? "text" : "signed" };
    case "variant":
    case "absent":
      return { kind: "any" };
    default:
      if (isText(type)) return { kind: "text" };
      throw new SondeError(
        `${text} has several parts, so a condition cannot use it`,
        `Name one, as in ${text}.member or ${text}[0].`,
      );
  }
}

/** The type with its enum or pointer as the integer that it is. */
function asNumber(type: ValueType): ValueType {
  if (type.kind === "bits" && type.of.kind === "enum") return { ...type, of: { ...type.of, kind: "int" } };
  if (type.kind === "pointer") return { ...type, kind: "int", signed: false };
  return type.kind === "enum" ? { ...type, kind: "int" } : type;
}

function decoding(field: Field): Operand["read"] {
  const fields = [{ ...field, name: "value" }];
  return (batch, hit): Scalar => {
    const { values, absent } = decodeValues(fields, batch.data, batch.offset[hit]!, batch.size[hit]!);
    const { value } = values;
    if (value === null && !absent) return null;
    const isReached = field.fault === undefined || batch.data[batch.offset[hit]! + field.fault] === Fault.none;
    if (isReached && field.type.kind === "reference" && !isText(field.type.target)) return 1;
    if (value === null) return isReached && field.type.kind === "text" ? UNREAD : undefined;
    // A variant that holds something goes by the name of its case.
    if (typeof value === "object") return Object.keys(value)[0];
    return typeof value === "boolean" ? Number(value) : value;
  };
}
