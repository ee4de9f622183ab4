/** Steps from an x86-64 frame to its caller's, given registers and a copy of the stack. A word that is not known is NaN. */
import { type Address, addressFromHalves } from "../../model/address.ts";
import type { Operation } from "../dwarf/types.ts";
import type { FrameRow, RegisterRule } from "./types.ts";

/** DWARF numbers. The program counter has the return address's. */
export const Register = { fp: 6, sp: 7, pc: 16, count: 17 } as const;

/** A row, arranged so that the usual kind is applied without allocating. */
export interface Step {
  readonly cfaRegister: number;
  readonly cfaOffset: number;
  readonly cfaOperations: readonly Operation[] | undefined;
  /** Pairs of a register and where it is saved, from the CFA. */
  readonly saved: readonly number[];
  readonly others: readonly (readonly [number, RegisterRule])[];
  /** The caller's frame need not be above this one: it may be on another stack. */
  readonly anywhere: boolean;
  /** There is no caller. */
  readonly outermost: boolean;
}

export function stepOf({ cfa, registers }: Pick<FrameRow, "cfa" | "registers">): Step {
  const rules = [...registers].filter(([register]) => register < Register.count);
  return {
    cfaRegister: cfa.kind === "register" ? cfa.register : 0,
    cfaOffset: cfa.kind === "register" ? cfa.offset : 0,
    cfaOperations: cfa.kind === "expression" ? cfa.operations : undefined,
    saved: rules.flatMap(([register, rule]) => (rule.kind === "offset" ? [register, rule.offset] : [])),
    others: rules.filter(([, rule]) => rule.kind !== "offset"),
    outermost: (registers.get(Register.pc)?.kind ?? "undefined") === "undefined",
    anywhere: rules.some(([, rule]) => rule.kind !== "offset"),
  };
}

const guess = (cfaRegister: number, cfaOffset: number, saved: number[]): Step => ({
  cfaRegister,
  cfaOffset,
  cfaOperations: undefined,
  saved,
  others: [],
  anywhere: false,
  outermost: false,
});

/** For code without call-frame information: at a function's first instruction, and anywhere else. */
export const ENTRY_STEP: Step = guess(Register.sp, 8, [Register.pc, -8]);
export const FRAME_POINTER_STEP: Step = guess(Register.fp, 16, [Register.pc, -8, Register.fp, -16]);

/** Where the kernel's `ucontext_t` keeps each register, by DWARF number (arch/x86/include/uapi/asm/sigcontext.h). */
const SIGNAL_CONTEXT = [144, 136, 152, 128, 112, 104, 120, 160, 40, 48, 56, 64, 72, 80, 88, 96, 168];

/** `mov $15, %rax; syscall`, which is `rt_sigreturn`. Go's and musl's have no call-frame information that says so. */
export const SIGNAL_RETURN = Buffer.from("48c7c00f0000000f05", "hex");
export const SIGNAL_STEP: Step = {
  ...guess(
    Register.sp,
    0,
    SIGNAL_CONTEXT.flatMap((offset, register) => [register, offset]),
  ),
  anywhere: true,
};

/**
 * The CFA is `base` plus `offset`, the return address is just below it, and rbp is `savedBp` below it, if not 0.
 * In a `signal` frame, which counts from rsp, the caller's rsp is saved below its address.
 */
export type SimpleRule =
  { readonly base: "sp" | "bp" | "signal"; readonly offset: number; readonly savedBp: number } | "outermost";

/** What nearly every step comes down to. Nothing for one that needs more. */
export function simpleRule(step: Step | undefined): SimpleRule | undefined {
  if (!step || step.outermost) return "outermost";
  if (step === SIGNAL_STEP) {
    const offset = SIGNAL_CONTEXT[Register.pc]! + 8;
    return { base: "signal", offset, savedBp: offset - SIGNAL_CONTEXT[Register.fp]! };
  }
  const { cfaRegister, cfaOffset: offset, saved } = step;
  const below = (register: number): number =>
    -(saved.find((_, index) => index % 2 === 1 && saved[index - 1] === register) ?? 0);
  const needed: readonly number[] = [Register.sp, Register.fp, Register.pc];
  if (step.cfaOperations || step.others.some(([register]) => needed.includes(register))) return undefined;
  const savedBp = below(Register.fp);
  if (below(Register.pc) !== 8 || below(Register.sp) !== 0 || savedBp < 0 || savedBp > 1024 || offset >>> 0 !== offset)
    return undefined;
  if (cfaRegister !== Register.sp && cfaRegister !== Register.fp) return undefined;
  return { base: cfaRegister === Register.sp ? "sp" : "bp", offset, savedBp };
}

/** What compilers and C libraries use in call-frame expressions: for PLTs, realigned stacks and signal frames. */
const OPERATORS: Readonly<Record<string, (a: number, b: number) => number>> = {
  plus: (a, b) => a + b,
  minus: (a, b) => a - b,
  mul: (a, b) => a * b,
  shl: (a, b) => a * 2 ** b,
  ge: (a, b) => Number(a >= b),
  and: (a, b) => (Math.floor(a / 2 ** 32) & Math.floor(b / 2 ** 32)) * 2 ** 32 + ((a & b) >>> 0),
};

export class Unwinder {
  readonly registers = new Float64Array(Register.count);
  private readonly before = new Float64Array(Register.count);
  private view: DataView = new DataView(new ArrayBuffer(0));
  /** The address of the copy's first byte. */
  private bottom = NaN;

  /** @param copy of the stack, from the stack pointer up */
  start(registers: ArrayLike<number>, copy: Buffer): void {
    for (let index = 0; index < Register.count; index++) this.registers[index] = registers[index] ?? NaN;
    this.view = new DataView(copy.buffer, copy.byteOffset, copy.length);
    this.bottom = this.registers[Register.sp]!;
  }

  private word(address: Address): number {
    const { view } = this;
    const at = address - this.bottom;
    if (!(at >= 0 && at + 8 <= view.byteLength)) return NaN;
    return addressFromHalves(view.getUint32(at, true), view.getUint32(at + 4, true));
  }

  private evaluate(operations: readonly Operation[], stack: number[]): number {
    const pop = (): number => stack.pop() ?? NaN;
    for (const operation of operations) {
      if (operation.op === "const") stack.push(Number(operation.value));
      else if (operation.op === "breg") stack.push((this.before[operation.register] ?? NaN) + Number(operation.value));
      else if (operation.op === "plus_uconst") stack.push(pop() + Number(operation.value));
      else if (operation.op === "deref" && operation.size === 8) stack.push(this.word(pop()));
      else if (operation.op === "drop") pop();
      else {
        const [b, a] = [pop(), pop()];
        stack.push(Number.isNaN(a + b) ? NaN : (OPERATORS[operation.op]?.(a, b) ?? NaN));
      }
    }
    return pop();
  }

  /** A function that realigns its stack finds the saved rbp through rbp, and gcc leaves that rule after the pop. */
  private isPopped(register: number, operations: readonly Operation[], address: Address, cfa: number): boolean {
    const throughItself = operations[0]?.op === "breg" && operations[0].register === register;
    return register === Register.fp && throughItself && !(address >= this.before[Register.sp]! && address < cfa);
  }

  private valueBy(register: number, rule: RegisterRule, cfa: number): number {
    if (rule.kind === "register") return this.before[rule.register] ?? NaN;
    if (rule.kind === "value-offset") return cfa + rule.offset;
    if (rule.kind === "expression") {
      const address = this.evaluate(rule.operations, [cfa]);
      return this.isPopped(register, rule.operations, address, cfa) ? this.before[register]! : this.word(address);
    }
    return rule.kind === "value-expression" ? this.evaluate(rule.operations, [cfa]) : NaN;
  }

  /** Makes `registers` the caller's, and tells whether there is one. */
  step({ cfaRegister, cfaOffset, cfaOperations, saved, others, anywhere }: Step): boolean {
    const { registers } = this;
    const sp = registers[Register.sp]!;
    if (cfaOperations || others.length > 0) this.before.set(registers);
    const cfa = cfaOperations ? this.evaluate(cfaOperations, []) : (registers[cfaRegister] ?? NaN) + cfaOffset;
    registers[Register.sp] = cfa;
    for (let index = 0; index < saved.length; index += 2) {
      const address = cfa + saved[index + 1]!;
      // In an epilogue, compilers leave the rule of a register that has been popped already.
      if (!(address < sp) || saved[index] === Register.pc) registers[saved[index]!] = this.word(address);
    }
    for (const [register, rule] of others) registers[register] = this.valueBy(register, rule, cfa);
    return registers[Register.pc]! > 0 && (cfa > sp || anywhere);
  }
}
