/**
 * How rustc returns values on x86-64. Its convention is not specified, and that for parameters changes
 * between releases, so those are read from the code instead.
 */
import { X86 } from "../registers.ts";
import {
  type Assignment,
  indirectly,
  inLeaves,
  inWords,
  type Leaf,
  type Passing,
  range,
  type Shape,
  UNKNOWN,
} from "./convention.ts";

/** LLVM has three integer registers for a result, and takes memory for one that needs more. */
function largePair(leaves: readonly Leaf[]): Passing {
  const words = leaves.flatMap((leaf) =>
    leaf.size > 8 ? [0, 8].map((part) => ({ ...leaf, offset: leaf.offset + part, size: 8 })) : leaf,
  );
  return inLeaves(words, [X86.ax, X86.dx, X86.cx], [X86.xmm0]) ?? indirectly(inWords(8, [X86.di]));
}

/** A shape is no `aggregate` where rustc keeps it as one scalar or a pair of them. */
function result({ size, leaves = [], aggregate, neverInMemory }: Shape): Passing {
  if (size > 16 && neverInMemory) return largePair(leaves);
  if (size > 16) return indirectly(inWords(8, [X86.di]));
  if (!aggregate && leaves.every((leaf) => leaf.size <= 8))
    return inLeaves(leaves, [X86.ax, X86.dx], range(X86.xmm0, 2)) ?? UNKNOWN;
  if (!aggregate || size <= 8) return inWords(size, [X86.ax, X86.dx]);
  return indirectly(inWords(8, [X86.di]));
}

export function rust(parameters: readonly Shape[], results: readonly Shape[]): Assignment {
  return { parameters: parameters.map(() => UNKNOWN), results: results.map(result) };
}
