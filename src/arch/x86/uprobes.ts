/** What Linux's probes make of x86-64: where they save registers, and which instructions they can stand on. */
import { X86 } from "../registers.ts";
import type { Decoder } from "./decoder.ts";
import { Flow, Opcode, Prefix } from "./opcodes.ts";

/** `struct pt_regs`, word by word. */
// biome-ignore format: a table
const SAVED = [
  X86.r15, X86.r14, X86.r13, X86.r12, X86.bp, X86.bx, X86.r11, X86.r10, X86.r9, X86.r8,
  X86.ax, X86.cx, X86.dx, X86.si, X86.di, undefined, X86.ip, undefined, X86.flags, X86.sp,
];

/** The offset in `struct pt_regs` of the register with this DWARF number. */
export function savedRegisterOffset(number: number): number | undefined {
  const word = (SAVED as readonly (number | undefined)[]).indexOf(number);
  return word < 0 ? undefined : word * 8;
}

/** Where a task keeps its thread pointer. */
export const THREAD_POINTER_MEMBER = "thread.fsbase";

/** A kprobe's handler sees the instruction pointer just behind the breakpoint. */
export const BREAKPOINT_LENGTH = 1;

/** A kprobe at a function's first byte is moved behind its `endbr64`. */
export const END_BRANCH_LENGTH = 4;

function bytes(list: string): ReadonlySet<number> {
  return new Set(Buffer.from(list.replaceAll(" ", ""), "hex"));
}

/** One-byte opcodes that are not valid, that trap, or that use ports. */
const REFUSED = bytes("06070e16171e1f272f373f 606162 6c6d6e6f 829a cccdcecf d4d5d6 e4e5e6e7 ea ecedeeef f1f4fafb");

/**
 * The kernel takes the last opcode byte of a VEX or EVEX instruction for a one-byte opcode. It would
 * emulate these as a jump, a call or a `nop`, or step them as a return, and so corrupt the program.
 */
const MISTAKEN = bytes("707172737475767778797a7b7c7d7e7f 90 9d c2c3cacb e8e9eb");

/** Of those that the kernel refuses or mistakes: the ones in the 0F map that write only vector or mask registers. */
const WRITES_VECTORS = bytes("606162 6c6d6e6f 7071727374757677 7c7d c2 d4d5 e4e5e6 e8e9eaebecedeeef f1f4fafb");
const BROADCASTS = [0x278, 0x279, 0x27a, 0x27b, 0x27c];

const MOVE_TO_SEGMENT = 0x8e;
const STACK_SEGMENT = 2;

/** Why a uprobe cannot stand on the decoded instruction, if so. */
export function uprobeObstacle({ opcode, prefixes, modrm, rex }: Decoder): string | undefined {
  if (prefixes & Prefix.lock) return "an instruction with a lock prefix";
  if (prefixes & (Prefix.ds | Prefix.otherSegment)) return "an instruction with a segment or notrack prefix";
  if (prefixes & Prefix.vector) {
    return REFUSED.has(opcode & 0xff) || MISTAKEN.has(opcode & 0xff) ? "this vector instruction" : undefined;
  }
  if (REFUSED.has(opcode)) return "an instruction that traps";
  if (opcode === MOVE_TO_SEGMENT && ((modrm >> 3) & 7) === STACK_SEGMENT) return "a move to the stack segment";
  // It would skip `xchg %r8, %rax` as a `nop`.
  return opcode === Opcode.nop && rex & 1 ? "this exchange of registers" : undefined;
}

/**
 * Whether a probe is better off behind the decoded instruction, where it sees the very same general
 * registers and memory. `endbr64` has to be single-stepped, which costs many times the trap.
 */
export function probeMayFollow(decoder: Decoder): boolean {
  const { opcode, prefixes } = decoder;
  if (decoder.isEndBranch) return true;
  if (!uprobeObstacle(decoder)) return false;
  if (decoder.isNop) return true;
  if (!(prefixes & Prefix.vector)) return false;
  return opcode >> 8 === 1 ? WRITES_VECTORS.has(opcode & 0xff) : BROADCASTS.includes(opcode);
}

/** The kernel does these itself. It single-steps all others, which takes a second trap and costs far more. */
export function isEmulated({ flow, opcode }: Decoder): boolean {
  const branches = flow === Flow.jump || flow === Flow.branch || flow === Flow.call;
  return branches || opcode === Opcode.nop || (opcode & ~7) === Opcode.push;
}
