/** A whole executable of 250 bytes that waits for a byte on a socket, and then becomes the command. */
import { Assembler, at, Condition, imm, indexed, Label, rax, rbp, rbx, rsp, type Size } from "./assembler.ts";
import { emitSyscall } from "./syscalls.ts";

const BASE = 0x400000;
const HEADERS_SIZE = 64 + 56;
const SET_DESCRIPTOR_FLAGS = 2;
const CLOSE_ON_EXEC = 1;
const ABANDONED = 125;

function headers(size: number): Buffer {
  const ident: [number, Size][] = [
    [0x464c457f, 4],
    [0x010102, 4],
    [0, 8],
  ];
  // biome-ignore format: the fields of Elf64_Ehdr after e_ident, then those of one Elf64_Phdr
  const fields: Record<string, [number, Size]> = {
    type: [2, 2], machine: [62, 2], version: [1, 4], entry: [BASE + HEADERS_SIZE, 8], phoff: [64, 8], shoff: [0, 8],
    flags: [0, 4], ehsize: [64, 2], phentsize: [56, 2], phnum: [1, 2], shentsize: [0, 2], shnum: [0, 2], shstrndx: [0, 2],
    load: [1, 4], readExecute: [5, 4], offset: [0, 8], vaddr: [BASE, 8], paddr: [BASE, 8],
    filesz: [size, 8], memsz: [size, 8], align: [4096, 8],
  };
  const out = new Assembler();
  for (const [value, width] of [...ident, ...Object.values(fields)]) out.integer(value, width);
  return out.code;
}

/**
 * Its arguments are the command's path and then the command's own. It first sends a byte to say that it
 * runs. It exits if the socket closes, and sends the error number as a byte if the command cannot be run.
 */
export function launcher(socket: number): Uint8Array {
  const code = new Assembler(BASE + HEADERS_SIZE);
  const exit = new Label();
  code.load(rbx, rsp);
  code.push(rax);
  emitSyscall(code, "fcntl", imm(socket), imm(SET_DESCRIPTOR_FLAGS), imm(CLOSE_ON_EXEC));
  emitSyscall(code, "write", imm(socket), rsp, imm(1));
  emitSyscall(code, "read", imm(socket), rsp, imm(1));
  code.op("cmp", rax, imm(1));
  code.jumpIf(Condition.ne, exit);
  code.load(rbp, at(rbx));
  code.shift("shl", rbp, 3);
  code.load(rax, at(rbx, 8));
  emitSyscall(code, "execve", rax, at(rbx, 16), indexed(rbx, rbp, 16));
  code.unary("neg", rax);
  code.push(rax);
  emitSyscall(code, "write", imm(socket), rsp, imm(1));
  code.bind(exit);
  emitSyscall(code, "exit_group", imm(ABANDONED));
  return Buffer.concat([headers(HEADERS_SIZE + code.code.length), code.code]);
}
