/** Spells a C++ function's parameters as `c++filt` does. gcc gives an inlined static function no mangled name. */
import { At, Tag } from "../../binary/dwarf/constants.ts";
import type { Die } from "../../binary/dwarf/types.ts";

const DEPTH_LIMIT = 32;

const SUFFIXES: Readonly<Record<number, string>> = {
  [Tag.pointer_type]: "*",
  [Tag.reference_type]: "&",
  [Tag.rvalue_reference_type]: "&&",
  [Tag.const_type]: " const",
  [Tag.volatile_type]: " volatile",
  [Tag.restrict_type]: "",
  [Tag.typedef]: "",
};

export function parametersOf(die: Die): string {
  const declaration = die.origin.reference(At.specification) ?? die.origin;
  const parameters = declaration.children.flatMap((child) => {
    if (child.tag === Tag.unspecified_parameters) return "...";
    if (child.tag !== Tag.formal_parameter || child.flag(At.artificial)) return [];
    // A parameter's own qualifiers are no part of its function's type.
    return spell(child.type, 0).replace(/(?: const| volatile)+$/, "");
  });
  return `(${parameters.join(", ")})`;
}

/** gcc writes `long unsigned int` for `unsigned long`. */
export function withPlainIntegers(text: string): string {
  return text.replace(/\b(long long|long|short) (unsigned )?int\b/g, "$2$1");
}

function spell(type: Die | undefined, depth: number): string {
  if (!type || depth > DEPTH_LIMIT) return "void";
  const suffix = SUFFIXES[type.tag];
  // A struct that has no name of its own goes by its typedef's.
  const namesStruct = type.tag === Tag.typedef && type.type && !type.type.name && SUFFIXES[type.type.tag] === undefined;
  if (suffix !== undefined && !namesStruct) return spell(type.type, depth + 1) + suffix;
  return withPlainIntegers(type.qualifiedName ?? "?");
}
