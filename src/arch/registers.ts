/** Each architecture's registers, by the DWARF numbers that `Expr`s use and the names that users type. */
import type { Machine } from "../binary/elf/types.ts";

/** System V x86-64 psABI, "DWARF Register Number Mapping". */
// biome-ignore format: a table
export const X86 = {
  ax: 0, dx: 1, cx: 2, bx: 3, si: 4, di: 5, bp: 6, sp: 7,
  r8: 8, r9: 9, r10: 10, r11: 11, r12: 12, r13: 13, r14: 14, r15: 15,
  ip: 16, xmm0: 17, st0: 33, flags: 49, fsBase: 58,
} as const;

export interface RegisterSet {
  /** The general registers, as the kernel's probe events name them, without the `%`. */
  readonly names: ReadonlyMap<number, string>;
  /** Other spellings, and the registers that probe events cannot name. */
  readonly aliases: ReadonlyMap<string, number>;
  readonly stackPointer: number;
  readonly threadPointer: number;
  /** At a function's first instruction: the canonical frame address, less the stack pointer. */
  readonly entryFrameOffset: number;
  /** The vector and floating-point registers that an `Expr` may read, as inclusive ranges. */
  readonly floats: readonly (readonly [number, number])[];
}

function numbered(prefix: string, first: number, count: number): [string, number][] {
  return Array.from({ length: count }, (_, index) => [`${prefix}${index}`, first + index]);
}

function byNumber(entries: readonly [string, number][]): Map<number, string> {
  return new Map(entries.map(([name, number]) => [number, name]));
}

const BUILDERS: Readonly<Record<Machine, () => RegisterSet>> = {
  "x86-64": () => {
    const general = Object.entries(X86).filter(([, number]) => number <= X86.ip);
    const wide = general.filter(([name]) => !name.startsWith("r"));
    return {
      names: byNumber([...general, ["flags", X86.flags]]),
      aliases: new Map([
        ...wide.map(([name, number]): [string, number] => [`r${name}`, number]),
        ...numbered("xmm", X86.xmm0, 16),
      ]),
      stackPointer: X86.sp,
      threadPointer: X86.fsBase,
      entryFrameOffset: 8,
      floats: [[X86.xmm0, X86.st0 + 7]],
    };
  },
  arm64: () => ({
    names: byNumber([...numbered("x", 0, 30), ["lr", 30], ["sp", 31], ["pc", 32]]),
    aliases: new Map([["x30", 30], ["fp", 29], ...numbered("v", 64, 32)]),
    stackPointer: 31,
    threadPointer: 36,
    entryFrameOffset: 0,
    floats: [[64, 95]],
  }),
  ppc64le: () => ({
    names: byNumber([...numbered("gpr", 0, 32), ["link", 65], ["ctr", 66], ["xer", 76]]),
    aliases: new Map([...numbered("r", 0, 32), ...numbered("f", 32, 32)]),
    stackPointer: 1,
    threadPointer: 13,
    entryFrameOffset: 0,
    floats: [
      [32, 63],
      [77, 108],
    ],
  }),
};

const built: Partial<Record<Machine, RegisterSet>> = {};

export function registersOf(machine: Machine): RegisterSet {
  built[machine] ??= BUILDERS[machine]();
  return built[machine];
}

/** The DWARF number of a register, named without its `%`. */
export function registerNumber(machine: Machine, name: string): number | undefined {
  const { names, aliases } = registersOf(machine);
  return [...names].find(([, known]) => known === name)?.[0] ?? aliases.get(name);
}

export function isFloatRegister(machine: Machine, number: number): boolean {
  return registersOf(machine).floats.some(([first, last]) => number >= first && number <= last);
}
