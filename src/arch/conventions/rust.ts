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
  type Passing,
  range,
  type Shape,
  UNKNOWN,
} from "./convention.ts";

/** A shape is no `aggregate` where rustc keeps it as one scalar or a pair of them. */
function result({ size, leaves, aggregate }: Shape): Passing {
  if (size > 16) return indirectly(inWords(8, [X86.di]));
  if (!aggregate && leaves?.every((leaf) => leaf.size <= 8))
    return inLeaves(leaves, [X86.ax, X86.dx], range(X86.xmm0, 2)) ?? UNKNOWN;
  if (!aggregate || size <= 8) return inWords(size, [X86.ax, X86.dx]);
  return indirectly(inWords(8, [X86.di]));
}

export function rust(parameters: readonly Shape[], results: readonly Shape[]): Assignment {
  return { parameters: parameters.map(() => UNKNOWN), results: results.map(result) };
}
