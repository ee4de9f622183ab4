/** Finds where a C library makes certain system calls, by their bytes, so that it needs no symbols. */

import type { Address } from "../../model/address.ts";
import { rax, rdi, rdx, rsi } from "./assembler.ts";
import type { Decoder } from "./decoder.ts";
import type { CodeFlow } from "./flow.ts";
import { Flow, JUMP_SIZE, Opcode } from "./opcodes.ts";
import { isMarked, Mark } from "./piece.ts";
import { Syscall } from "./syscalls.ts";

/** Code placed before or after this instruction sees the call's number and first three arguments. */
export interface SyscallSite {
  readonly address: Address;
  readonly after: boolean;
}

/** A call's number is set at most this far before it. */
const REACH = 128;
const CLEAR_THEN_SET_AL = [0x31, 0xc0, 0xb0];
/** How glibc's `syscall` function starts: it moves rdi to rax, rsi to rdi, and rdx to rsi. */
export const START_OF_ANY_SYSCALL = Buffer.from([0x48, 0x89, 0xf8, 0x48, 0x89, 0xf7, 0x48, 0x89, 0xd6]);
const WATCHED_REGISTERS: readonly number[] = [rax, rdi, rsi, rdx];
/** Before `mov $number, %eax`, these would make it another instruction. */
const isPrefix = (byte: number): boolean => byte >> 4 === 4 || byte === 0x66;

function mayChangeArguments(decoder: Decoder): boolean {
  const { opcode } = decoder;
  if (opcode === Opcode.movTo || opcode === Opcode.storeImmediate)
    return WATCHED_REGISTERS.includes(decoder.operandRegister);
  if (opcode === Opcode.movFrom || opcode === Opcode.lea) return WATCHED_REGISTERS.includes(decoder.register);
  return (opcode & ~7) !== Opcode.movImmediate || WATCHED_REGISTERS.includes(decoder.opcodeRegister);
}

/**
 * Follows straight code to a `syscall`. The best site is the end of an instruction as long as a jump, since
 * then nothing else has to move, and no thread ever sleeps in a trampoline.
 */
export function syscallAfter(flow: CodeFlow, address: Address): SyscallSite | undefined {
  const decoder = flow.decoderAt(address, REACH);
  let long: Address | undefined;
  for (let more = decoder !== undefined; decoder && more; more = decoder.decode(decoder.next)) {
    if (decoder.opcode === Opcode.syscall) return { address: long ?? decoder.address, after: long !== undefined };
    if (decoder.flow !== Flow.next) break;
    if (decoder.length >= JUMP_SIZE) long = decoder.address;
    else if (mayChangeArguments(decoder)) long = undefined;
  }
  return undefined;
}

/** How code starts that makes a call: as compilers write it, and as musl's assembly does. */
export function startsOfSyscall(number: number): Buffer[] {
  const compiled = Buffer.from([Opcode.movImmediate, number & 0xff, number >> 8, 0, 0]);
  return number === Syscall.clone ? [compiled, Buffer.from([...CLEAR_THEN_SET_AL, number])] : [compiled];
}

export function findSyscalls(flow: CodeFlow, starts: readonly Buffer[]): SyscallSite[] {
  const sites: SyscallSite[] = [];
  for (const { address, fileSize, executable } of flow.binary.elf.loads) {
    const code = executable ? flow.binary.bytesAt(address, fileSize) : undefined;
    if (!code) continue;
    for (const start of starts) {
      for (let at = code.indexOf(start); at >= 0; at = code.indexOf(start, at + 1)) {
        const site = syscallAfter(flow, address + at);
        if (!site) continue;
        const doubtful = isPrefix(code[at - 1] ?? 0);
        const piece = doubtful ? flow.pieceAt(address + at) : undefined;
        if (!doubtful || (piece && isMarked(piece, address + at, Mark.instruction))) sites.push(site);
      }
    }
  }
  return sites;
}
