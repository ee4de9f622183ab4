/** The start of an x86-64 function: where best to probe it, and the jumps that come back there. */
import type { Address } from "../../model/address.ts";
import { binary, constant, type Expr, register } from "../../model/expression.ts";
import type { Reentry } from "../../model/plan.ts";
import { X86 } from "../registers.ts";
import { type Decoder, LONGEST_INSTRUCTION } from "./decoder.ts";
import type { CodeFlow } from "./flow.ts";
import { Flow, Opcode } from "./opcodes.ts";
import { isMarked, Mark, type Piece } from "./piece.ts";

const Flag = { carry: 0, parity: 2, zero: 6, sign: 7, overflow: 11 } as const;
export const HARDWARE_SP = 4;
const GO_CHECK_INSTRUCTIONS = 8;

/**
 * The address at which a probe sees each call once, with the arguments and the stack pointer of the entry. The kernel
 * must single-step `endbr64`, and a Go function starts over after growing its stack, so both are passed.
 */
export function settledEntry(flow: CodeFlow, entry: Address): Address {
  const piece = flow.pieceFrom(entry);
  if (!piece?.decoder.decode(entry)) return entry;
  const { next } = piece.decoder;
  const after = piece.decoder.isEndBranch ? next : flow.binary.go ? afterStackCheck(piece, entry) : entry;

  const alone = isMarked(piece, after, Mark.instruction) && !isMarked(piece, after, Mark.target);
  return after !== entry && alone && flow.jumpsTo(entry, after).length === 0 ? after : entry;
}

function afterStackCheck(piece: Piece, entry: Address): Address {
  const { decoder } = piece;
  let after = entry;
  for (let at = entry, count = 0; count < GO_CHECK_INSTRUCTIONS && decoder.decode(at); count++) {
    const { flow, target } = decoder;
    at = decoder.next;
    if (flow === Flow.branch) {
      if (!startsOver(piece, target, entry)) break;
      after = at;
    } else if (flow !== Flow.next || movesStackPointer(decoder)) break;
  }
  return after;
}

function movesStackPointer({ opcode, operandRegister, register }: Decoder): boolean {
  if ((opcode & ~7) === Opcode.push || (opcode & ~7) === Opcode.pop || opcode === Opcode.leave) return true;
  if (opcode === Opcode.lea || opcode === Opcode.movFrom) return register === HARDWARE_SP;
  const writes = opcode === Opcode.arithmetic || opcode === Opcode.arithmeticShort || opcode === Opcode.movTo;
  return writes && operandRegister === HARDWARE_SP;
}

/** Whether the code at an address calls something, which is `morestack`, and then jumps to the entry. */
function startsOver({ decoder }: Piece, from: Address, entry: Address): boolean {
  let called = false;
  for (let at = from; decoder.decode(at); at = decoder.next) {
    if (decoder.flow === Flow.call) called = true;
    else if (decoder.flow !== Flow.next) return called && decoder.flow === Flow.jump && decoder.target === entry;
  }
  return false;
}

/** The step from one instruction to another. Nothing if it cannot be told beforehand, or moves the stack pointer. */
export function reentryAt(flow: CodeFlow, address: Address, to: Address): Reentry | undefined {
  const decoder = flow.decoderAt(address, LONGEST_INSTRUCTION);
  if (decoder?.flow === Flow.branch) {
    return { address, taken: binary("xor", conditionOf(decoder), decoder.target === to ? 0 : 1) };
  }
  const sure = decoder?.flow === Flow.jump || (decoder?.flow === Flow.next && !movesStackPointer(decoder));
  return sure ? { address, taken: constant(1) } : undefined;
}

/** 1 if a branch is about to be taken, and else 0. */
function conditionOf(decoder: Decoder): Expr {
  const { opcode } = decoder;
  const flag = (bit: number): Expr => binary("and", binary("shr", register(X86.flags), bit), 1);
  const count = register(X86.cx);
  if (opcode === Opcode.jrcxz) return binary("eq", count, 0);
  if (opcode === Opcode.loop) return binary("ne", count, 1);
  if (opcode === Opcode.loope || opcode === Opcode.loopne) {
    return binary("and", binary("ne", count, 1), binary("eq", flag(Flag.zero), opcode === Opcode.loope ? 1 : 0));
  }
  const less = binary("xor", flag(Flag.sign), flag(Flag.overflow));
  // Intel SDM volume 2, table B-1: pairs of a condition and its negation.
  const conditions = [
    flag(Flag.overflow),
    flag(Flag.carry),
    flag(Flag.zero),
    binary("or", flag(Flag.carry), flag(Flag.zero)),
    flag(Flag.sign),
    flag(Flag.parity),
    less,
    binary("or", less, flag(Flag.zero)),
  ];
  return binary("xor", conditions[(opcode >> 1) & 7]!, opcode & 1);
}
