/** What a calling convention is asked, and what it answers. */

/** A scalar inside a value. */
export interface Leaf {
  readonly offset: number;
  readonly size: number;
  readonly kind: "integer" | "float" | "x87" | "vector";
}

/** As much of a type as decides how it is passed. */
export interface Shape {
  readonly size: number;
  readonly alignment: number;
  /** In the order of the source. Not there for a value too large for any convention's registers. */
  readonly leaves?: readonly Leaf[];
  readonly aggregate?: true;
  /** Has an array of several items. */
  readonly hasArray?: true;
  readonly complex?: true;
  /** A pair that an older rustc leaves to LLVM however large it is. */
  readonly neverInMemory?: true;
  /** C++ passes its address, since it cannot be copied as bytes. */
  readonly byReference?: true;
}

/** `size` bytes, at most 16, from `offset` of the value are the low end of a register. */
export interface RegisterPiece {
  readonly offset: number;
  readonly size: number;
  readonly register: number;
}

/** With `indirect`, the place holds the value's address; for a result, it does so at the entry. */
export type Passing =
  | { readonly kind: "registers"; readonly pieces: readonly RegisterPiece[]; readonly indirect?: true }
  /** From the stack pointer at the function's first instruction, which it has again at its return. */
  | { readonly kind: "stack"; readonly offset: number; readonly indirect?: true }
  | { readonly kind: "unknown" };

export interface Assignment {
  readonly parameters: readonly Passing[];
  readonly results: readonly Passing[];
}

export type Convention = (parameters: readonly Shape[], results: readonly Shape[]) => Assignment;

export const UNKNOWN: Passing = { kind: "unknown" };
export const WORD: Shape = { size: 8, alignment: 8, leaves: [{ offset: 0, size: 8, kind: "integer" }] };

export function range(first: number, count: number): number[] {
  return Array.from({ length: count }, (_, index) => first + index);
}

/** A value's 8-byte words, in these registers. */
export function inWords(size: number, registers: readonly number[]): Passing {
  const pieces = registers.map((register, index) => ({
    offset: index * 8,
    size: Math.min(8, size - index * 8),
    register,
  }));
  return { kind: "registers", pieces: pieces.filter((piece) => piece.size > 0) };
}

/** Each scalar in a register of its own, taken from the lists, if they have enough. */
export function inLeaves(leaves: readonly Leaf[], integers: number[], floats: number[]): Passing | undefined {
  const wanted = leaves.filter((leaf) => leaf.kind === "integer").length;
  if (wanted > integers.length || leaves.length - wanted > floats.length) return undefined;
  const pieces = leaves.map(({ offset, size, kind }) => ({
    offset,
    size,
    register: (kind === "integer" ? integers : floats).shift()!,
  }));
  return { kind: "registers", pieces };
}

export function indirectly(passing: Passing): Passing {
  return passing.kind === "unknown" ? passing : { ...passing, indirect: true };
}

/** The scalars of a value that is nothing but up to `most` floats or vectors of one size. */
export function homogeneous({ leaves, size, byReference }: Shape, most: number): readonly Leaf[] | undefined {
  const first = leaves?.[0];
  if (!leaves || !first || byReference || first.kind === "integer") return undefined;
  if (leaves.some((leaf) => leaf.kind !== first.kind || leaf.size !== first.size) || size > most * first.size)
    return undefined;
  return range(0, size / first.size).map((index) => ({ ...first, offset: index * first.size }));
}
