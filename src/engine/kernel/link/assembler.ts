/** Encodes eBPF instructions (RFC 9669), resolves their labels, and leaves out what nothing reaches. */
import type { AluOperation, Operand, Register } from "../../../compile/ebpf/instructions.ts";
import type { Comparison, WordSize } from "../../../model/expression.ts";

const Class = { ld: 0, ldx: 1, st: 2, stx: 3, jmp: 5, alu64: 7 } as const;
const Mode = { immediate: 0, memory: 0x60, atomic: 0xc0 } as const;
const FROM_REGISTER = 8;
const SIZES: Record<WordSize, number> = { 4: 0, 2: 8, 1: 0x10, 8: 0x18 };
// biome-ignore format: a table
const ALU: Record<AluOperation, number> = {
  add: 0, sub: 0x10, mul: 0x20, divu: 0x30, or: 0x40, and: 0x50, shl: 0x60, shr: 0x70, modu: 0x90, xor: 0xa0, mov: 0xb0, sar: 0xc0,
};
// biome-ignore format: a table
const JUMPS: Record<Comparison | "always" | "call" | "exit", number> = {
  always: 0, eq: 0x10, gtu: 0x20, geu: 0x30, ne: 0x50, gts: 0x60, ges: 0x70, call: 0x80, exit: 0x90,
  ltu: 0xa0, leu: 0xb0, lts: 0xc0, les: 0xd0,
};
const ATOMICS = { add: 0, fetchAdd: 1, compareExchange: 0xf1 } as const;
/** What a wide constant stands for, in its source field. */
const Wide = { number: 0, map: 1, mapValue: 2, function: 4 } as const;

/** The most rounds that `bpf_loop` makes. */
const LOOP_LIMIT = 1 << 23;

/** The kernel's helper functions. */
export const Helper = {
  mapLookup: 1,
  mapUpdate: 2,
  mapDelete: 3,
  clock: 5,
  processor: 8,
  pidAndTgid: 14,
  comm: 16,
  task: 35,
  stack: 67,
  readUser: 112,
  readKernel: 113,
  readUserText: 114,
  readKernelText: 115,
  namespacePidAndTgid: 120,
  ringOutput: 130,
  copyFromUser: 148,
  typedTask: 158,
  functionAddress: 173,
  cookie: 174,
  savedRegisters: 175,
  loop: 181,
  copyFromTask: 191,
} as const;

export const imm = (immediate: number): Operand => ({ immediate });

/** A place in one function. Every jump to it comes before it. */
export class Label {
  readonly jumps: Encoded[] = [];
}

interface Encoded {
  readonly index: number;
  readonly opcode: number;
  readonly registers: number;
  offset: number;
  readonly immediate: number;
  readonly callback?: Assembler;
}

/** A jump has to reach further than 16 bits do. */
export class TooLong extends Error {}

/** One function of a program. */
export class Assembler {
  private readonly code: Encoded[] = [];
  reachable = true;
  /** The instruction whose constant the kernel fills in, and with which member's offset. */
  relocation?: { readonly index: number; readonly struct: string; readonly member: string };

  alu(operation: AluOperation, dst: Register, src: Operand): void {
    this.withOperand(Class.alu64 | ALU[operation], dst, src);
  }

  move(dst: Register, src: Operand): void {
    this.alu("mov", dst, src);
  }

  /** `dst = base + offset`. */
  address(dst: Register, base: Register, offset: number): void {
    this.move(dst, base);
    this.alu("add", dst, imm(offset));
  }

  constant(dst: Register, value: bigint): void {
    if (BigInt.asIntN(32, value) === BigInt.asIntN(64, value)) this.move(dst, imm(Number(BigInt.asIntN(32, value))));
    else this.wide(dst, Wide.number, Number(BigInt.asIntN(32, value)), Number(BigInt.asIntN(32, value >> 32n)));
  }

  /**
   * The offset of a member that is itself a struct, which the kernel looks up as it loads the program. That spares
   * reading all its BTF. A main function may do this once.
   */
  memberOffset(dst: Register, struct: string, member: string): void {
    this.relocation = { index: this.code.length, struct, member };
    this.move(dst, imm(0));
  }

  map(dst: Register, map: number): void {
    this.wide(dst, Wide.map, map, 0);
  }

  /** Points into the one value of an array. */
  mapValue(dst: Register, map: number, offset = 0): void {
    this.wide(dst, Wide.mapValue, map, offset);
  }

  /** Calls `body`, with `argument` in its r2, until it gives 1. */
  loop(body: Assembler, argument: Register): void {
    this.move(1, imm(LOOP_LIMIT));
    this.wide(2, Wide.function, 0, 0, body);
    this.move(3, argument);
    this.move(4, imm(0));
    this.call("loop");
  }

  load(size: WordSize, dst: Register, base: Register, offset: number): void {
    this.emit(Class.ldx | Mode.memory | SIZES[size], dst, base, offset);
  }

  store(size: WordSize, base: Register, offset: number, src: Operand): void {
    if (typeof src === "number") this.emit(Class.stx | Mode.memory | SIZES[size], base, src, offset);
    else this.emit(Class.st | Mode.memory | SIZES[size], base, 0, offset, src.immediate);
  }

  atomic(operation: keyof typeof ATOMICS, base: Register, offset: number, src: Register): void {
    this.emit(Class.stx | Mode.atomic | SIZES[8], base, src, offset, ATOMICS[operation]);
  }

  branch(test: Comparison, left: Register, right: Operand, target: Label): void {
    const jump = this.withOperand(Class.jmp | JUMPS[test], left, right);
    if (jump) target.jumps.push(jump);
  }

  jump(target: Label): void {
    const jump = this.emit(Class.jmp | JUMPS.always, 0, 0);
    if (jump) target.jumps.push(jump);
    this.reachable = false;
  }

  /** A loop that tests at its end. The verifier must be able to count its turns. */
  repeatWhile(test: Comparison, left: Register, right: Operand, body: () => void): void {
    const start = this.code.length;
    body();
    const jump = this.withOperand(Class.jmp | JUMPS[test], left, right);
    if (jump) jump.offset = start - jump.index - 1;
  }

  place(label: Label): void {
    for (const jump of label.jumps) {
      jump.offset = this.code.length - jump.index - 1;
      if (jump.offset > 0x7fff) throw new TooLong();
      this.reachable = true;
    }
  }

  call(helper: keyof typeof Helper): void {
    this.emit(Class.jmp | JUMPS.call, 0, 0, 0, Helper[helper]);
  }

  exit(result: number): void {
    this.move(0, imm(result));
    this.emit(Class.jmp | JUMPS.exit, 0, 0);
    this.reachable = false;
  }

  /** The bytes of this function and of every callback that it reaches, and where each starts. */
  finish(): { readonly code: Buffer; readonly starts: number[] } {
    const starts = new Map<Assembler, number>([[this, 0]]);
    let length = this.code.length;
    for (const [part] of starts) {
      for (const { callback } of part.code) {
        if (!callback) continue;
        starts.set(callback, length);
        length += callback.code.length;
      }
    }
    const code = Buffer.alloc(length * 8);
    for (const [part, start] of starts) {
      for (const { index, opcode, registers, offset, immediate, callback } of part.code) {
        const at = start + index;
        code.writeUInt8(opcode, at * 8);
        code.writeUInt8(registers, at * 8 + 1);
        code.writeInt16LE(offset, at * 8 + 2);
        code.writeInt32LE(callback ? starts.get(callback)! - at - 1 : immediate | 0, at * 8 + 4);
      }
    }
    return { code, starts: [...starts.values()] };
  }

  private wide(dst: Register, kind: number, low: number, high: number, callback?: Assembler): void {
    this.emit(Class.ld | Mode.immediate | SIZES[8], dst, kind, 0, low, callback);
    this.emit(0, 0, 0, 0, high);
  }

  private withOperand(opcode: number, dst: Register, src: Operand): Encoded | undefined {
    if (typeof src === "number") return this.emit(opcode | FROM_REGISTER, dst, src);
    return this.emit(opcode, dst, 0, 0, src.immediate);
  }

  private emit(opcode: number, dst: number, src: number, offset = 0, immediate = 0, callback?: Assembler) {
    if (!this.reachable) return undefined;
    const encoded: Encoded = {
      index: this.code.length,
      opcode,
      registers: dst | (src << 4),
      offset,
      immediate,
      callback,
    };
    this.code.push(encoded);
    return encoded;
  }
}
