/** Decoded values, stacks and source positions as text for a person. */

import { formatAddress } from "../model/address.ts";
import type { Decoded, DecodedValues } from "../model/decode.ts";
import { shortName } from "../model/names.ts";
import type { Field } from "../model/payload.ts";
import type { Stack, StackFrame } from "../model/records.ts";
import type { IntType, ValueType } from "../model/types.ts";
import { escapeText, quoteText } from "./escape.ts";
import type { Paint } from "./terminal.ts";

type Reasons = DecodedValues["absent"];

const SMALLEST_NORMAL = 2 ** -126;

function integerText(type: IntType, value: number | bigint): string {
  if (type.style === "hex") return `0x${BigInt.asUintN(8 * type.size, BigInt(value)).toString(16)}`;
  if (type.style !== "char" || value < 0x20 || value > 0x7e) return `${value}`;
  return `'${String.fromCharCode(Number(value)).replace(/['\\]/, "\\$&")}'`;
}

/** The fewest digits that still mean this 32-bit float. */
function singleText(value: number): string {
  // Six digits always fit a normal one, and lose their trailing zeros as a number.
  for (let digits = Math.abs(value) < SMALLEST_NORMAL ? 1 : 6; digits < 10 && value !== 0; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return `${short}`;
  }
  return `${value}`;
}

/** The type of a part of a value. Without one, the part is shown by what it looks like. */
function partType(type: ValueType | undefined, name: string): ValueType | undefined {
  if (type?.kind === "struct") return type.members.find((member) => member.name === name)?.type;
  if (type?.kind === "variant") return type.cases.find((one) => one.name === name)?.type;
  return type && "element" in type ? type.element : undefined;
}

/** The type that a value shows as. */
function shownType(type: ValueType | undefined, value: Decoded): ValueType | undefined {
  if (type?.kind === "reference") return shownType(type.target, value);
  if (type?.kind === "bits") return type.of;
  if (type?.kind !== "variant") return type;
  const name = typeof value === "object" && value !== null ? Object.keys(value)[0] : value;
  if (type.cases.some((one) => one.name === name)) return type;
  return shownType(type.cases.find((one) => one.name === undefined && one.type)?.type, value);
}

export function valueText(value: Decoded, declared?: ValueType, path = "", absent?: Reasons): string {
  if (value === null) return absent && Object.hasOwn(absent, path) ? `<${escapeText(absent[path]!)}>` : "null";
  const type = shownType(declared, value);
  if (typeof value === "string") {
    const isName = type?.kind === "pointer" || type?.kind === "enum" || type?.kind === "variant";
    return isName ? escapeText(value) : quoteText(value);
  }
  if (typeof value === "boolean") return `${value}`;
  if (typeof value !== "object") {
    if (type?.kind === "int") return integerText(type, value);
    return type?.kind === "float" && type.size === 4 ? singleText(Number(value)) : `${value}`;
  }
  if (Array.isArray(value)) {
    return `[${value.map((item, index) => valueText(item, partType(type, `${index}`), `${path}[${index}]`, absent)).join(", ")}]`;
  }
  const members = Object.entries(value).map(([name, member]) => {
    if (type?.kind === "variant")
      return `${escapeText(name)}(${valueText(member, partType(type, name), path, absent)})`;
    return `${escapeText(name)}: ${valueText(member, partType(type, name), `${path}.${name}`, absent)}`;
  });
  return type?.kind === "variant" ? members.join("") : `{${members.join(", ")}}`;
}

/** One value of a hit. An ellipsis says that it was cut. */
export function fieldText({ name, type }: Field, { values, absent, truncated }: DecodedValues): string {
  return valueText(values[name] ?? null, type, name, absent) + (truncated?.includes(name) ? "…" : "");
}

/** "file.c:12", or nothing. */
export function sourceText({ file, line }: Pick<StackFrame, "file" | "line">): string {
  if (file === undefined) return "";
  return escapeText(file.slice(file.lastIndexOf("/") + 1)) + (line === undefined ? "" : `:${line}`);
}

export function frameName(frame: StackFrame): string {
  return frame.function ?? formatAddress(frame.address);
}

export function stackLines(stack: Stack, paint: Paint): string[] {
  return stack.map((frame) => {
    const where = `${sourceText(frame)}${frame.inlined ? " (inlined)" : ""}`.trim();
    return `${escapeText(shortName(frameName(frame)))}${where && `  ${paint("dim", where)}`}`;
  });
}
