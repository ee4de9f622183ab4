/**
 * What a value's bytes mean, with every language's knowledge already applied. A type is a finite
 * tree of JSON data: it travels in recordings, and a plain pointer does not say what it points to.
 */
import type { Space, WordSize } from "./expression.ts";

/** Text is cut after this many bytes, and arrays and sequences after this many items. */
export const TEXT_LIMIT = 4096;
export const ITEM_LIMIT = 64;

/** The most bytes that one value's own storage may have. */
export const VALUE_SIZE_LIMIT = 8192;

interface Sized {
  readonly size: number;
  /** As the source spells it. */
  readonly name?: string;
}

export interface IntType extends Sized {
  readonly kind: "int";
  readonly signed: boolean;
  /** How text shows it. JSON always has the number. */
  readonly style?: "hex" | "char";
}

export interface BoolType extends Sized {
  readonly kind: "bool";
}

export interface EnumType extends Sized {
  readonly kind: "enum";
  readonly signed: boolean;
  /** Keyed by the value in decimal. A value that has no name shows as its number. */
  readonly names: Readonly<Record<string, string>>;
}

/** IEEE 754's binary formats. One of more than 8 bytes is x87's, unless it is `quad`. */
export interface FloatType extends Sized {
  readonly kind: "float";
  readonly quad?: true;
}

export interface Member {
  readonly name: string;
  readonly offset: number;
  readonly type: ValueType;
}

/** How long the data behind a pointer is. Offsets are those of 8-byte words in the holder. */
export type Extent =
  /** `most` is the offset of a count of bytes after which it ends even so. */
  | { readonly kind: "terminated"; readonly most?: number }
  | { readonly kind: "count"; readonly offset: number }
  | { readonly kind: "end"; readonly offset: number };

/** A holder of a pointer that the probe follows. */
interface Indirect extends Sized {
  /** The pointer's offset in the holder. */
  readonly pointer: number;
  readonly space: Space;
}

export interface TextType extends Indirect {
  readonly kind: "text";
  readonly extent: Extent;
}

export interface SequenceType extends Indirect {
  readonly kind: "sequence";
  readonly extent: Exclude<Extent, { kind: "terminated" }>;
  readonly element: ValueType;
}

/** Shows as its target, or as null. */
export interface ReferenceType extends Indirect {
  readonly kind: "reference";
  readonly target: ValueType;
}

export type IndirectType = TextType | SequenceType | ReferenceType;

/** One of several layouts of the same bytes, chosen by a tag. */
export interface VariantType extends Sized {
  readonly kind: "variant";
  readonly tag: { readonly offset: number; readonly size: WordSize; readonly mask?: number };
  readonly cases: readonly VariantCase[];
}

/** Shows as `name` without a `type`, as the value without a `name`, and else as `{ name: value }`. */
export interface VariantCase {
  /** Unsigned, in decimal. The case without one is the default. */
  readonly tag?: string;
  readonly name?: string;
  readonly offset: number;
  readonly type?: ValueType;
}

export type ValueType =
  | IntType
  | BoolType
  | EnumType
  | FloatType
  /** In what a handler reads, `family` is equal for the pointers of a plan that lead to one type. Names may not tell. */
  | (Sized & { readonly kind: "pointer"; readonly family?: number })
  /** `width` bits from bit `shift` of `size` little-endian bytes, which are at most 8. */
  | (Sized & {
      readonly kind: "bits";
      readonly shift: number;
      readonly width: number;
      readonly of: IntType | BoolType | EnumType;
    })
  /** Also a union. Members that overlap may not hold an `IndirectType`. A `list` is an array with absent parts. */
  | (Sized & { readonly kind: "struct"; readonly members: readonly Member[]; readonly list?: true })
  /** `cut` says that the source's array is longer than this one. */
  | (Sized & { readonly kind: "array"; readonly element: ValueType; readonly count: number; readonly cut?: true })
  /** Text stored in place, up to the first NUL. */
  | (Sized & { readonly kind: "chars"; readonly cut?: true })
  | IndirectType
  | VariantType
  /** Only in perf's recordings: a `__data_loc` word for text or, given `element`, for an array. */
  | (Sized & { readonly kind: "dataLoc"; readonly element?: ValueType })
  /** Known beforehand not to be there: a whole value, or a member. */
  | (Sized & { readonly kind: "absent"; readonly reason: string });

export const S64: IntType = { kind: "int", size: 8, signed: true };
export const U64: IntType = { kind: "int", size: 8, signed: false };

export function absentType(reason: string): ValueType {
  return { kind: "absent", size: 0, reason };
}

export function isIndirect(type: ValueType): type is IndirectType {
  return type.kind === "text" || type.kind === "sequence" || type.kind === "reference";
}

/** Whether the value shows as text. */
export function isText(type: ValueType): boolean {
  return type.kind === "text" || type.kind === "chars" || (type.kind === "dataLoc" && !type.element);
}
