/** The services that routines ask for, made of the kernel's helpers. */

import { X86 } from "../../../arch/registers.ts";
import { savedRegisterOffset } from "../../../arch/x86/uprobes.ts";
import type { Service } from "../../../compile/ebpf/instructions.ts";
import { PAGE_SIZE } from "../../../model/address.ts";
import { PAYLOAD_LIMIT } from "../../../model/payload.ts";
import { type Helper, imm, Label } from "./assembler.ts";
import { CONTEXT, forget, SCRATCH, type Writer } from "./conventions.ts";
import { currentThread } from "./task.ts";

const COMM_SIZE = 16;

/** Text is followed over this many pages that the program has not touched. */
const UNTOUCHED_TEXT_PAGES = 3;

type HelperName = keyof typeof Helper;

/** Only a sleepable program can fault a page in. */
function userReader({ space }: Writer): HelperName {
  return space === "user" ? "copyFromUser" : "readUser";
}

/** The kernel's debug information does not mark pointers to user memory, so the address has to tell. */
function readEitherHalf({ code }: Writer, kernel: HelperName, user: HelperName): void {
  const [lowerHalf, done] = [new Label(), new Label()];
  code.branch("ges", 3, imm(0), lowerHalf);
  code.call(kernel);
  code.jump(done);
  code.place(lowerHalf);
  code.call(user);
  code.place(done);
}

function saveArguments({ code, saved }: Writer): void {
  code.store(8, 10, saved.to, 1);
  code.store(8, 10, saved.size, 2);
  code.move(SCRATCH, 3);
}

function restoreArguments({ code, saved }: Writer): void {
  code.load(8, 1, 10, saved.to);
  code.load(8, 2, 10, saved.size);
  code.move(3, SCRATCH);
}

/** Reads one byte, `pages` pages behind the saved source, to the start of the saved destination. */
function touchPage(writer: Writer, pages: number): void {
  const { code, saved } = writer;
  code.load(8, 1, 10, saved.to);
  code.move(2, imm(1));
  code.address(3, SCRATCH, pages * PAGE_SIZE);
  code.call(userReader(writer));
}

/** The length counts the NUL, but the helper for user memory long gave 0 for an empty text. */
function countLoneNul({ code }: Writer): void {
  const done = new Label();
  code.branch("ne", 0, imm(0), done);
  code.move(0, imm(1));
  code.place(done);
}

/** The helper for text never faults a page in, so each page that it stops at is touched first. */
function readUserText(writer: Writer): void {
  const { code, space } = writer;
  const done = new Label();
  if (space === "user") saveArguments(writer);
  code.call("readUserText");
  for (let page = 0; space === "user" && page < UNTOUCHED_TEXT_PAGES; page++) {
    code.branch("ges", 0, imm(0), done);
    touchPage(writer, page);
    restoreArguments(writer);
    code.call("readUserText");
  }
  code.place(done);
  countLoneNul(writer);
}

function readKernelText(writer: Writer): void {
  readEitherHalf(writer, "readKernelText", "readUserText");
  countLoneNul(writer);
}

function readUserPrefix(writer: Writer): void {
  const { code, saved } = writer;
  const [measured, nothing, done] = [new Label(), new Label(), new Label()];
  saveArguments(writer);
  code.call(userReader(writer));
  code.move(1, 0);
  code.load(8, 0, 10, saved.size);
  code.branch("eq", 1, imm(0), done);
  touchPage(writer, 0);
  code.branch("ne", 0, imm(0), nothing);
  for (let page = 1; page <= Math.ceil(PAYLOAD_LIMIT / PAGE_SIZE); page++) {
    touchPage(writer, page);
    code.move(2, imm(page * PAGE_SIZE));
    forget(writer, 2, 1);
    code.branch("ne", 0, imm(0), measured);
  }
  code.place(measured);
  code.move(3, SCRATCH);
  code.alu("and", SCRATCH, imm(PAGE_SIZE - 1));
  code.alu("sub", 2, SCRATCH);
  code.load(8, 1, 10, saved.size);
  code.branch("gtu", 2, 1, nothing);
  code.move(SCRATCH, 2);
  code.load(8, 1, 10, saved.to);
  code.call(userReader(writer));
  code.branch("ne", 0, imm(0), nothing);
  code.move(0, SCRATCH);
  code.jump(done);
  code.place(nothing);
  code.move(0, imm(0));
  code.place(done);
}

function kernelStack({ code, space }: Writer): void {
  const done = new Label();
  if (space !== "user") {
    code.move(3, 2);
    code.move(2, 1);
    code.move(1, CONTEXT);
    code.move(4, imm(0));
    code.call("stack");
    code.branch("ges", 0, imm(0), done);
  }
  code.move(0, imm(0));
  code.place(done);
}

/** The helpers for this need the kernel's BTF. A task that never ran user code has saved only zeros. */
function userRegisters({ code, environment }: Writer): void {
  const [none, done] = [new Label(), new Label()];
  if (environment.offsetOf("pt_regs", "ip") !== undefined) {
    code.move(SCRATCH, 1);
    code.call("typedTask");
    code.move(1, 0);
    code.call("savedRegisters");
    for (let number = 0; number <= X86.ip; number++) {
      code.load(8, 1, 0, savedRegisterOffset(number)!);
      code.store(8, SCRATCH, number * 8, 1);
    }
    code.branch("eq", 1, imm(0), none);
    code.move(0, imm(0));
    code.jump(done);
  }
  code.place(none);
  code.move(0, imm(1));
  code.place(done);
}

function clock({ code, environment }: Writer): void {
  code.call("clock");
  if (environment.clockOffset === 0n) return;
  code.constant(1, environment.clockOffset);
  code.alu("add", 0, 1);
}

function identify(writer: Writer): void {
  const { code } = writer;
  code.move(SCRATCH, 1);
  // Some kernels leave what follows the name's NUL as it was.
  for (let at = 0; at < COMM_SIZE; at += 8) code.store(8, SCRATCH, at, imm(0));
  code.move(2, imm(COMM_SIZE));
  code.call("comm");
  currentThread(writer);
  code.store(8, SCRATCH, COMM_SIZE, 0);
}

export const SERVICES: Readonly<Record<Service, (writer: Writer) => void>> = {
  readUser: (writer) => writer.code.call(userReader(writer)),
  readMapped: (writer) => writer.code.call(userReader(writer)),
  readKernel: (writer) => readEitherHalf(writer, "readKernel", "readUser"),
  readOwn: ({ code }) => code.call("readKernel"),
  readUserText,
  readKernelText,
  readUserPrefix,
  readUserPart: readUserPrefix,
  kernelStack,
  userRegisters,
  clock,
  thread: currentThread,
  identify,
  lane: ({ code }) => code.call("processor"),
  wait: ({ code }) => code.move(0, imm(0)),
};
