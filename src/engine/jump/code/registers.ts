/** Reads the traced thread's registers, as they were at the hook, from inside a routine. */

import { X86 } from "../../../arch/registers.ts";
import {
  absolute,
  at,
  type Gpr,
  imm,
  type Memory,
  r11,
  rax,
  rbp,
  rbx,
  rcx,
  rdi,
  rdx,
  rsi,
  rsp,
} from "../../../arch/x86/assembler.ts";
import { emitSyscall } from "../../../arch/x86/syscalls.ts";
import { RED_ZONE } from "../../../arch/x86/thread-state.ts";
import { type Context, framed, header } from "./context.ts";

/** Where things are on a routine's stack. */
export interface Frame {
  /** Of the eBPF's own part, which is at the stack pointer. */
  readonly size: number;
  /** The registers that the routine changes. The others still hold the program's values. */
  readonly slots: ReadonlyMap<Gpr, Memory>;
  readonly flags: Memory;
  /** The offset in the arena of the hook's row: its address as linked, then its parameters. */
  readonly row: Memory;
}

/** By DWARF number. From r8 on, the two numberings agree. */
const LOW_REGISTERS = [rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp];
const VECTOR_COUNT = 16;
const X87_COUNT = 8;
const Fxsave = { size: 512, align: 16, st0: 32, registerSize: 16 } as const;
const GET_FS = 0x1003;

export function needsAllFlags(number: number): boolean {
  return number === X86.flags;
}

function emitThreadPointer({ code, features }: Context, to: Gpr): void {
  if (features.segmentBases) {
    code.readSegmentBase(to, "fs");
    return;
  }
  code.moveStack(-8);
  const saved = [rax, rcx, rsi, rdi, r11];
  framed(code, saved, 0, () => emitSyscall(code, "arch_prctl", imm(GET_FS), at(rsp, 8 * saved.length)));
  code.pop(to);
}

export function emitRegister(context: Context, frame: Frame, to: Gpr, number: number, word: number): void {
  const { code } = context;
  if (number === X86.sp) code.lea(to, at(rsp, frame.row.offset + 8 + RED_ZONE));
  else if (number <= X86.r15) {
    const register = LOW_REGISTERS[number] ?? number;
    code.load(to, frame.slots.get(register) ?? register);
  } else if (number === X86.ip) {
    code.lea(to, absolute(0));
    code.op("add", to, frame.row);
    code.load(to, at(to));
    code.op("add", to, header("bias"));
  } else if (number < X86.xmm0 + VECTOR_COUNT) {
    framed(code, [], 16, () => {
      code.storeVector(at(rsp), number - X86.xmm0);
      code.load(to, at(rsp, 8 * word));
    });
  } else if (number < X86.st0 + X87_COUNT) {
    framed(code, [], Fxsave.size + Fxsave.align, () => {
      code.lea(to, at(rsp, Fxsave.align));
      code.op("and", to, imm(-Fxsave.align));
      code.fxsave(at(to));
      code.load(to, at(to, Fxsave.st0 + (number - X86.st0) * Fxsave.registerSize + 8 * word));
    });
  } else if (number === X86.flags) code.load(to, frame.flags);
  else if (number === X86.fsBase) emitThreadPointer(context, to);
  else throw new Error(`the jump engine cannot read register ${number}`);
}
