/** Tells the instructions that work on several values at once. The opcodes are from Intel SDM volume 2, appendix A. */
import { type Decoder, Lead, NO_REGISTER } from "./decoder.ts";
import { Prefix } from "./opcodes.ts";

/** The first and last opcodes of the rows of integer instructions, around `movd` and `movq`. */
const INTEGER = [
  [0x160, 0x16d],
  [0x16f, 0x176],
  [0x17f, 0x17f],
  [0x1d1, 0x1d5],
  [0x1d8, 0x1fe],
  [0x200, 0x240],
] as const;
const PXOR = 0x1ef;
/** These two kinds are scalar after a `rep` or a `repne` prefix. Scalar code uses the logical ones too. */
const ARITHMETIC = new Set([0x151, 0x158, 0x159, 0x15c, 0x15d, 0x15e, 0x15f, 0x1c2]);
const MOVES = new Set([0x110, 0x111, 0x128, 0x129]);
/** In VEX and EVEX, two bits stand for the prefix, and this one is set for those two. */
const SCALAR_BIT = 2;
const EVEX_SIZE = 4;

export function isPacked(decoder: Decoder): boolean {
  const { opcode, operandRegister, register } = decoder;
  if (opcode === PXOR) return operandRegister !== register;
  if (ARITHMETIC.has(opcode) || (MOVES.has(opcode) && operandRegister === NO_REGISTER)) return !isScalar(decoder);
  return INTEGER.some(([first, last]) => opcode >= first && opcode <= last);
}

function isScalar({ prefixes, code, start, address, opcodeOffset }: Decoder): boolean {
  if (!(prefixes & Prefix.vector)) return (prefixes & (Prefix.rep | Prefix.repne)) !== 0;
  const at = address - start + opcodeOffset;
  const isEvex = opcodeOffset >= EVEX_SIZE && code[at - EVEX_SIZE] === Lead.evex;
  return (code[at - (isEvex ? 2 : 1)]! & SCALAR_BIT) !== 0;
}
