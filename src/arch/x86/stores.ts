/** Tells the instructions with which compilers commonly write to memory, and shuffle registers. */
import { type Decoder, NO_REGISTER } from "./decoder.ts";
import { HARDWARE_SP } from "./entry.ts";
import { Opcode } from "./opcodes.ts";

/** Intel SDM volume 2, tables: `add`, `or`, `and`, `sub`, `xor` and `mov` to memory, then SSE's moves. */
const ALWAYS = new Set([
  ...[0x00, 0x08, 0x20, 0x28, 0x30, 0x88, 0xc6].flatMap((byteForm) => [byteForm, byteForm + 1]),
  ...[0x111, 0x129, 0x17f, 0x1d6],
]);
const GROUPED: readonly number[] = [Opcode.arithmeticByte, Opcode.arithmetic, Opcode.arithmeticShort];
const COMPARE = 7;
const DECREMENT = 1;

export function isStore({ opcode, modrm, operandRegister, register }: Decoder): boolean {
  if (modrm < 0 || operandRegister !== NO_REGISTER) return false;
  if (opcode === Opcode.indirect) return (register & 7) <= DECREMENT;
  return GROUPED.includes(opcode) ? (register & 7) !== COMPARE : ALWAYS.has(opcode);
}

/** The same tables: `mov` both ways, `movzx` and `movsx`, then `movups`, `movss` and `movsd` both ways. */
const MOVES = new Set([0x88, 0x89, 0x8a, 0x8b, 0x1b6, 0x1b7, 0x1be, 0x1bf, 0x110, 0x111]);

/** What a register allocator adds: a move between registers, a spill or a reload. */
export function isShuffle({ opcode, operandRegister, base, index }: Decoder): boolean {
  return MOVES.has(opcode) && (operandRegister !== NO_REGISTER || (base === HARDWARE_SP && index === NO_REGISTER));
}
