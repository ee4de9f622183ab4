/** DWARF's types as source types. */

import { At, Encoding, Tag } from "../../../binary/dwarf/constants.ts";
import type { Die } from "../../../binary/dwarf/types.ts";
import { once } from "../../../model/once.ts";
import { NESTING_LIMIT } from "../members.ts";
import { type Language, type SourceMember, type SourceType, type SourceVariants, VOID } from "../source-type.ts";
import { copiesByCode } from "./cxx-classes.ts";
import { countOf, dimensions, POINTER_SIGNS, typeName, underlying } from "./type-names.ts";

const known = new WeakMap<Die, SourceType>();

export function languageOf(die: Die): Language {
  const { language } = die.origin.unit;
  return language === "assembly" || language === "other" ? "c" : language;
}

export function sourceType(die: Die | undefined, depth = 0): SourceType {
  if (!die) return VOID;
  let type = known.get(die);
  if (!type) {
    const bare = depth > NESTING_LIMIT ? undefined : underlying(die);
    type = bare ? convert(bare, typeName(die), depth) : VOID;
    known.set(die, type);
  }
  return type;
}

function opaque(name: string, size: number, reason: string): SourceType & { kind: "opaque" } {
  return { kind: "opaque", name, size, reason };
}

/** `signed char` and `unsigned char` are what the fixed-width integers are made of, so only `char` is text. */
function isCharacter(die: Die | undefined): boolean {
  return (
    die?.tag === Tag.base_type && (die.name === "char" || die.name === "char8_t") && die.number(At.byte_size) === 1
  );
}

function convert(die: Die, name: string, depth: number): SourceType {
  const size = die.number(At.byte_size) ?? 0;
  const language = languageOf(die);
  if (die.tag in POINTER_SIGNS) {
    const reference = die.tag === Tag.pointer_type ? {} : ({ reference: true } as const);
    const toText = isCharacter(underlying(die.type));
    return { kind: "pointer", name, size: 8, target: () => sourceType(die.type), toText, language, ...reference };
  }
  switch (die.tag) {
    case Tag.base_type:
      return base(die, name, size);
    case Tag.enumeration_type:
      return enumeration(definition(die) ?? die, name, depth);
    case Tag.array_type:
      return array(die, name, depth);
    case Tag.structure_type:
    case Tag.class_type:
    case Tag.union_type: {
      const defined = definition(die);
      return defined ? struct(defined, name) : opaque(name, 0, `the debug information does not define ${name}`);
    }
    case Tag.ptr_to_member_type:
      return {
        kind: "int",
        name,
        size: underlying(die.type)?.tag === Tag.subroutine_type ? 16 : 8,
        signed: true,
        style: "hex",
      };
    case Tag.subroutine_type:
      return language === "go"
        ? { kind: "pointer", name, size: 8, target: () => VOID }
        : opaque(name, 0, "it is a function");
    default:
      if (die.name === "decltype(nullptr)") return { kind: "pointer", name, size: 8, target: () => VOID };
      return opaque(name, size, `its type, ${name}, is of a kind that sonde cannot show`);
  }
}

/** A unit may only declare what another defines. */
function definition(die: Die): Die | undefined {
  if (!die.flag(At.declaration)) return die;
  const isEnum = die.tag === Tag.enumeration_type;
  for (const other of die.name ? die.unit.dwarf.typesNamed(die.name) : []) {
    const sameKind = other.tag !== Tag.typedef && (other.tag === Tag.enumeration_type) === isEnum;
    if (sameKind && other.qualifiedName === die.qualifiedName) return other;
  }
  return undefined;
}

function float(die: Die, name: string, size: number): SourceType {
  const x87 = size === 16 && /long double|_Float64x|__float80/.test(die.name ?? "");
  if (size === 16 && !x87) return { kind: "float", name, size, quad: true };
  if (size === 4 || size === 8 || x87 || (size === 2 && !die.name?.includes("bf")))
    return { kind: "float", name, size };
  return { ...opaque(name, size, `it is a float of a format that sonde cannot show`), float: true };
}

function base(die: Die, name: string, size: number): SourceType {
  const encoding = die.number(At.encoding);
  if (size === 0) return { kind: "struct", name, size, members: () => [] };
  if (encoding === Encoding.boolean) return { kind: "bool", name, size };
  if (encoding === Encoding.float) return float(die, name, size);
  if (encoding === Encoding.complex_float) {
    const type = float(die, name, size / 2);
    const parts = ["real", "imag"].map((part, index) => ({ name: part, offset: index * type.size, type }));
    return { kind: "struct", name, size, members: () => parts, complex: true };
  }
  const signed = encoding === Encoding.signed || encoding === Encoding.signed_char;
  const unsigned = [Encoding.unsigned, Encoding.unsigned_char, Encoding.UTF, Encoding.address].some(
    (one) => one === encoding,
  );
  if (size > 16 || !(signed || unsigned))
    return opaque(name, size, `its type, ${name}, is of a kind that sonde cannot show`);
  return { kind: "int", name, size, signed, ...((isCharacter(die) || encoding === Encoding.UTF) && { style: "char" }) };
}

function enumeration(die: Die, name: string, depth: number): SourceType {
  const of = die.type && sourceType(die.type, depth + 1);
  const size = die.number(At.byte_size) ?? of?.size ?? 4;
  const values = die.children.flatMap((child) => {
    const value = child.tag === Tag.enumerator ? child.bigint(At.const_value) : undefined;
    return value === undefined || !child.name ? [] : [{ name: child.name, value }];
  });
  const signed = of?.kind === "int" ? of.signed : values.some(({ value }) => value < 0n);
  const names: Record<string, string> = {};
  for (const one of values)
    names[`${(signed ? BigInt.asIntN : BigInt.asUintN)(Math.min(size, 16) * 8, one.value)}`] ??= one.name;
  return { kind: "enum", name, size, signed, names };
}

function array(die: Die, name: string, depth: number): SourceType {
  const counts = dimensions(die).map(countOf);
  const vector = die.flag(At.GNU_vector) ? ({ vector: true } as const) : {};
  const whole = (counts.length > 0 ? counts : [undefined]).reduceRight<SourceType>(
    (element, count) => {
      if (element.kind === "array" && element.count === undefined) {
        return opaque(name, 0, "the length of its rows is known only to the running program");
      }
      return {
        kind: "array",
        name: `${element.name}[${count ?? ""}]`,
        size: element.size * (count ?? 0),
        element,
        count,
        ...vector,
      };
    },
    sourceType(die.type, depth + 1),
  );
  return { ...whole, name };
}

function member(die: Die): SourceMember {
  const type = sourceType(die.type);
  const isBase = die.tag === Tag.inheritance;
  // Rust calls the fields of a tuple __0, __1 and so on.
  const own = die.unit.language === "rust" ? die.name?.replace(/^__(?=\d+$)/, "") : die.name;
  const named = { name: isBase ? type.name : (own ?? ""), type, ...(isBase && ({ base: true } as const)) };
  let offset = die.number(At.data_member_location);
  if (offset === undefined) {
    const operations = die.locations(At.data_member_location)?.[0]?.operations ?? [];
    const number = operations.find((one) => one.op === "const" || one.op === "plus_uconst");
    offset = number && "value" in number ? Number(number.value) : 0;
    // A virtual base: dup, deref, const N, minus, deref, plus.
    if (operations.length > 2) return { ...named, offset: 0, virtual: offset };
  }
  const width = die.number(At.bit_size);
  if (width === undefined) return { ...named, offset };
  // Before DWARF 4, bits count from the top of the storage unit.
  const fromTop = die.bigint(At.bit_offset);
  const unit = (die.number(At.byte_size) ?? type.size) * 8;
  const bit =
    die.number(At.data_bit_offset) ??
    offset * 8 + (fromTop === undefined ? 0 : unit - Number(BigInt.asIntN(64, fromTop)) - width);
  return { ...named, offset: Math.floor(bit / 8), bits: { shift: bit % 8, width } };
}

function storedMembers(die: Die): Die[] {
  const stored = (child: Die): boolean =>
    child.tag === Tag.member && !child.flag(At.declaration) && !child.flag(At.external);
  return die.children.filter((child) => child.tag === Tag.inheritance || stored(child));
}

function variants(die: Die): SourceVariants | undefined {
  const part = die.children.find((child) => child.tag === Tag.variant_part);
  if (!part) return undefined;
  const tag = part.reference(At.discr);
  const cases = part.children.flatMap((child) => {
    const held = child.tag === Tag.variant ? storedMembers(child)[0] : undefined;
    const wide = child.block(At.discr_value);
    const value = wide && wide.length >= 8 ? wide.readBigUInt64LE() : child.bigint(At.discr_value);
    return held ? [{ tag: value, member: member(held) }] : [];
  });
  return { tag: tag && member(tag), cases };
}

function rustcOf({ unit }: Die): number {
  return Number(/rustc version 1\.(\d+)/.exec(unit.producer)?.[1] ?? Infinity);
}

function struct(die: Die, name: string): SourceType {
  const language = languageOf(die);
  const members = once(() => storedMembers(die).map(member));
  return {
    kind: "struct",
    name,
    size: die.number(At.byte_size) ?? 0,
    members,
    language,
    alignment: die.number(At.alignment),
    qualifiedName: once(() => die.qualifiedName ?? name),
    templateArguments: () =>
      die.children.filter((one) => one.tag === Tag.template_type_parameter).map((one) => sourceType(one.type)),
    ...(die.tag === Tag.union_type && { union: true }),
    ...(language === "rust" && { variants: once(() => variants(die)), rustc: rustcOf(die) }),
    ...(language === "c++" && { passedByReference: () => copiesByCode(die, members()) }),
  };
}
