/** A function's signature as DWARF gives it, for the calling convention. */
import { At } from "../../../binary/dwarf/constants.ts";
import type { Die } from "../../../binary/dwarf/types.ts";
import type { Signature } from "../convention.ts";
import { shapeOf } from "../shape.ts";
import { RAW_WORD, type SourceType, VOID } from "../source-type.ts";
import { isByLlvm } from "./alterations.ts";
import { underlying } from "./type-names.ts";
import { languageOf, sourceType } from "./types.ts";
import { parametersOf, resultsOf } from "./visible.ts";

/** Go calls a variable that moved to the heap `&x`, and gives the type of its pointer. */
export function declaredType(variable: Die): SourceType {
  const type = sourceType(variable.type);
  return variable.name?.startsWith("&") && type.kind === "pointer" ? type.target() : type;
}

/** An instance of a Go generic is first passed its types, in a parameter that optimised code does not list. */
function leadingWords(func: Die): number {
  return Number(func.name?.includes("[go.shape") === true && !parametersOf(func).some(({ name }) => name === ".dict"));
}

/** Its index in the signature. */
export function positionOf(parameter: Die, func: Die): number {
  return leadingWords(func) + parametersOf(func).indexOf(parameter);
}

/** The psABI has a struct of one `__float128` in a register, and clang 14 has it in memory. */
function isDisputed(type: SourceType, func: Die): boolean {
  if (type.kind !== "struct" || type.size !== 16 || type.language === "rust" || !isByLlvm(func)) return false;
  return shapeOf(type)?.leaves?.some(({ kind, size }) => kind === "float" && size === 16) === true;
}

export function signatureOf(func: Die): Signature {
  const language = languageOf(func);
  const settled = (type: SourceType): SourceType => (isDisputed(type, func) ? VOID : type);
  const returned = underlying(func.type) ? [settled(sourceType(func.type))] : [];
  // Without a prototype, C passes a float as a double.
  const promotes = language === "c" && !func.flag(At.prototyped);
  const listed = parametersOf(func)
    .map(declaredType)
    .map((type) => (promotes && type.kind === "float" && type.size === 4 ? VOID : settled(type)));
  const parameters = leadingWords(func) > 0 ? [RAW_WORD, ...listed] : listed;
  return { parameters, results: language === "go" ? resultsOf(func).map(declaredType) : returned, language };
}
