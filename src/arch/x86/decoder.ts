/** Decodes the length, operands' layout and control flow of x86-64 instructions, allocating nothing. */
import type { Address } from "../../model/address.ts";
import { FLOWS, Flow, MAP_OPERANDS, OPERANDS, Opcode, PREFIX_BITS, Prefix } from "./opcodes.ts";

export const LONGEST_INSTRUCTION = 15;

/** In the register fields, which use the hardware's numbers: ax 0, cx 1, dx 2, bx 3, sp 4, bp 5, si 6, di 7. */
export const NO_REGISTER = -1;

const Rex = { b: 1, x: 2, r: 4, w: 8 } as const;
export const Lead = { escape: 0x0f, map2: 0x38, map3: 0x3a, vex3: 0xc4, vex2: 0xc5, evex: 0x62, xop: 0x8f } as const;
const XBEGIN_MODRM = 0xf8;
const ENDBR64_MODRM = 0xfa;
const SSE4A_EXTRACT = 0x178;

/** The fields describe the instruction of the last `decode` that succeeded. */
export class Decoder {
  address: Address = 0;
  length = 0;
  flow: Flow = Flow.next;
  /** Of a direct jump, branch or call; or the address of a `ripRelative` operand. */
  target: Address = 0;
  /** See `Opcode`. */
  opcode = 0;
  /** See `Prefix`. */
  prefixes = 0;
  /** The REX byte, or 0. A vector prefix's bits are given in the same form. */
  rex = 0;
  /** The ModRM byte, or -1. */
  modrm = -1;
  /** The memory operand is `base + index * scale + displacement`. */
  base = NO_REGISTER;
  index = NO_REGISTER;
  scale = 1;
  displacement = 0;
  ripRelative = false;
  /** Sign-extended. For a direct jump it is the distance. A 64-bit one is rounded past 2^53. */
  immediate = 0;
  /** From the instruction's first byte. */
  opcodeOffset = 0;
  displacementOffset = 0;
  immediateOffset = 0;

  /** @param start the address of `code`'s first byte */
  constructor(
    readonly code: Uint8Array,
    readonly start: Address,
  ) {}

  get next(): Address {
    return this.address + this.length;
  }

  /** The register that ModRM's middle field names. Its low three bits also choose within a group of opcodes. */
  get register(): number {
    return ((this.modrm >> 3) & 7) | (this.rex & Rex.r ? 8 : 0);
  }

  /** The register that ModRM's low field names, unless the operand is in memory. */
  get operandRegister(): number {
    return this.modrm >= 0xc0 ? (this.modrm & 7) | (this.rex & Rex.b ? 8 : 0) : NO_REGISTER;
  }

  /** The register in the opcode's low bits, as `push`, `pop` and `mov` of an immediate have. */
  get opcodeRegister(): number {
    return (this.opcode & 7) | (this.rex & Rex.b ? 8 : 0);
  }

  get wide(): boolean {
    return (this.rex & Rex.w) !== 0;
  }

  get isEndBranch(): boolean {
    return this.opcode === Opcode.endBranch && this.modrm === ENDBR64_MODRM && this.prefixes === Prefix.rep;
  }

  get isNop(): boolean {
    if (this.prefixes & Prefix.vector) return false;
    if (this.opcode === Opcode.longNop) return true;
    return this.opcode === Opcode.nop && !(this.rex & Rex.b) && !(this.prefixes & Prefix.rep);
  }

  /** Answers false if no whole, valid instruction is there. */
  decode(address: Address): boolean {
    const { code } = this;
    const first = address - this.start;
    if (!(first >= 0 && first < code.length)) return false;
    const limit = Math.min(code.length, first + LONGEST_INSTRUCTION);
    let at = first;
    let prefixes = 0;
    let rex = 0;
    for (; at < limit; at++) {
      const byte = code[at]!;
      const bit = PREFIX_BITS[byte]!;
      if (bit === 0 && byte >> 4 !== 4) break;
      prefixes |= bit;
      rex = bit === 0 ? byte : 0;
    }
    if (at >= limit) return false;
    this.address = address;
    this.prefixes = prefixes;
    this.rex = rex;
    at = this.readOpcode(at);
    this.opcodeOffset = at - 1 - first;
    at = this.readOperands(at, first);
    if (at > limit) return false;
    this.length = at - first;
    this.flow = this.flowOf();
    this.target = address + this.length + (this.ripRelative ? this.displacement : this.immediate);
    return true;
  }

  private readOpcode(at: number): number {
    const { code } = this;
    const lead = code[at]!;
    const second = code[at + 1] ?? 0;
    let map = 0;
    let skip = 0;
    if (lead === Lead.escape) {
      map = second === Lead.map2 ? 2 : second === Lead.map3 ? 3 : 1;
      skip = map === 1 ? 1 : 2;
    } else if (lead === Lead.vex2 || lead === Lead.vex3 || lead === Lead.evex || (lead === Lead.xop && second & 0x18)) {
      const short = lead === Lead.vex2;
      map = short ? 1 : second & (lead === Lead.evex ? 0x07 : 0x1f) || MAP_OPERANDS.length;
      skip = short ? 2 : lead === Lead.evex ? 4 : 3;
      this.prefixes |= Prefix.vector;
      this.rex = short ? (~second >> 5) & Rex.r : ((~second >> 5) & 7) | ((code[at + 2]! >> 4) & Rex.w);
    }
    this.opcode = (map << 8) | code[at + skip]!;
    return at + skip + 1;
  }

  /** Gives where the instruction ends, which is past any limit if it is not valid. */
  private readOperands(from: number, first: number): number {
    const { opcode, prefixes } = this;
    const form = (opcode < OPERANDS.length ? OPERANDS[opcode] : MAP_OPERANDS[opcode >> 8]) ?? "x";
    const word = prefixes & Prefix.operandSize && !this.wide ? 2 : 4;
    let at = from;
    let size = 0;
    this.modrm = -1;
    this.base = this.index = NO_REGISTER;
    this.displacement = 0;
    this.ripRelative = false;
    switch (form) {
      case "m":
        at = this.readModrm(at, first);
        if ((this.modrm & 0x30) === 0) size = opcode === Opcode.unary ? word : opcode === Opcode.unaryByte ? 1 : 0;
        if (opcode === SSE4A_EXTRACT && !(prefixes & Prefix.vector) && prefixes & (Prefix.operandSize | Prefix.repne)) {
          size = 2;
        }
        break;
      case "B":
      case "Z":
        at = this.readModrm(at, first);
        size = form === "B" ? 1 : word;
        break;
      case "r":
        this.modrm = this.code[at++]! | 0xc0;
        break;
      case "b":
      case "j":
        size = 1;
        break;
      case "J":
        size = 4;
        break;
      case "z":
        size = word;
        break;
      case "v":
        size = this.wide ? 8 : word;
        break;
      case "w":
      case "e":
        size = form === "w" ? 2 : 3;
        break;
      case "o":
        size = prefixes & Prefix.addressSize ? 4 : 8;
        break;
      case "x":
        return Infinity;
    }
    this.immediateOffset = at - first;
    this.immediate = this.signed(at, size);
    return at + size;
  }

  private readModrm(from: number, first: number): number {
    const { code, rex } = this;
    let at = from;
    const modrm = code[at++]! | 0;
    const mode = modrm >> 6;
    this.modrm = modrm;
    if (mode === 3) return at;
    let base = modrm & 7;
    this.ripRelative = mode === 0 && base === 5;
    if (base === 4) {
      const sib = code[at++]!;
      const index = ((sib >> 3) & 7) | (rex & Rex.x ? 8 : 0);
      if (index !== 4) this.index = index;
      this.scale = 1 << (sib >> 6);
      base = sib & 7;
    }
    const absolute = mode === 0 && base === 5;
    if (!absolute) this.base = base | (rex & Rex.b ? 8 : 0);
    const size = absolute || mode === 2 ? 4 : mode;
    this.displacementOffset = at - first;
    this.displacement = this.signed(at, size);
    return at + size;
  }

  private signed(at: number, size: number): number {
    if (size === 8) return this.signed(at + 4, 4) * 2 ** 32 + (this.signed(at, 4) >>> 0);
    let value = 0;
    for (let byte = 0; byte < size; byte++) value |= this.code[at + byte]! << (byte * 8);
    return (value << (32 - size * 8)) >> (32 - size * 8);
  }

  private flowOf(): Flow {
    const { opcode } = this;
    if (opcode === Opcode.indirect) {
      const choice = this.register & 7;
      if (choice === 2 || choice === 3) return Flow.indirectCall;
      return choice === 4 || choice === 5 ? Flow.indirectJump : Flow.next;
    }
    if (opcode === Opcode.storeImmediate && this.modrm === XBEGIN_MODRM) return Flow.branch;
    return opcode >= FLOWS.length || this.prefixes & Prefix.vector ? Flow.next : (FLOWS[opcode] as Flow);
  }
}
