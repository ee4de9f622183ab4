/**
 * Describes a payload to perf, as the fields and the print format of a tracefs event. perf reads
 * integers and strings where they are. For what it cannot print, floats among them, samples also
 * carry text: a `__data_loc` word for each such value goes in front of the payload.
 */
import { Fault, type Field, type Format, Link, PAYLOAD_HEADER } from "../../model/payload.ts";
import { type EnumType, U64, type ValueType } from "../../model/types.ts";

export interface PerfFields {
  /** The part of the event's format text that follows its name and its id. */
  readonly text: string;
  /** The values that go as text, in the order of their words. */
  readonly rendered: readonly Field[];
}

export const DATA_LOC_SIZE = 4;
const ABSENT = '"(absent)"';
const MOST_MEMBERS = 32;
const MOST_ENUM_NAMES = 256;
const LENGTH_MODIFIERS: Readonly<Record<number, string>> = { 1: "hh", 2: "h", 4: "", 8: "ll" };

export function describeFields(format: Format): PerfFields {
  const duration = format.duration === undefined ? [] : [{ name: "duration", type: U64, offset: format.duration }];
  const fields: Field[] = [...format.fields, ...duration];
  // A link counts from the payload's start and perf from the raw data's, so links serve only while those agree.
  const links = fields.every(({ type }) => isPrintable(type, true));
  const rendered = fields.filter(({ type }) => !isPrintable(type, links));
  const event = new EventText(rendered.length * DATA_LOC_SIZE);
  for (const field of fields) {
    const index = rendered.indexOf(field);
    if (index >= 0) event.rendered(field.name, PAYLOAD_HEADER + index * DATA_LOC_SIZE);
    else event.value(field);
  }
  return { text: event.text(), rendered };
}

function isPrintable(type: ValueType, links: boolean): boolean {
  switch (type.kind) {
    case "int":
    case "bool":
    case "pointer":
      return type.size in LENGTH_MODIFIERS;
    case "enum":
      return type.size in LENGTH_MODIFIERS && Object.keys(type.names).length <= MOST_ENUM_NAMES;
    case "chars":
      return type.size > 0;
    case "absent":
      return true;
    case "text":
      return links;
    case "struct": {
      const count = type.members.length;
      return count > 0 && count <= MOST_MEMBERS && type.members.every((member) => isPrintable(member.type, links));
    }
    default:
      return false;
  }
}

/** A name as tracefs allows it. */
export function identifier(name: string): string {
  const word = name.replace(/\W+/g, "_").slice(0, 200);
  return /^[A-Za-z_]/.test(word) ? word : `_${word}`;
}

/** Text that stays text inside a print format's quotes. */
function literal(text: string): string {
  return text.replace(/[^!-~]|["\\%]/g, "_");
}

function enumNames({ names, size }: EnumType): string {
  const pairs = Object.entries(names).map(
    ([key, name]) => `{ ${BigInt.asUintN(size * 8, BigInt(key))}, "${literal(name)}" }`,
  );
  return pairs.join(", ");
}

class EventText {
  private readonly names = new Set<string>();
  private readonly lines: string[] = [];
  private readonly shown: string[] = [];
  private readonly printArguments: string[] = [];

  constructor(private readonly shift: number) {
    this.declare("unsigned short", "common_type", 0, 2);
    this.declare("unsigned char", "common_flags", 2, 1);
    this.declare("unsigned char", "common_preempt_count", 3, 1);
    this.declare("int", "common_pid", 4, 4, true);
    this.lines.push("");
  }

  text(): string {
    const print = [`"${this.shown.join(" ")}"`, ...this.printArguments].join(", ");
    return `format:\n${this.lines.join("\n")}\n\nprint fmt: ${print}\n`;
  }

  rendered(label: string, offset: number): void {
    this.print(label, "%s", `__get_str(${this.declare("__data_loc char[]", label, offset, DATA_LOC_SIZE)})`);
  }

  value({ name, type, offset, fault }: Field): void {
    const test = fault === undefined ? undefined : this.declare("u8", `${name}__absent`, this.shift + fault, 1);
    this.part(name, type, this.shift + offset, test && `REC->${test}`);
  }

  private part(label: string, type: ValueType, at: number, absent: string | undefined): void {
    const unless = (instead: string, value: string) => (absent ? `${absent} ? ${instead} : ${value}` : value);
    if (type.kind === "absent") this.print(label, "(absent)");
    else if (type.kind === "struct") {
      for (const { name, type: inner, offset } of type.members)
        this.part(`${label}.${name}`, inner, at + offset, absent);
    } else if (type.kind === "chars") {
      const name = this.declare("char", label, at, type.size, false, `[${type.size}]`);
      this.print(label, '\\"%s\\"', unless(ABSENT, `REC->${name}`));
    } else if (type.kind === "text") {
      const name = this.declare("__data_loc char[]", label, at + type.pointer, DATA_LOC_SIZE);
      const fault = `REC->${this.declare("u8", `${label}__fault`, at + type.pointer + Link.fault, 1)}`;
      const text = `${fault} ? (${fault} == ${Fault.isNull} ? "(null)" : ${ABSENT}) : __get_str(${name})`;
      this.print(label, '\\"%s\\"', unless(ABSENT, `(${text})`));
    } else {
      const signed = "signed" in type && type.signed;
      const value = `REC->${this.declare(`${signed ? "s" : "u"}${type.size * 8}`, label, at, type.size, signed)}`;
      const hex = type.kind === "pointer" || (type.kind === "int" && type.style === "hex");
      const conversion = `${LENGTH_MODIFIERS[type.size]}${hex ? "x" : signed ? "d" : "u"}`;
      if (type.kind === "bool") this.print(label, "%s", unless(ABSENT, `(${value} ? "true" : "false")`));
      else if (type.kind === "enum" && Object.keys(type.names).length > 0) {
        this.print(label, "%s", unless(ABSENT, `__print_symbolic(${value}, ${enumNames(type)})`));
      } else if (!absent) this.print(label, `${hex ? "0x" : ""}%${conversion}`, value);
      else {
        // Zero with a precision of zero prints as nothing, so no number stands for an absent value.
        const prefix = unless(ABSENT, hex ? '"0x"' : '""');
        this.print(label, `%s%.*${conversion}`, prefix, unless("0", "1"), unless("0", value));
      }
    }
  }

  private print(label: string, conversion: string, ...given: string[]): void {
    this.shown.push(`${literal(label)}=${conversion}`);
    this.printArguments.push(...given);
  }

  /** Adds a field under a name that no other has, and gives the name. */
  private declare(type: string, label: string, offset: number, size: number, signed = false, bounds = ""): string {
    const stem = identifier(label.replace(/^\W+|\W+$/g, ""));
    let name = stem;
    for (let repeat = 2; this.names.has(name); repeat++) name = `${stem}_${repeat}`;
    this.names.add(name);
    this.lines.push(`\tfield:${type} ${name}${bounds};\toffset:${offset};\tsize:${size};\tsigned:${signed ? 1 : 0};`);
    return name;
  }
}
