/** Asks the module of a struct's language what the struct stands for. */
import type { SourcePointer, SourceStruct, SourceType, SourceVariants } from "../source-type.ts";
import { cxxIdiom } from "./cxx.ts";
import { goIdiom } from "./go.ts";
import type { Idiom } from "./idiom.ts";
import { rustIdiom } from "./rust.ts";

const RECOGNISERS = { "c++": cxxIdiom, rust: rustIdiom, go: goIdiom } as const;

export function idiomOf(struct: SourceStruct): Idiom | undefined {
  const { language } = struct;
  if (!language || language === "c") return undefined;
  return RECOGNISERS[language](struct, struct.qualifiedName?.() ?? struct.name);
}

export function isOptional(struct: SourceStruct): boolean {
  return idiomOf(struct)?.kind === "optional";
}

/** Its cases, whether the language or its library makes them. */
export function variantsOf(struct: SourceStruct): SourceVariants | undefined {
  const idiom = idiomOf(struct);
  return idiom?.kind === "optional" ? idiom.variants : struct.variants?.();
}

export function isCharacter(type: SourceType): boolean {
  return type.kind === "int" && type.style === "char" && type.size === 1;
}

export function pointsToText(pointer: SourcePointer): boolean {
  return pointer.toText ?? isCharacter(pointer.target());
}
