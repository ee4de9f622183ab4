/** The Itanium C++ ABI's "non-trivial for the purposes of calls", which only clang records. */
import { At, Tag } from "../../../binary/dwarf/constants.ts";
import type { Die } from "../../../binary/dwarf/types.ts";
import { NESTING_LIMIT } from "../members.ts";
import type { SourceMember, SourceType } from "../source-type.ts";
import { underlying } from "./type-names.ts";

const DW_CC_pass_by_reference = 4;
const DW_DEFAULTED_in_class = 1;

function isCopyOrMove(method: Die, type: Die): boolean {
  const parameters = method.children.filter((one) => one.tag === Tag.formal_parameter && !one.flag(At.artificial));
  const source = underlying(parameters[0]?.type);
  if (parameters.length !== 1 || method.name !== type.name?.replace(/<.*/s, "")) return false;
  if (source?.tag !== Tag.reference_type && source?.tag !== Tag.rvalue_reference_type) return false;
  return underlying(source.type)?.name === type.name;
}

let depth = 0;

function holdsOne(type: SourceType): boolean {
  return type.kind === "array" ? holdsOne(type.element) : type.kind === "struct" && type.passedByReference?.() === true;
}

export function copiesByCode(type: Die, members: readonly SourceMember[]): boolean {
  const recorded = type.number(At.calling_convention);
  if (recorded !== undefined) return recorded === DW_CC_pass_by_reference;
  const methods = type.children.filter((child) => child.tag === Tag.subprogram);
  const copiers = methods.filter((method) => isCopyOrMove(method, type));
  const isWritten = (method: Die): boolean =>
    !method.flag(At.artificial) && !method.flag(At.deleted) && method.number(At.defaulted) !== DW_DEFAULTED_in_class;
  if (copiers.some(isWritten) || methods.some((method) => method.name?.startsWith("~") && isWritten(method)))
    return true;
  if (copiers.length > 0 && copiers.every((method) => method.flag(At.deleted))) return true;
  if (members.some((member) => member.name.startsWith("_vptr") || member.virtual !== undefined)) return true;
  if (depth > NESTING_LIMIT) return false;
  depth++;
  try {
    return members.some((member) => holdsOne(member.type));
  } finally {
    depth--;
  }
}
