/** The 64-bit ELF V2 ABI for Power, "Parameter Passing in Registers". Only general registers are followed. */
import { alignUp } from "../../model/address.ts";
import {
  type Assignment,
  homogeneous,
  indirectly,
  inWords,
  type Passing,
  range,
  type Shape,
  UNKNOWN,
  WORD,
} from "./convention.ts";

const R3 = 3;
const REGISTERS = 8;
const SAVE_AREA = 32;

export function elfv2(parameters: readonly Shape[], results: readonly Shape[]): Assignment {
  // Every parameter has its doublewords in the save area, of which the first eight are in registers.
  let next = 0;
  const pass = (shape: Shape): Passing => {
    if (shape.byReference) return indirectly(pass(WORD));
    const floats = homogeneous(shape, 8);
    const aligned = floats ? floats[0]!.kind === "vector" : shape.aggregate && shape.alignment >= 16;
    const first = aligned ? alignUp(next, 2) : next;
    next = first + (shape.complex ? 2 * Math.ceil(shape.size / 16) : Math.ceil(shape.size / 8));
    if (floats) return UNKNOWN;
    if (first >= REGISTERS) return { kind: "stack", offset: SAVE_AREA + first * 8 };
    return inWords(shape.size, range(R3 + first, Math.min(next, REGISTERS) - first));
  };
  const returned = results.map((shape) => {
    if (homogeneous(shape, 8)) return UNKNOWN;
    return shape.byReference || shape.size > 16 ? indirectly(pass(WORD)) : inWords(shape.size, [R3, R3 + 1]);
  });
  return { results: returned, parameters: parameters.map(pass) };
}
