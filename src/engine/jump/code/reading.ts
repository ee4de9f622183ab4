/** The services that read the program's memory. They never fault: a fault with sonde gone would kill it. */

import { constants } from "node:os";
import {
  type Assembler,
  at,
  Condition,
  imm,
  indexed,
  Label,
  r8,
  r9,
  r10,
  r11,
  r12,
  r13,
  rax,
  rbp,
  rbx,
  rcx,
  rdi,
  rdx,
  rsi,
  rsp,
} from "../../../arch/x86/assembler.ts";
import { emitSyscall } from "../../../arch/x86/syscalls.ts";
import { PAGE_SIZE } from "../../../model/address.ts";
import { Forbidden, Wiped } from "../layout.ts";
import { type Context, framed, header, jumpIfForbidden } from "./context.ts";

/** Most text is short, so this much is fetched first. */
const FIRST_TEXT = 64;

/**
 * The last byte's address of the two pages that this hit last found readable, so that the members of a struct
 * cost one system call. Whoever calls a reader saves these registers and starts with `forgetPages`.
 */
export const KNOWN_PAGES = [r12, r13] as const;

export function forgetPages(code: Assembler): void {
  for (const register of KNOWN_PAGES) code.set(register, 0);
}

/** From this size on, `rep movsb` repays saving the direction flag, which may be set. */
const LONG_COPY = 384;

/** `copy(to, size, from)` gives 0 and keeps its arguments. */
function emitCopy({ code, functions }: Context): void {
  const [bytes, long, done] = [new Label(), new Label(), new Label()];
  code.bind(functions.copy);
  code.branch("ae", rsi, imm(LONG_COPY), long);
  code.set(rcx, 0);
  const words = code.bind();
  code.lea(rax, at(rcx, 8));
  code.branch("a", rax, rsi, bytes);
  code.load(rax, indexed(rdx, rcx));
  code.store(indexed(rdi, rcx), rax);
  code.op("add", rcx, imm(8));
  code.jump(words);
  code.bind(bytes);
  code.branch("ae", rcx, rsi, done);
  code.load(rax, indexed(rdx, rcx), 1);
  code.store(indexed(rdi, rcx), rax, 1);
  code.op("add", rcx, imm(1));
  code.jump(bytes);
  code.bind(long);
  framed(code, [rdi, rsi], 0, () => {
    code.load(rcx, rsi);
    code.load(rsi, rdx);
    code.emit("pushf", "cld", "repMovsb", "popf");
  });
  code.bind(done);
  code.set(rax, 0);
  code.emit("ret");
}

/**
 * Sets the zero flag if the page of rdx is readable, and keeps the arguments. `rt_sigprocmask` reads the new
 * mask before it rejects an unknown operation, and is among the cheapest system calls.
 */
function emitReadable({ code, functions }: Context): void {
  code.bind(functions.readable);
  framed(code, [rdi, rsi, rdx, r10, r11], 0, () => {
    code.op("and", rdx, imm(-8));
    emitSyscall(code, "rt_sigprocmask", imm(-1), rdx, imm(0), imm(8));
    code.op("cmp", rax, imm(-constants.errno.EINVAL));
  });
  code.emit("ret");
}

function emitThroughKernel({ code, functions }: Context): void {
  const done = new Label();
  framed(code, [r8, r9, r10, r11], 0, () => {
    for (const word of [rsi, rdx, rsi, rdi]) code.push(word);
    code.call(functions.current);
    code.load(rdi, rdx, 4);
    emitSyscall(code, "process_vm_readv", rdi, rsp, imm(1), at(rsp, 16), imm(1), imm(0));
    code.moveStack(32);
  });
  code.branch("ge", rax, imm(0), done);
  code.set(rax, 0);
  code.bind(done);
  code.emit("ret");
}

/**
 * `(to, size, from)` copies some of the bytes, and gives how many: 0 only if the first is unreadable. Asking
 * and then loading is safe only while no other thread can unmap the page in between.
 */
function emitPart(context: Context): void {
  const { code, functions } = context;
  const [direct, sized, threaded, none] = [new Label(), new Label(), new Label(), new Label()];
  code.bind(functions.readUserPart);
  code.load(rax, rdx);
  code.op("xor", rax, rsp);
  code.branch("b", rax, imm(PAGE_SIZE), direct);
  code.load(rax, rdx);
  code.op("sub", rax, header("constants"));
  code.branch("b", rax, header("constantsSize"), direct);
  const [newer, older] = KNOWN_PAGES;
  code.load(rax, rdx);
  code.op("or", rax, imm(PAGE_SIZE - 1));
  for (const page of KNOWN_PAGES) code.branch("e", rax, page, direct);
  code.load(rcx, header("control"));
  jumpIfForbidden(code, rcx, Forbidden.syscalls, none);
  code.branch("ne", at(rcx, Wiped.threaded), imm(0), threaded, 4);
  code.call(functions.readable);
  code.jumpIf(Condition.ne, none);
  code.load(older, newer);
  code.load(newer, rdx);
  code.op("or", newer, imm(PAGE_SIZE - 1));
  code.bind(direct);
  code.load(rax, rdx);
  code.op("or", rax, imm(-PAGE_SIZE));
  code.unary("neg", rax);
  code.branch("be", rsi, rax, sized);
  code.load(rsi, rax);
  code.bind(sized);
  code.call(functions.copy);
  code.load(rax, rsi);
  code.emit("ret");
  code.bind(none);
  code.set(rax, 0);
  code.emit("ret");
  code.bind(threaded);
  jumpIfForbidden(code, rcx, Forbidden.copying, none);
  emitThroughKernel(context);
}

/** Keeps `to` in r8, `from` in r9, the size in rbp, and how much is done in rbx. */
function emitReader({ code }: Context, start: Label, body: () => void): void {
  code.bind(start);
  framed(code, [rbx, rbp, r8, r9], 0, () => {
    code.load(r8, rdi);
    code.load(rbp, rsi);
    code.load(r9, rdx);
    code.set(rbx, 0);
    body();
  });
  code.emit("ret");
}

/** Sets the arguments for what is left, unless nothing is. */
function emitRest({ code }: Context, finished: Label): void {
  code.load(rsi, rbp);
  code.op("sub", rsi, rbx);
  code.jumpIf(Condition.le, finished);
  code.lea(rdi, indexed(r8, rbx));
  code.lea(rdx, indexed(r9, rbx));
}

function emitPrefix(context: Context): void {
  const { code } = context;
  const done = new Label();
  const more = code.bind();
  emitRest(context, done);
  code.call(context.functions.readUserPart);
  code.op("add", rbx, rax);
  code.branch("ne", rax, imm(0), more);
  code.bind(done);
  code.load(rax, rbx);
}

function emitText(context: Context): void {
  const { code } = context;
  const [sized, ended, done] = [new Label(), new Label(), new Label()];
  code.op("sub", rbp, imm(1));
  code.store(rax, imm(-1));
  code.jumpIf(Condition.s, done);
  const more = code.bind();
  emitRest(context, ended);
  code.branch("ne", rbx, imm(0), sized);
  code.branch("be", rsi, imm(FIRST_TEXT), sized);
  code.set(rsi, FIRST_TEXT);
  code.bind(sized);
  code.call(context.functions.readUserPart);
  code.lea(rcx, indexed(rax, rbx));
  code.op("sub", rax, imm(1));
  code.jumpIf(Condition.s, done);
  const scan = code.bind();
  code.load(rax, indexed(r8, rbx), 1);
  code.branch("e", rax, imm(0), ended);
  code.op("add", rbx, imm(1));
  code.branch("b", rbx, rcx, scan);
  code.jump(more);
  code.bind(ended);
  code.store(indexed(r8, rbx), imm(0), 1);
  code.lea(rax, at(rbx, 1));
  code.bind(done);
}

export function emitReading(context: Context): void {
  const { code, functions } = context;
  emitCopy(context);
  emitReadable(context);
  emitPart(context);
  emitReader(context, functions.readUserPrefix, () => emitPrefix(context));
  emitReader(context, functions.readUserText, () => emitText(context));
  emitReader(context, functions.readUser, () => {
    emitPrefix(context);
    code.op("sub", rax, rbp);
  });
}
