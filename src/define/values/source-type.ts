/**
 * Types as the source declares them, whether DWARF, BTF or a tracepoint's format tells of them.
 * Typedefs and qualifiers are already looked through, and leave only `name`. Whatever may be
 * cyclic or large is behind a function, and is read when asked for.
 */
import type { Space } from "../../model/expression.ts";
import type { BoolType, EnumType, FloatType, IntType, ValueType } from "../../model/types.ts";

export type Language = "c" | "c++" | "rust" | "go";

interface Named {
  readonly size: number;
  /** As the source spells it: `size_t`, `const char *`, `struct file`. */
  readonly name: string;
}

/** An integer with the style `char` makes text of pointers to it and of arrays of it. */
export type SourceScalar = (IntType | BoolType | EnumType | FloatType) & Named;

export interface SourcePointer extends Named {
  readonly kind: "pointer";
  readonly target: () => SourceType;
  /** Whether its target is a character, where that is cheaper to tell than the target. */
  readonly toText?: boolean;
  /** A C++ reference, which stands for its target. */
  readonly reference?: true;
  /** Where it points, if not where the site's pointers do: `__user` in the kernel. */
  readonly space?: Space;
  readonly language?: Language;
}

export interface SourceMember {
  /** Empty for an anonymous struct or union, whose members count as the holder's. */
  readonly name: string;
  /** In bytes. Of a bitfield: the byte that holds its lowest bit. */
  readonly offset: number;
  readonly type: SourceType;
  /** `shift` is 0 to 7. */
  readonly bits?: { readonly shift: number; readonly width: number };
  /** A base class, whose members count as the holder's. */
  readonly base?: true;
  /** Of a virtual base: how far before the target of the object's first word its offset is stored. */
  readonly virtual?: number;
}

/** The alternatives of a Rust enum. Offsets count from the start of the enum. */
export interface SourceVariants {
  readonly tag?: SourceMember;
  readonly cases: readonly { readonly tag?: bigint; readonly member: SourceMember }[];
}

export interface SourceStruct extends Named {
  readonly kind: "struct";
  readonly members: () => readonly SourceMember[];
  readonly union?: true;
  readonly language?: Language;
  /** The minor version of the rustc that laid it out. */
  readonly rustc?: number;
  /** Its own name with its namespaces, whatever typedef it was reached through. */
  readonly qualifiedName?: () => string;
  readonly templateArguments?: () => readonly SourceType[];
  readonly variants?: () => SourceVariants | undefined;
  /** Whether C++ passes it by a hidden pointer, since copying or destroying it runs code. */
  readonly passedByReference?: () => boolean;
  /** Where the source asks for more than its members do. */
  readonly alignment?: number;
  /** C's `_Complex`, as its two parts. */
  readonly complex?: true;
}

export interface SourceArray extends Named {
  readonly kind: "array";
  readonly element: SourceType;
  /** Not known for a flexible or variable-length array. */
  readonly count?: number;
  /** A SIMD vector, which is passed in one register. */
  readonly vector?: true;
}

export type SourceType =
  | SourceScalar
  | SourcePointer
  | SourceStruct
  | SourceArray
  /** `void`, a function, or a struct that is only declared; or a `float` of a format that cannot be shown. */
  | (Named & { readonly kind: "opaque"; readonly reason: string; readonly float?: true })
  /** Has no parts to name, and shows as `shown`. */
  | (Named & { readonly kind: "shown"; readonly shown: ValueType });

export const CHAR: SourceType = { kind: "int", size: 1, signed: true, style: "char", name: "char" };
export const VOID: SourceType = { kind: "opaque", size: 0, name: "void", reason: "its type is void" };

/** A register or a word of memory, of which nothing more is known. */
export const RAW_WORD: SourceScalar = { kind: "int", size: 8, signed: false, style: "hex", name: "x64" };

export function pointerTo(target: SourceType): SourcePointer {
  return { kind: "pointer", size: 8, name: `${target.name} *`, target: () => target };
}
