/** Hand-made routines, so that each instruction and service is checked apart from the compiler. */
import fs from "node:fs";
import { beforeAll, expect, type TestContext, test } from "vitest";
import { X86 } from "../../../src/arch/registers.ts";
import type { Instruction, Register, Service } from "../../../src/compile/ebpf/instructions.ts";
import type { Program } from "../../../src/compile/program.ts";
import { kernelEngine } from "../../../src/engine/kernel/index.ts";
import { has, needs } from "../../support/needs.ts";
import { scratch, shell } from "../../support/run.ts";

const SOURCE = `
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
__thread long mine = 77;
__attribute__((noipa)) void look(const char *text, const char *edge, long *local) {}
__attribute__((noipa)) void other(void) {}
int main(void) {
  int file = open("/proc/self/cwd/text", O_RDONLY);
  char *untouched = mmap(0, 8192, PROT_READ, MAP_PRIVATE, file, 0);
  char *pages = mmap(0, 3 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(pages, 'x', 3 * 4096);
  munmap(pages + 2 * 4096, 4096);
  look(untouched + 4090, pages + 100, &mine);
  other();
}`;

let folder = "";
beforeAll(() => {
  if (!has("gcc")) return;
  folder = scratch({ "prog.c": SOURCE, text: `${".".repeat(4090)}over the edge\0`.padEnd(8192) });
  shell(folder, "gcc -O2 -o prog prog.c");
});

const imm = (immediate: number) => ({ immediate });
const set = (dst: Register, value: number): Instruction => ({ op: "alu", operation: "mov", dst, src: imm(value) });
const add = (dst: Register, value: number): Instruction => ({ op: "alu", operation: "add", dst, src: imm(value) });
const memory = (dst: Register, offset: number): Instruction[] => [
  { op: "given", dst, name: "memory" },
  add(dst, offset),
];
const put = (offset: number, src: Register): Instruction[] => [
  ...memory(5, offset),
  { op: "store", size: 8, base: 5, offset: 0, src },
];
const bump = (offset: number): Instruction[] => [
  ...memory(5, offset),
  set(4, 1),
  { op: "atomic", operation: "add", base: 5, offset: 0, src: 4 },
];
const read = (name: Service, size: number, number: number): Instruction[] => [
  ...memory(1, 64),
  set(2, size),
  { op: "register", dst: 3, number },
  { op: "service", name },
  ...put(0, 0),
];

function addressOf(name: string): number {
  return parseInt(shell(folder, `nm prog | awk '$3 == "${name}" { print $1 }'`), 16);
}

/** Runs each routine at its function, and gives the shared memory. */
async function run(context: TestContext, codes: Record<string, Instruction[]>) {
  needs(context, "root", "gcc");
  const program: Program = {
    objects: [{ kind: "file", name: "prog", path: `${folder}/prog` }],
    routines: Object.values(codes).map((code) => ({ code, frameSize: 336 })),
    hooks: Object.keys(codes).map((name, routine) => ({
      object: 0,
      address: addressOf(name),
      routine,
      parameters: [-5, routine],
      sites: [],
    })),
    memorySize: 1 << 16,
  };
  const argv = ["sh", "-c", 'cd "$0" && exec ./prog', folder];
  const attachment = await kernelEngine.attach(
    program,
    { kind: "command", argv },
    { origin: 0, mappings: true, code: false, notify: () => {} },
  );
  try {
    attachment.start();
    expect(await attachment.ended).toBe(0);
    expect(attachment.missed()).toBe(0);
    const bytes = Buffer.from(attachment.memory.slice(0));
    const word = (offset: number): number => Number(bytes.readBigInt64LE(offset));
    return { bytes, word, pid: attachment.pid, side: attachment.sideRecords() };
  } finally {
    await attachment.close();
  }
}

test("each hook runs its own routine with its own parameters", async (context) => {
  const parameter = (index: number, to: number): Instruction[] => [
    { op: "given", dst: 1, name: "parameters" },
    { op: "load", size: 8, dst: 0, base: 1, offset: 8 * index },
    ...put(to, 0),
  ];
  const { word } = await run(context, { look: parameter(0, 0), other: parameter(1, 8) });
  expect([word(0), word(8)]).toEqual([-5, 1]);
});

test("the bias and the instruction pointer agree with the reported mapping", async (context) => {
  const { word, side } = await run(context, {
    look: [
      { op: "given", dst: 0, name: "bias" },
      ...put(0, 0),
      { op: "register", dst: 0, number: X86.ip },
      ...put(8, 0),
    ],
  });
  expect(word(8) - word(0)).toBe(addressOf("look"));
  const text = side.find((record) => record.type === "mapping" && record.name === `${folder}/prog`);
  expect(text?.type === "mapping" && text.start - text.offset).toBe(word(0));
});

test("text is read across pages that the program has not touched", async (context) => {
  const { bytes, word } = await run(context, { look: read("readUserText", 4097, X86.di) });
  expect(bytes.toString("latin1", 64, 64 + word(0))).toBe("over the edge\0");
});

test("a prefix ends where readable memory does", async (context) => {
  const { bytes, word } = await run(context, { look: read("readUserPrefix", 32768, X86.si) });
  expect(bytes.toString("latin1", 64, 64 + word(0))).toBe("x".repeat(8192 - 100));
});

test("the thread has its name, its ids and its thread pointer", async (context) => {
  const { bytes, word, pid } = await run(context, {
    look: [
      ...memory(1, 64),
      { op: "service", name: "identify" },
      { op: "register", dst: 0, number: X86.fsBase },
      { op: "register", dst: 1, number: X86.dx },
      { op: "alu", operation: "sub", dst: 0, src: 1 },
      ...put(0, 0),
    ],
  });
  expect(bytes.toString("latin1", 64, 80)).toBe("prog".padEnd(16, "\0"));
  expect([bytes.readInt32LE(80), bytes.readInt32LE(84), word(0)]).toEqual([pid, pid, 8]);
});

test("loops nest four deep, and a jump may leave them all", async (context) => {
  const counter = (depth: number) => ({ size: 8, base: 10, offset: -8 * (depth + 1) }) as const;
  const nest = (depth: number): Instruction[] => {
    if (depth === 4) {
      const total = { op: "load", size: 8, dst: 0, base: 5, offset: 0 } as const;
      return [...bump(0), total, { op: "branch", test: "eq", left: 0, right: imm(50), target: 9 }];
    }
    const body: Instruction[] = [
      { op: "load", dst: 0, ...counter(depth) },
      { op: "branch", test: "geu", left: 0, right: imm(3), target: depth },
      add(0, 1),
      { op: "forget", dst: 0 },
      { op: "store", src: 0, ...counter(depth) },
      ...nest(depth + 1),
    ];
    return [
      set(0, 0),
      { op: "forget", dst: 0 },
      { op: "store", src: 0, ...counter(depth) },
      { op: "loop", body },
      { op: "label", id: depth },
    ];
  };
  const code: Instruction[] = [...nest(0), ...bump(8), { op: "label", id: 9 }, ...bump(16)];
  const { word } = await run(context, { look: code, other: code });
  expect([word(0), word(8), word(16)]).toEqual([50 + 81, 1, 2]);
});

test("a run leaves no descriptor open and nothing mapped", async (context) => {
  const held = (): string[] => [
    ...fs.readdirSync("/proc/self/fd"),
    ...(fs.readFileSync("/proc/self/maps", "utf8").match(/anon_inode:.*/g) ?? []),
  ];
  await run(context, { look: bump(0) });
  const before = held();
  await run(context, { look: bump(0) });
  expect(held()).toEqual(before);
});

test("code that the verifier turns down gives a plain message", async (context) => {
  const outside = run(context, { look: put(1 << 20, 10) });
  await expect(outside).rejects.toThrow(/^the kernel turned down sonde's code for these probes$/);
});
