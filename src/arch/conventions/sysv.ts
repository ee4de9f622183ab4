/** The System V x86-64 psABI, "Parameter Passing". */
import { alignUp } from "../../model/address.ts";
import { X86 } from "../registers.ts";
import {
  type Assignment,
  indirectly,
  inLeaves,
  type Leaf,
  type Passing,
  range,
  type Shape,
  UNKNOWN,
  WORD,
} from "./convention.ts";

/** The value as one scalar for each register that it takes, or nothing if its class is MEMORY. */
function classify({ size, leaves, byReference }: Shape): Leaf[] | undefined {
  if (!leaves || byReference || size > 16) return undefined;
  if (leaves.some((leaf) => leaf.kind === "x87" || leaf.offset % leaf.size !== 0)) return undefined;
  if (leaves.length > 0 && leaves.every((leaf) => leaf.kind !== "integer") && leaves.some((leaf) => leaf.size === 16)) {
    if (leaves.every((leaf) => leaf.size === 16 || leaf.offset < 8)) return [{ offset: 0, size, kind: "vector" }];
  }
  return range(0, Math.ceil(size / 8)).flatMap((index): Leaf[] => {
    const offset = index * 8;
    const inside = leaves.filter((leaf) => leaf.offset < offset + 8 && leaf.offset + leaf.size > offset);
    const kind = inside.some((leaf) => leaf.kind === "integer") ? "integer" : "float";
    return inside.length === 0 ? [] : [{ offset, size: Math.min(8, size - offset), kind }];
  });
}

/** Whether it goes in a register depends on the compiler's options. */
function isWideVector({ leaves }: Shape): boolean {
  return leaves?.length === 1 && leaves[0]!.size > 16;
}

function result(shape: Shape): Passing | undefined {
  if (isWideVector(shape)) return UNKNOWN;
  const { leaves = [] } = shape;
  const x87 = leaves.length > 0 && leaves.every((leaf) => leaf.kind === "x87") && !shape.byReference;
  if (x87 && (shape.size === 16 || shape.complex))
    return inLeaves(leaves.slice(0, shape.size / 16), [], range(X86.st0, 2));
  const classes = classify(shape);
  return classes && inLeaves(classes, [X86.ax, X86.dx], range(X86.xmm0, 2));
}

export function sysv(parameters: readonly Shape[], results: readonly Shape[]): Assignment {
  const integers: number[] = [X86.di, X86.si, X86.dx, X86.cx, X86.r8, X86.r9];
  const floats = range(X86.xmm0, 8);
  let stack = 0;
  let lost = false;
  const pass = (shape: Shape): Passing => {
    lost ||= isWideVector(shape);
    if (lost) return UNKNOWN;
    if (shape.byReference) return indirectly(pass(WORD));
    const classes = classify(shape);
    const passing = classes && inLeaves(classes, integers, floats);
    if (passing) return passing;
    const offset = alignUp(stack, Math.max(8, shape.alignment));
    stack = offset + shape.size;
    return { kind: "stack", offset: offset + 8 };
  };
  const returned = results.map((shape) => result(shape) ?? indirectly(pass(WORD)));
  return { results: returned, parameters: parameters.map(pass) };
}
