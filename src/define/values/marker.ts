/** The arguments of a USDT marker, which its note gives as the assembler's operands: `-4@%edi 8@16(%rsp)`. */
import { registerNumber } from "../../arch/registers.ts";
import type { Marker } from "../../binary/elf/types.ts";
import { binary, constant, type Expr, register } from "../../model/expression.ts";
import { Unknowable } from "./dwarf/arithmetic.ts";
import { guarded } from "./dwarf/evaluate.ts";
import type { SiteFrame } from "./dwarf/site-frame.ts";
import { inWord, type Location, type Operand } from "./operand.ts";
import type { SourceType } from "./source-type.ts";

function unreadable(text: string): never {
  throw new Unknowable(`the marker gives it as ${text}, which sonde cannot follow`);
}

/** `%eax`, `%r8d`, `%sil` and `w0` are the low ends of registers. */
function numberOf(frame: SiteFrame, text: string): number {
  const { machine } = frame.site.binary;
  const name = text.replace("%", "");
  const whole = {
    "x86-64": name
      .replace(/^(r\d+)[dwb]$/, "$1")
      .replace(/^e?([a-d])[xlh]$/, "$1x")
      .replace(/^e?([sd]i|[sb]p)l?$/, "$1"),
    arm64: name.replace(/^w/, "x"),
    ppc64le: name.replace(/^(?=\d)/, "r"),
  }[machine];
  return registerNumber(machine, whole) ?? unreadable(text);
}

/** A sum of numbers and at most one symbol. */
function sum(frame: SiteFrame, text: string): Expr {
  return (text.match(/[+-]?[^+-]+/g) ?? []).reduce((total, term) => {
    const [, sign, body = ""] = /^([+-]?)(.*)$/s.exec(term)!;
    if (/^(0x[\da-f]+|\d+)$/i.test(body)) return binary(sign === "-" ? "sub" : "add", total, BigInt(body));
    const [name = "", modifier] = body.split("@");
    const [symbol, other] = frame.site.binary.symbols.named(name);
    if (!symbol || sign === "-" || (other && other.address !== symbol.address)) unreadable(text);
    if (modifier === "tpoff") return binary("add", frame.threadLocal(constant(symbol.address)), total);
    return modifier ? unreadable(text) : binary("add", frame.address(symbol.address), total);
  }, constant(0));
}

function locate(frame: SiteFrame, text: string, size: number): Location {
  const { machine } = frame.site.binary;
  const immediate = { "x86-64": /^\$(.+)/, arm64: /^#?(-?\d.*)/, ppc64le: /^i(.+)/ }[machine].exec(text);
  if (immediate) return inWord(sum(frame, immediate[1]!));
  if (/^%[a-d]h$/.test(text)) return inWord(binary("shr", register(numberOf(frame, text)), 8));
  if (/^%\w+$/.test(text) || (machine !== "x86-64" && /^\w+$/.test(text)))
    return frame.register(numberOf(frame, text), size);
  const bracketed = /^\[(\w+)(?:,\s*#?(-?\w+))?\]$/.exec(text);
  const operand = bracketed ? `${bracketed[2] ?? ""}(${bracketed[1]})` : text.replace(/^%fs:(?=.*@tpoff)/, "");
  const [, displacement = "", base, index, scale] =
    /^([^()%]*)(?:\(([^,]*)(?:,([^,]*)(?:,(\d))?)?\))?$/.exec(operand) ?? unreadable(text);
  let address = sum(frame, displacement);
  if (base && base !== "%rip") address = binary("add", register(numberOf(frame, base)), address);
  if (index) address = binary("add", address, binary("mul", register(numberOf(frame, index)), Number(scale ?? 1)));
  return frame.memory(address, size);
}

export function markerArguments(frame: SiteFrame, marker: Marker): (() => Operand)[] {
  return (marker.arguments.match(/(?:\[[^\]]*\]|\S)+/g) ?? []).map((text) => () => {
    const [, minus, bytes = "8", float, operand = text] = /^(-?)(1|2|4|8|16)(f?)@(.*)$/s.exec(text) ?? [];
    const size = Number(bytes);
    const name = `${float ? "f" : minus ? "s" : "u"}${size * 8}`;
    const type: SourceType =
      float && size >= 4 ? { kind: "float", size, name } : { kind: "int", size, signed: Boolean(minus), name };
    return { type, location: guarded(() => locate(frame, operand, size)) };
  });
}
