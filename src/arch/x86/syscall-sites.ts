/** Finds where code makes certain system calls, by their bytes, so that it needs no symbols. */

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
const SET_RAX = [0x48, 0xc7, 0xc0];
const [PUSH_BYTE, POP_RAX] = [0x6a, 0x58];
const SYSCALL = Buffer.from([0x0f, 0x05]);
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

/** How assembly that is written by hand may also set the number. */
function startsByHand(number: number): Buffer[] {
  const wide = Buffer.from([...SET_RAX, number & 0xff, number >> 8, 0, 0]);
  const short = [
    [...CLEAR_THEN_SET_AL, number],
    [PUSH_BYTE, number, POP_RAX],
  ];
  return [wide, ...(number < 0x80 ? short.map((bytes) => Buffer.from(bytes)) : [])];
}

/** Whether a function runs straight to the `syscall` at an address, with a number that its caller chose. */
function passesNumberOn(flow: CodeFlow, entry: Address, address: Address): boolean {
  const decoder = flow.decoderAt(entry, REACH);
  while (decoder && decoder.address < address) {
    const { opcode } = decoder;
    const fixes =
      opcode === Opcode.storeImmediate
        ? decoder.operandRegister === rax
        : (opcode & ~7) === Opcode.movImmediate && decoder.opcodeRegister === rax;
    if (fixes || opcode === Opcode.syscall || decoder.flow !== Flow.next || !decoder.decode(decoder.next)) return false;
  }
  return decoder?.address === address;
}

function* codeOf({ binary }: CodeFlow): Generator<{ address: Address; code: Buffer }> {
  for (const { address, fileSize, executable } of binary.elf.loads) {
    const code = executable ? binary.bytesAt(address, fileSize) : undefined;
    if (code) yield { address, code };
  }
}

/** Where code may make one of these calls without a C library: by its number, or in a function that makes any call. */
export function findRawSyscalls(flow: CodeFlow, numbers: readonly number[]): SyscallSite[] {
  const starts = numbers.flatMap((number) => [...startsOfSyscall(number), ...startsByHand(number)]);
  const sites: SyscallSite[] = [];
  for (const { address, code } of codeOf(flow)) {
    for (let at = code.indexOf(SYSCALL); at >= 0; at = code.indexOf(SYSCALL, at + 1)) {
      const from = Math.max(0, at - REACH);
      sites.push(...sitesIn(flow, address + from, code.subarray(from, at), starts));
      const entry = flow.binary.frames.entryAt(address + at)?.start;
      if (entry === undefined || address + at - entry >= REACH || !passesNumberOn(flow, entry, address + at)) continue;
      sites.push(syscallAfter(flow, entry)!);
    }
  }
  return sites;
}

export function findSyscalls(flow: CodeFlow, starts: readonly Buffer[]): SyscallSite[] {
  return [...codeOf(flow)].flatMap(({ address, code }) => sitesIn(flow, address, code, starts));
}

function sitesIn(flow: CodeFlow, address: Address, code: Buffer, starts: readonly Buffer[]): SyscallSite[] {
  const sites: SyscallSite[] = [];
  for (const start of starts) {
    for (let at = code.indexOf(start); at >= 0; at = code.indexOf(start, at + 1)) {
      const site = syscallAfter(flow, address + at);
      if (!site) continue;
      const doubtful = isPrefix(code[at - 1] ?? 0);
      const piece = doubtful ? flow.pieceAt(address + at) : undefined;
      if (!doubtful || (piece && isMarked(piece, address + at, Mark.instruction))) sites.push(site);
    }
  }
  return sites;
}
