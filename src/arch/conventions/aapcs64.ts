/** The Procedure Call Standard for the Arm 64-bit Architecture, "Parameter passing rules". */
import { alignUp } from "../../model/address.ts";
import {
  type Assignment,
  homogeneous,
  indirectly,
  inLeaves,
  inWords,
  type Passing,
  range,
  type Shape,
  WORD,
} from "./convention.ts";

const V0 = 64;
const RESULT_ADDRESS = 8;

function isIndirect(shape: Shape): boolean {
  return shape.byReference === true || (shape.size > 16 && !homogeneous(shape, 4));
}

function assign(shapes: readonly Shape[]): Passing[] {
  const integers = range(0, 8);
  const floats = range(V0, 8);
  let stack = 0;
  const pass = (shape: Shape): Passing => {
    if (isIndirect(shape)) return indirectly(pass(WORD));
    const leaves = homogeneous(shape, 4);
    const words = Math.ceil(shape.size / 8);
    if (!leaves && shape.alignment === 16 && integers.length % 2 === 1) integers.shift();
    const inRegisters = leaves
      ? inLeaves(leaves, [], floats)
      : words <= integers.length && inWords(shape.size, integers.splice(0, words));
    if (inRegisters) return inRegisters;
    // Once a value has not fitted, no later one uses a register of its class.
    (leaves ? floats : integers).length = 0;
    const offset = alignUp(stack, shape.alignment >= 16 ? 16 : 8);
    stack = offset + shape.size;
    return { kind: "stack", offset };
  };
  return shapes.map(pass);
}

export function aapcs64(parameters: readonly Shape[], results: readonly Shape[]): Assignment {
  return {
    parameters: assign(parameters),
    results: results.map((shape) =>
      isIndirect(shape) ? indirectly(inWords(8, [RESULT_ADDRESS])) : assign([shape])[0]!,
    ),
  };
}
