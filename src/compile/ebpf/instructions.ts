/**
 * The eBPF that both engines run, before it is encoded. Everything is 64 bits wide. The last five kinds
 * of instruction stand for what each engine does in its own way.
 *
 * Code uses r0 to r5, and r10 to reach `frameSize` bytes below it. r6 to r9 are the engine's.
 */
import type { Comparison, WordSize } from "../../model/expression.ts";

export type Register = 0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 | 10;

/** An immediate is 32 bits, sign-extended. */
export type Operand = Register | { readonly immediate: number };

/** A divisor is never 0, and a shift count is below 64. */
export type AluOperation =
  "mov" | "add" | "sub" | "mul" | "divu" | "modu" | "and" | "or" | "xor" | "shl" | "shr" | "sar";

/** What an engine does for the code. Arguments are in r1 to r3, the result is in r0, and r1 to r5 are lost. */
export type Service =
  /** `(to, size, from)`: 0, or not 0 if any byte is unreadable. The size may be 0. Never harms the target. */
  | "readUser"
  | "readKernel"
  /** The same, where `from` is proven readable in the traced process. */
  | "readMapped"
  /** The same, where `from` points into the shared memory. */
  | "readOwn"
  /**
   * `(to, size, from)`: copies text up to its NUL or `size - 1` bytes, ends it with a NUL, and gives the
   * length with that NUL; negative if it is unreadable. It may write anything in the rest of `size`.
   */
  | "readUserText"
  | "readKernelText"
  /** `(to, size, from)`: copies from user memory as far as it is readable, and gives how far that was. */
  | "readUserPrefix"
  /** The same, but it stops at the end of the first page unless going on is cheap. */
  | "readUserPart"
  /** `(to, size)`: the kernel's return addresses, innermost first. Gives their size, or 0 in user code. */
  | "kernelStack"
  /**
   * `(to)`, only at a hook in the kernel: writes the 17 words that were the thread's registers when it left user
   * code, by DWARF number, the last being the program counter. Gives 0, or not 0 for a kernel thread.
   */
  | "userRegisters"
  /** `()`: CLOCK_MONOTONIC, in nanoseconds. */
  | "clock"
  /** `()`: `pid << 32 | tid`, as sonde's pid namespace numbers them. */
  | "thread"
  /** `(to)`: writes 24 bytes: the thread's name, padded with NULs to 16, then what `thread` gives. */
  | "identify"
  /** `()`: a number whose low bits differ between threads that run at once, such as the CPU's. */
  | "lane"
  /** `()`: the rings are full. Gives 0 to drop the hit, or pauses briefly and gives 1 to try again. */
  | "wait";

export type Instruction =
  | { readonly op: "alu"; readonly operation: AluOperation; readonly dst: Register; readonly src: Operand }
  | { readonly op: "constant"; readonly dst: Register; readonly value: bigint }
  | {
      readonly op: "load";
      readonly size: WordSize;
      readonly dst: Register;
      readonly base: Register;
      readonly offset: number;
    }
  | {
      readonly op: "store";
      readonly size: WordSize;
      readonly base: Register;
      readonly offset: number;
      readonly src: Operand;
    }
  /** `fetchAdd` leaves the old word in `src`. `compareExchange` compares with r0 and leaves it there. */
  | {
      readonly op: "atomic";
      readonly operation: "add" | "fetchAdd" | "compareExchange";
      readonly base: Register;
      readonly offset: number;
      readonly src: Register;
    }
  /** Jumps go forward only, and may leave any number of loops. Labels are unique in a routine. */
  | {
      readonly op: "branch";
      readonly test: Comparison;
      readonly left: Register;
      readonly right: Operand;
      readonly target: number;
    }
  | { readonly op: "jump"; readonly target: number }
  | { readonly op: "label"; readonly id: number }
  /** Repeats until a jump leaves it. No register but r10 lives into, round or out of a loop. */
  | { readonly op: "loop"; readonly body: readonly Instruction[] }
  /** The traced thread's register at the hook, by DWARF number. It changes no other register. */
  | { readonly op: "register"; readonly dst: Register; readonly number: number; readonly word?: 1 }
  /** `parameters` points to the hook's, as 64-bit words. It changes no other register. */
  | { readonly op: "given"; readonly dst: Register; readonly name: "memory" | "parameters" | "bias" | "context" }
  | { readonly op: "service"; readonly name: Service }
  /**
   * Changes nothing, but the kernel's verifier must no longer know anything about the number in `dst`.
   * That makes paths meet again, so that verifying takes time in proportion to the code's length.
   */
  | { readonly op: "forget"; readonly dst: Register };

/** The engine may keep this much for itself, of the 512 bytes of stack that the kernel allows. */
export const ENGINE_STACK = 176;

/** The code of a hook. It ends by running off its end, and has no unreachable instruction. */
export interface Routine {
  readonly code: readonly Instruction[];
  /** At most `512 - ENGINE_STACK`. */
  readonly frameSize: number;
}

/** Loops nest no deeper than this. */
export const LOOP_DEPTH_LIMIT = 4;
