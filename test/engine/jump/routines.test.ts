import fs from "node:fs";
import fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { X86 } from "../../../src/arch/registers.ts";
import type { AluOperation, Instruction, Register, Service } from "../../../src/compile/ebpf/instructions.ts";
import { binary, constant } from "../../../src/model/expression.ts";
import { scratch, shell } from "../../support/run.ts";
import { addressOf, programOf, runUnder, set } from "./harness.ts";

const SOURCE = String.raw`
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Gives every register, the flags and the red zone a known value, and answers 0 if the hook left them alone. */
long untouched(void);
__asm__(".text\n.type untouched,@function\nuntouched: push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
  ".set n,100\n.irp r,rax,rdx,rcx,rbx,rsi,rdi,rbp,r8,r9,r10,r11,r12,r13,r14,r15\nmov $n,%\\r\n.set n,n+1\n.endr\n"
  "movq %rdx,%xmm9; punpcklqdq %xmm9,%xmm9; fld1; push $0xed7; popf; movq $77,-128(%rsp)\n"
  ".globl spot\nspot: .byte 0x0f,0x1f,0x44,0,0\npushf; cld; fstp %st(0)\n"
  ".set n,100\n.irp r,rax,rdx,rcx,rbx,rsi,rdi,rbp,r8,r9,r10,r11,r12,r13,r14,r15\ncmp $n,%\\r; jne 1f\n.set n,n+1\n.endr\n"
  "cmpq $0xed7,(%rsp); jne 1f; cmpq $77,-120(%rsp); jne 1f; xor %eax,%eax; jmp 2f\n1: mov $1,%eax\n"
  "2: pop %rcx; pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret\n.size untouched,.-untouched");

__attribute__((noipa)) void take(const void *pointer, long size) { __asm__ volatile("nop; nop; nop; nop"); }
static long now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec * 1000000000L + t.tv_nsec; }
static void who(void) { char name[16] = {0}; prctl(PR_GET_NAME, name); take(name, (long)getpid() << 32 | gettid()); }
static void *idle(void *unused) { pause(); return unused; }
static pthread_barrier_t step;
static void *named(void *unused) { who(); pthread_barrier_wait(&step); pthread_barrier_wait(&step); who(); return unused; }

int main(int argc, char **argv) {
  pthread_t thread;
  if (argc > 2) pthread_create(&thread, 0, idle, 0);
  if (!strcmp(argv[1], "registers")) return untouched();
  if (!strcmp(argv[1], "clock")) for (int i = 0; i < 20000; i++) take(0, now());
  if (!strcmp(argv[1], "read")) {
    char *pages = mmap(0, 3 * 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *end = pages + 8192, local[] = "stack";
    memset(pages, 'x', 8192);
    mprotect(end, 4096, PROT_NONE);
    pages[4200] = 0;
    take("text", 5); take(local, 6); take(pages + 4000, 300); take(pages, 10); take(end - 3, 8); take(end, 8); take(0, 8); take((void *)-1, 1);
  }
  if (!strcmp(argv[1], "who")) {
    who(); prctl(PR_SET_NAME, "renamed"); who();
    pthread_barrier_init(&step, 0, 2);
    for (int i = 0; i < 3; i++) {
      pthread_create(&thread, 0, named, 0);
      pthread_barrier_wait(&step); pthread_setname_np(thread, "worker"); pthread_barrier_wait(&step);
      pthread_join(thread, 0);
    }
    for (int i = 0; i < 3; i++) {
      who();
      if ((i == 0 ? fork() : i == 1 ? vfork() : syscall(SYS_fork)) == 0) { who(); _exit(0); }
      wait(0);
    }
    who();
  }
}`;

const folder = scratch({ "prog.c": SOURCE });
const prog = `${folder}/prog`;
beforeAll(() => void shell(folder, "gcc -O2 -fcf-protection=none -pthread -o prog prog.c"));

const keep = (src: Register, offset: number, base: Register = 5): Instruction => ({
  op: "store",
  size: 8,
  base,
  offset,
  src,
});
const move = (dst: Register, src: Register): Instruction => ({ op: "alu", operation: "mov", dst, src });
const service = (name: Service): Instruction => ({ op: "service", name });
const ROW = 512;
/** Keeps the address of a new row of the shared memory in the frame. The first row counts them. */
const NEW_ROW: Instruction[] = [
  { op: "given", dst: 0, name: "memory" },
  set(1, ROW),
  { op: "atomic", operation: "fetchAdd", base: 0, offset: 0, src: 1 },
  { op: "alu", operation: "add", dst: 1, src: 0 },
  { op: "alu", operation: "add", dst: 1, src: { immediate: ROW } },
  keep(1, -8, 10),
];
const row = (dst: Register): Instruction => ({ op: "load", size: 8, dst, base: 10, offset: -8 });

async function rowsOf(code: Instruction[], ...argv: string[]): Promise<Buffer[]> {
  const program = { ...programOf(prog, [addressOf(prog, "take")], [...NEW_ROW, ...code], 8), memorySize: 1 << 24 };
  const { status, memory, word } = await runUnder(program, [prog, ...argv]);
  expect(status).toBe(0);
  return Array.from({ length: word(0) / ROW }, (_, index) => memory.subarray(ROW * (index + 1), ROW * (index + 2)));
}

test("arithmetic on any pair of registers agrees with the model's", async () => {
  const operations: AluOperation[] = ["add", "sub", "mul", "divu", "modu", "and", "or", "xor", "shl", "shr", "sar"];
  const register = fc.constantFrom<Register>(0, 1, 2, 3, 4, 5);
  const word = fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n);
  const cases = fc.sample(fc.tuple(fc.constantFrom(...operations), register, register, word, word, fc.boolean()), {
    seed: 1,
    numRuns: 1500,
  });
  const expected: bigint[] = [];
  const code = cases.flatMap(([operation, dst, other, left, any, immediate], index): Instruction[] => {
    const src = (other === dst ? (dst + 1) % 6 : other) as Register;
    const right =
      operation.startsWith("s") && operation !== "sub" ? any & 63n : (immediate ? BigInt.asIntN(32, any) : any) || 1n;
    const result = binary(operation as "add", constant(left), constant(right));
    expected.push(result.op === "const" ? result.value : 0n, right);
    const base = ([0, 1, 2] as const).find((each) => each !== dst && each !== src)!;
    return [
      { op: "given", dst: base, name: "memory" },
      { op: "constant", dst, value: left },
      { op: "constant", dst: src, value: right },
      { op: "alu", operation, dst, src: immediate ? { immediate: Number(right) } : src },
      keep(dst, 16 * index, base),
      keep(src, 16 * index + 8, base),
    ];
  });
  const { status, memory } = await runUnder(programOf(prog, [addressOf(prog, "spot")], code), [prog, "registers"]);
  expect(status).toBe(0);
  expect(expected.map((_, index) => memory.readBigInt64LE(8 * index))).toEqual(expected);
});

test.for([[], [X86.flags]])(
  "a routine reads the program's registers and leaves them as they were (also %j)",
  async (more) => {
    const numbers = [0, 1, 2, 3, 4, 5, 6, 8, 9, 10, 11, 12, 13, 14, 15, X86.xmm0 + 9, X86.st0, X86.ip, ...more];
    const services = (["clock", "thread", "lane"] as const).map(service);
    const code: Instruction[] = [
      ...services,
      { op: "given", dst: 5, name: "memory" },
      ...numbers.flatMap((number, index): Instruction[] => [
        { op: "register", dst: 2, number, word: 1 },
        keep(2, 8 * index),
      ]),
      { op: "given", dst: 2, name: "bias" },
      keep(2, 800),
    ];
    const { status, word } = await runUnder(programOf(prog, [addressOf(prog, "spot")], code), [prog, "registers"]);
    expect(status).toBe(0);
    const general = Array.from({ length: 15 }, (_, index) => 100 + index);
    expect(numbers.map((_, index) => word(index))).toEqual([
      ...general,
      101,
      0x3fff,
      word(100) + addressOf(prog, "spot"),
      ...more.map(() => 0xed7),
    ]);
  },
);

test("the clock falls between the program's own readings of CLOCK_MONOTONIC", async () => {
  const rows = await rowsOf(
    [service("clock"), row(5), keep(0, 8), { op: "register", dst: 0, number: X86.si }, keep(0, 0)],
    "clock",
  );
  const times = rows.flatMap((each) => [each.readBigInt64LE(0), each.readBigInt64LE(8)]);
  expect(times).toHaveLength(40000);
  expect(times.findIndex((time, index) => index > 0 && time < times[index - 1]!)).toBe(-1);
});

test("a thread's ids and name are right after renaming, reuse of its stack, fork and vfork", async () => {
  const rows = await rowsOf(
    [
      ...[row(1), service("identify"), service("thread"), row(5), keep(0, 24)],
      ...[{ op: "register", dst: 0, number: X86.si } as const, keep(0, 48), row(1)],
      { op: "alu", operation: "add", dst: 1, src: { immediate: 32 } },
      ...[set(2, 16), { op: "register", dst: 3, number: X86.di } as const, service("readMapped")],
    ],
    "who",
  );
  expect(rows).toHaveLength(15);
  for (const each of rows) {
    expect(each.toString("latin1", 0, 24)).toBe(each.toString("latin1", 32, 56));
    expect(each.readBigInt64LE(24)).toBe(each.readBigInt64LE(48));
  }
});

describe.for([[], ["threaded"]])("reading memory %j", (mode) => {
  async function read(name: Service): Promise<[number, Buffer][]> {
    const to: Instruction[] = [row(5), move(1, 5), { op: "alu", operation: "add", dst: 1, src: { immediate: 8 } }];
    const from: Instruction[] = [
      { op: "register", dst: 2, number: X86.si },
      { op: "register", dst: 3, number: X86.di },
    ];
    const rows = await rowsOf([...to, ...from, service(name), row(5), keep(0, 0)], "read", ...mode);
    return rows.map((each) => [Number(each.readBigInt64LE()), each.subarray(8)]);
  }

  test("a read is whole or fails", async () => {
    const results = await read("readUser");
    expect(results.map(([result]) => result === 0)).toEqual([true, true, true, true, false, false, false, false]);
    expect(results[2]![1].toString("latin1", 0, 301)).toBe(`${"x".repeat(200)}\0${"x".repeat(99)}\0`);
  });

  test("a prefix ends at the first page that is unreadable", async () => {
    expect((await read("readUserPrefix")).map(([size]) => size)).toEqual([5, 6, 300, 10, 3, 0, 0, 0]);
  });

  test("text ends at its NUL or its limit, also across pages", async () => {
    const texts = (await read("readUserText")).map(([size, bytes]) =>
      size < 0 ? null : bytes.toString("latin1", 0, size),
    );
    expect(texts).toEqual(["text\0", "stack\0", `${"x".repeat(200)}\0`, `${"x".repeat(9)}\0`, null, null, null, "\0"]);
  });
});

test("a run leaves no descriptor open", async () => {
  await rowsOf([], "read");
  const before = fs.readdirSync("/proc/self/fd").length;
  await rowsOf([], "read");
  expect(fs.readdirSync("/proc/self/fd")).toHaveLength(before);
});
