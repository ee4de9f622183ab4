/** Looks through DWARF's typedefs and qualifiers, and spells types as the source does. */
import { At, Tag } from "../../../binary/dwarf/constants.ts";
import type { Die } from "../../../binary/dwarf/types.ts";
import { NESTING_LIMIT } from "../members.ts";

const QUALIFIERS: Readonly<Record<number, string>> = {
  [Tag.const_type]: "const",
  [Tag.volatile_type]: "volatile",
  [Tag.restrict_type]: "",
  [Tag.atomic_type]: "_Atomic",
  [Tag.immutable_type]: "",
};

const KEYWORDS: Readonly<Record<number, string>> = {
  [Tag.structure_type]: "struct",
  [Tag.class_type]: "class",
  [Tag.union_type]: "union",
  [Tag.enumeration_type]: "enum",
};

export const POINTER_SIGNS: Readonly<Record<number, string>> = {
  [Tag.pointer_type]: "*",
  [Tag.reference_type]: "&",
  [Tag.rvalue_reference_type]: "&&",
};

/** The type under any typedefs and qualifiers; nothing for `void`. */
export function underlying(type: Die | undefined): Die | undefined {
  let die = type;
  for (let depth = 0; die && (die.tag === Tag.typedef || die.tag in QUALIFIERS); depth++) {
    die = depth < 4 * NESTING_LIMIT ? die.type : undefined;
  }
  return die;
}

export function dimensions(array: Die): Die[] {
  return array.children.filter((child) => child.tag === Tag.subrange_type);
}

export function countOf(dimension: Die): number | undefined {
  const upper = dimension.bigint(At.upper_bound);
  const count = dimension.number(At.count) ?? (upper === undefined ? undefined : Number(BigInt.asIntN(64, upper)) + 1);
  return count !== undefined && count >= 0 ? count : undefined;
}

export function typeName(die: Die | undefined, depth = 0): string {
  if (!die) return "void";
  const { name, tag } = die;
  if (tag in KEYWORDS && (!name || die.unit.language === "c")) return `${KEYWORDS[tag]} ${name ?? "{...}"}`;
  if (name) return name;
  if (depth > NESTING_LIMIT) return "...";
  const inner = typeName(die.type, depth + 1);
  if (tag in POINTER_SIGNS) return `${inner}${inner.endsWith("*") ? "" : " "}${POINTER_SIGNS[tag]}`;
  if (tag in QUALIFIERS)
    return (inner.endsWith("*") ? `${inner} ${QUALIFIERS[tag]}` : `${QUALIFIERS[tag]} ${inner}`).trim();
  if (tag === Tag.array_type)
    return (
      inner +
      dimensions(die)
        .map((one) => `[${countOf(one) ?? ""}]`)
        .join("")
    );
  return tag === Tag.subroutine_type ? `${inner} ()` : inner;
}
