/**
 * Follows a prologue's moves, to say what each register and each slot of the frame will hold in terms
 * of the state at the function's first instruction. That needs no knowledge of the calling convention.
 */
import type { Address } from "../../model/address.ts";
import { binary, constant, type Expr, extend, load, register, type WordSize } from "../../model/expression.ts";
import { X86 } from "../registers.ts";
import { Decoder, NO_REGISTER } from "./decoder.ts";
import { Prefix } from "./opcodes.ts";

/** One of the 8 bytes of a word. */
export interface Byte {
  readonly word: Expr;
  readonly index: number;
}

/** Lowest first, with gaps where a byte is not known. */
export type Bytes = readonly (Byte | undefined)[];

export function bytesOf(word: Expr, size = 8): Byte[] {
  return Array.from({ length: size }, (_, index) => ({ word, index }));
}

/** Up to 8 bytes as the low end of a word. */
export function wordFrom(bytes: Bytes, size = 8): Expr | undefined {
  const [first] = bytes;
  if (!first) return undefined;
  let run = 1;
  while (run < size && bytes[run]?.word === first.word && bytes[run]?.index === first.index + run) run++;
  const low = binary("shr", first.word, first.index * 8);
  if (run === size) return low;
  const rest = wordFrom(bytes.slice(run), size - run);
  return rest && binary("or", extend(low, run * 8, false), binary("shl", rest, run * 8));
}

/** DWARF's numbers of the registers, by the hardware's. */
const GENERAL = [X86.ax, X86.cx, X86.dx, X86.bx, X86.sp, X86.bp, X86.si, X86.di, 8, 9, 10, 11, 12, 13, 14, 15];

// biome-ignore format: a table
const Op = {
  andAl: 0x24, push: 0x50, signExtend32: 0x63, arithmetic8: 0x80, arithmetic: 0x81, arithmeticShort: 0x83,
  store8: 0x88, store: 0x89, load8: 0x8a, load: 0x8b, lea: 0x8d, immediate: 0xb8, shift: 0xc1, storeImmediate: 0xc7,
  vectorLoad: 0x110, vectorStore: 0x111, alignedLoad: 0x128, alignedStore: 0x129, toVector: 0x16e, fromVector: 0x17e,
  zeroExtend8: 0x1b6, zeroExtend16: 0x1b7, signExtend8: 0x1be, signExtend16: 0x1bf, quadStore: 0x1d6,
} as const;

/** The operations of the arithmetic groups, by ModRM's middle field. */
const ARITHMETIC = ["add", "or", undefined, undefined, "and", "sub", "xor", undefined] as const;

const SHIFT_RIGHT = 5;

/** How far an address is from the stack pointer at the entry. */
export function frameOffset(address: Expr): number | undefined {
  if (address.op === "register") return address.number === X86.sp ? 0 : undefined;
  if (address.op !== "binary" || address.operator !== "add" || address.right.op !== "const") return undefined;
  return frameOffset(address.left) === 0 ? Number(address.right.value) : undefined;
}

export class Prologue {
  /** Whether every instruction was understood. If not, the state is that before the first that was not. */
  readonly complete: boolean;
  private readonly registers = new Map<number, Bytes>();
  private readonly slots = new Map<number, Byte | undefined>();
  private readonly decoder: Decoder;

  constructor(code: Uint8Array, entry: Address) {
    this.decoder = new Decoder(code, entry);
    let at = entry;
    while (this.decoder.decode(at) && this.step()) at = this.decoder.next;
    this.complete = at === entry + code.length;
  }

  register(number: number): Bytes {
    const high = number >= X86.xmm0 ? bytesOf({ op: "register", number, word: 1 }) : [];
    return this.registers.get(number) ?? [...bytesOf(register(number)), ...high];
  }

  /** Below the stack pointer there is only what the prologue stored. */
  memory(address: Expr, size: number): Bytes {
    const offset = frameOffset(address);
    const space = offset === undefined ? "user" : "mapped";
    const unit = Math.min(8, 2 ** Math.ceil(Math.log2(size))) as WordSize;
    const words = Array.from({ length: Math.ceil(size / unit) }, (_, index) =>
      load(binary("add", address, index * unit), unit, space),
    );
    const before = words.flatMap((word) => bytesOf(word, unit)).slice(0, size);
    if (offset === undefined) return before;
    return before.map((byte, index) =>
      offset + index < 0 || this.slots.has(offset + index) ? this.slots.get(offset + index) : byte,
    );
  }

  private address(): Expr | undefined {
    const { base, index, displacement } = this.decoder;
    const start = base === NO_REGISTER || index !== NO_REGISTER ? undefined : wordFrom(this.register(GENERAL[base]!));
    return start && binary("add", start, displacement);
  }

  private numberOf(hardware: number, size: number, vector: boolean): number | undefined {
    if (vector) return X86.xmm0 + hardware;
    // Without a REX prefix, these four are ah, ch, dh and bh.
    return size === 1 && this.decoder.rex === 0 && hardware >= 4 ? undefined : GENERAL[hardware];
  }

  private get(hardware: number, size: number, vector = false): Bytes {
    const number = this.numberOf(hardware, size, vector);
    const held = number === undefined ? [] : this.register(number);
    return Array.from({ length: size }, (_, index) => held[index]);
  }

  private set(hardware: number, bytes: Bytes, vector = false): boolean {
    const number = this.numberOf(hardware, bytes.length, vector);
    if (number === undefined) return false;
    this.registers.set(number, bytes.length === 4 && !vector ? [...bytes, ...bytesOf(constant(0), 4)] : bytes);
    return true;
  }

  private source(size: number, vector = false): Bytes {
    const { operandRegister } = this.decoder;
    if (operandRegister !== NO_REGISTER) return this.get(operandRegister, size, vector);
    const address = this.address();
    return address ? this.memory(address, size) : unknown(size);
  }

  private write(bytes: Bytes, vector = false): boolean {
    const { operandRegister } = this.decoder;
    return operandRegister === NO_REGISTER
      ? this.store(this.address(), bytes)
      : this.set(operandRegister, bytes, vector);
  }

  private store(address: Expr | undefined, bytes: Bytes): boolean {
    const offset = address && frameOffset(address);
    if (offset === undefined) return false;
    for (const [index, byte] of bytes.entries()) this.slots.set(offset + index, byte);
    return true;
  }

  private step(): boolean {
    const { decoder } = this;
    const { opcode, prefixes, register: own } = decoder;
    if (decoder.isNop || decoder.isEndBranch) return true;
    if (prefixes & Prefix.vector) return false;
    const size = decoder.wide ? 8 : prefixes & Prefix.operandSize ? 2 : 4;
    const lanes = prefixes & Prefix.rep ? 4 : prefixes & Prefix.repne ? 8 : 16;
    const immediate = constant(decoder.immediate);
    if ((opcode & ~7) === Op.push) {
      const pushed = this.get(decoder.opcodeRegister, 8);
      const top = wordFrom(this.register(X86.sp));
      this.registers.set(X86.sp, known(top && binary("sub", top, 8), 8));
      return this.store(wordFrom(this.register(X86.sp)), pushed);
    }
    if ((opcode & ~7) === Op.immediate)
      return this.set(decoder.opcodeRegister, known(decoder.wide ? undefined : immediate, size));
    switch (opcode) {
      case Op.store8:
      case Op.store:
        return this.write(this.get(own, opcode === Op.store ? size : 1));
      case Op.load8:
      case Op.load:
        return this.set(own, this.source(opcode === Op.load ? size : 1));
      case Op.lea:
        return this.set(own, known(this.address(), size));
      case Op.storeImmediate:
        return this.write(known(immediate, size));
      case Op.andAl:
        return this.set(0, computed("and", this.get(0, 1), immediate));
      case Op.arithmetic8:
      case Op.arithmetic:
      case Op.arithmeticShort: {
        const operator = ARITHMETIC[own & 7];
        return (
          operator !== undefined &&
          this.write(computed(operator, this.source(opcode === Op.arithmetic8 ? 1 : size), immediate))
        );
      }
      case Op.shift: {
        const word = (own & 7) === SHIFT_RIGHT ? wordFrom(this.source(size), size) : undefined;
        return this.write(known(word && binary("shr", extend(word, size * 8, false), immediate), size));
      }
      case Op.zeroExtend8:
      case Op.zeroExtend16:
      case Op.signExtend8:
      case Op.signExtend16:
      case Op.signExtend32: {
        const from = opcode === Op.signExtend32 ? 4 : 1 + (opcode & 1);
        const word = wordFrom(this.source(from), from);
        return this.set(
          own,
          known(word && extend(word, from * 8, opcode !== Op.zeroExtend8 && opcode !== Op.zeroExtend16), size),
        );
      }
      case Op.vectorLoad:
      case Op.alignedLoad:
        return this.set(own, this.source(lanes, true), true);
      case Op.vectorStore:
      case Op.alignedStore:
        return this.write(this.get(own, lanes, true), true);
      case Op.toVector:
        return this.set(own, this.source(decoder.wide ? 8 : 4), true);
      case Op.fromVector:
        return prefixes & Prefix.rep
          ? this.set(own, this.source(8, true), true)
          : this.write(this.get(own, decoder.wide ? 8 : 4, true));
      case Op.quadStore:
        return this.write(this.get(own, 8, true), true);
      default:
        return false;
    }
  }
}

function unknown(size: number): Bytes {
  return Array.from({ length: size }, () => undefined);
}

function known(word: Expr | undefined, size: number): Bytes {
  return word ? bytesOf(word, size) : unknown(size);
}

function computed(operator: NonNullable<(typeof ARITHMETIC)[number]>, bytes: Bytes, operand: Expr): Bytes {
  const word = wordFrom(bytes, bytes.length);
  return known(word && binary(operator, word, operand), bytes.length);
}
