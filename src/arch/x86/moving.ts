/** Re-encodes an instruction so that it does the same at another address. */

import type { Address } from "../../model/address.ts";
import { type Assembler, at, imm, type Label, rsp } from "./assembler.ts";
import type { Decoder } from "./decoder.ts";
import { Flow, JUMP_SIZE, Opcode, Prefix, SHORT_JUMP_SIZE } from "./opcodes.ts";

/** The choices of opcode FF, in the middle of ModRM. */
const Indirect = { call: 2, farCall: 3, jump: 4, push: 6 } as const;
/** No instruction grows by more than this when it is moved. */
export const GROWTH_LIMIT = 40;

export function whyImmovable(decoder: Decoder): string | undefined {
  if (decoder.flow === Flow.branch && decoder.opcode === Opcode.storeImmediate) return "it starts a transaction";
  if (decoder.flow === Flow.indirectCall && (decoder.register & 7) === Indirect.farCall) return "it is a far call";
  if (decoder.ripRelative && decoder.prefixes & Prefix.addressSize) return "it uses a 32-bit instruction pointer";
  return undefined;
}

function copy(code: Assembler, decoder: Decoder, bias: number, choice?: number): void {
  const first = decoder.address - decoder.start;
  for (let offset = 0; offset < decoder.length; offset++) {
    if (decoder.ripRelative && offset === decoder.displacementOffset) {
      code.relative(decoder.target + bias, decoder.length - offset - 4);
      offset += 3;
    } else if (choice !== undefined && offset === decoder.opcodeOffset + 1)
      code.byte((decoder.modrm & 0xc7) | (choice << 3));
    else code.byte(decoder.code[first + offset]!);
  }
}

function storeAddress(code: Assembler, offset: number, address: Address): void {
  code.store(at(rsp, offset), imm(address | 0), 4);
  code.store(at(rsp, offset + 4), imm(Math.floor(address / 2 ** 32)), 4);
}

/** Two halves would stall the `ret` that loads them as one word, so the word is pushed from after the jump. */
function pushThenJump(code: Assembler, address: Address, jumpLength: number, jump: () => void): void {
  code.pushWordAfter(jumpLength);
  jump();
  code.integer(address, 8);
}

/**
 * A call pushes its original return address, so unwinders and the callee see nothing of the move.
 * @param bias what to add to the decoder's addresses
 * @param resolve where a jump to an address of the decoder's is to go
 */
export function emitMoved(
  code: Assembler,
  decoder: Decoder,
  bias: number,
  resolve: (target: Address) => Label | number,
): void {
  const { flow, opcode } = decoder;
  if (flow === Flow.jump) code.jump(resolve(decoder.target));
  else if (flow === Flow.branch && opcode >= Opcode.loopne && opcode <= Opcode.jrcxz) {
    // These have only a short form: taken, it skips a short jump over the long one.
    const first = decoder.address - decoder.start;
    code.bytes(decoder.code.subarray(first, first + decoder.length - 1));
    code.bytes([SHORT_JUMP_SIZE, Opcode.shortJump, JUMP_SIZE]);
    code.jump(resolve(decoder.target));
  } else if (flow === Flow.branch) code.jumpIf(opcode & 0xf, resolve(decoder.target));
  else if (flow === Flow.call)
    pushThenJump(code, decoder.next + bias, JUMP_SIZE, () => code.jump(resolve(decoder.target)));
  else if (flow !== Flow.indirectCall) copy(code, decoder, bias);
  else if (decoder.base !== rsp)
    pushThenJump(code, decoder.next + bias, decoder.length, () => copy(code, decoder, bias, Indirect.jump));
  else {
    // The operand must be read before the stack pointer moves. The target then waits in the red zone.
    copy(code, decoder, bias, Indirect.push);
    code.push(at(rsp));
    storeAddress(code, 8, decoder.next + bias);
    code.moveStack(8);
    code.indirect("jump", at(rsp, -8));
  }
}
