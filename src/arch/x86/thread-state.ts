/** The registers of a stopped thread, as ptrace has them, and the code that lets it make a system call for us. */
import { Assembler, imm, Label, r8, r9, r10, r11, rax, rbx, rcx, rdi, rdx, rsi, rsp } from "./assembler.ts";
import { emitSyscall, SYSCALL_LENGTH } from "./syscalls.ts";

/** `user_regs_struct`, a word each. */
// biome-ignore format: a table
const NAMES = [
  "r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10", "r9", "r8", "rax", "rcx", "rdx", "rsi", "rdi",
  "syscall", "rip", "cs", "flags", "rsp", "ss", "fsBase", "gsBase", "ds", "es", "fs", "gs",
] as const;
type Name = (typeof NAMES)[number];

export const REGISTERS_SIZE = NAMES.length * 8;
export const ARGUMENT_NAMES = ["rdi", "rsi", "rdx", "r10", "r8", "r9"] as const;
export const USER_CODE_SEGMENT = 0x33;
/** Below the stack pointer, which a function may use without moving it. */
export const RED_ZONE = 128;
/** Where a signal frame has the first two, from its saved instruction pointer; and the selector that it holds. */
export const SignalFrame = { stackPointer: -8, codeSegment: 16, stackSegment: 0x2b } as const;

/** What a system call that was interrupted gives inside the kernel, negated. */
const Restart = { first: 512, unlessHandled: 514, block: 516 } as const;
const RESTART_SYSCALL = 219;
const INTERRUPTED = 4;
/** The calls that give EINTR after a mere stop and have done nothing: socket reads and accepts, waits for events. */
const REPEATABLE = new Set([0, 19, 43, 45, 47, 65, 128, 208, 220, 232, 281, 288, 299, 441]);
const SET_MASK = 2;

// biome-ignore format: a table
const SAVED = { rdi, rsi, rdx, r10, r8, r9, rcx, r11, rax, rbx } as const;

export class ThreadState {
  constructor(readonly bytes: Buffer) {}

  get(name: Name): number {
    return Number(this.bytes.readBigInt64LE(NAMES.indexOf(name) * 8));
  }

  with(changes: { readonly [name in Name]?: number }): ThreadState {
    const bytes = Buffer.from(this.bytes);
    for (const [name, value] of Object.entries(changes))
      bytes.writeBigInt64LE(BigInt(value), NAMES.indexOf(name as Name) * 8);
    return new ThreadState(bytes);
  }

  /** The kernel will step back and make the call again, unless a signal's handler runs first. */
  get restarts(): boolean {
    const error = -this.get("rax");
    return this.get("syscall") >= 0 && error >= Restart.first && error <= Restart.block;
  }

  /** The state in which a call that a stop cut short is made again, so that the program sees no EINTR. */
  get uninterrupted(): ThreadState | undefined {
    const cut = this.get("rax") === -INTERRUPTED && REPEATABLE.has(this.get("syscall"));
    return cut ? this.with({ rax: -Restart.unlessHandled }) : undefined;
  }

  /** What `selfRestoringCall` takes from the stack: it ends at the red zone. */
  returnFrame(signalMask: Buffer): Buffer {
    const again = this.get("rax") === -Restart.block ? RESTART_SYSCALL : this.get("syscall");
    const { bytes } = this.restarts ? this.with({ rip: this.get("rip") - SYSCALL_LENGTH, rax: again }) : this;
    const offsets = [...Object.keys(SAVED), "rip"].map((name) => NAMES.indexOf(name as Name) * 8);
    return Buffer.concat([signalMask, ...offsets.map((offset) => bytes.subarray(offset, offset + 8))]);
  }
}

/**
 * A system call, and then the way back to where the thread was, which it takes only if its tracer has died.
 * On that way it closes the descriptor in rbx; or, if it started at the first byte, the one that the call gave.
 */
export function selfRestoringCall(): { code: Buffer; plain: number } {
  const code = new Assembler();
  const back = new Label();
  code.emit("syscall");
  code.load(rbx, rax);
  code.jump(back);
  const plain = code.here;
  code.emit("syscall");
  code.bind(back);
  emitSyscall(code, "close", rbx);
  emitSyscall(code, "rt_sigprocmask", imm(SET_MASK), rsp, imm(0), imm(8));
  code.moveStack(8);
  for (const register of Object.values(SAVED)) code.pop(register);
  code.emit("retAndPop");
  code.integer(RED_ZONE, 2);
  return { code: code.code, plain };
}
