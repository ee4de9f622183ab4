/** Go's internal ABI, as of Go 1.17 on x86-64 and 1.18 elsewhere. */

import type { Machine } from "../../binary/elf/types.ts";
import { alignUp } from "../../model/address.ts";
import { X86 } from "../registers.ts";
import { type Convention, inLeaves, type Passing, range, type Shape } from "./convention.ts";

function registers(machine: Machine): { integers: number[]; floats: number[]; firstSlot: number } {
  if (machine === "arm64") return { integers: range(0, 16), floats: range(64, 16), firstSlot: 8 };
  if (machine === "ppc64le")
    return { integers: [...range(3, 8), ...range(14, 4)], floats: range(33, 12), firstSlot: 32 };
  const integers = [X86.ax, X86.bx, X86.cx, X86.di, X86.si, X86.r8, X86.r9, X86.r10, X86.r11];
  return { integers, floats: range(X86.xmm0, 15), firstSlot: 8 };
}

export function goConvention(machine: Machine): Convention {
  return (parameters, results) => {
    let stack = 0;
    const assign = (shapes: readonly Shape[]): Passing[] => {
      const { integers, floats, firstSlot } = registers(machine);
      stack = alignUp(stack, 8);
      return shapes.map(({ leaves, hasArray, size, alignment }) => {
        const inRegisters = leaves && !hasArray && size > 0 && inLeaves(leaves, integers, floats);
        if (inRegisters) return inRegisters;
        const offset = alignUp(stack, alignment);
        stack = offset + size;
        return { kind: "stack", offset: firstSlot + offset };
      });
    };
    return { parameters: assign(parameters), results: assign(results) };
  };
}
