/** Files that are made to take quadratic or exponential time, which random damage never does. */
import { expect, test } from "vitest";
import type { Binary } from "../../src/binary/binary.ts";
import { stringAt } from "../../src/binary/cursor.ts";
import { demangle } from "../../src/binary/demangle.ts";
import { ElfFile } from "../../src/binary/elf/file.ts";
import { SymbolIndex, staticTable } from "../../src/binary/elf/symbols.ts";
import { needs } from "../support/needs.ts";
import { scratch, shell } from "../support/run.ts";
import { open } from "./inputs.ts";

const times = (count: number, text: string): string => `.rept ${count}; ${text}; .endr`;
const section = (name: string, text: string): string => `.section .debug_${name}; ${text}\n`;
const unit = (entries: string): string => `.long 2f - 1f; 1: .short 4; .long 0; .byte 8; ${entries}; 2:`;
const CODE = ".text; .globl _start; _start: .skip 100000\n";

const FILES: Record<string, [assembly: string, ask: (binary: Binary) => unknown, error: RegExp]> = {
  "functions that share one long list of ranges": [
    CODE +
      section("abbrev", ".byte 1, 0x11, 1, 0, 0, 2, 0x2e, 0, 3, 8, 0x55, 0x17, 0, 0, 0") +
      section("info", unit(`.byte 1; ${times(20_000, '.byte 2; .asciz "f"; .long 0')}; .byte 0`)) +
      section("ranges", `${times(20_000, ".quad _start, _start + 1")}; .quad 0, 0`),
    ({ dwarf }) => dwarf!.functionsNamed("f"),
    /debug_ranges\) is damaged: its parts overlap/,
  ],
  "units that share one long line program": [
    CODE +
      section("abbrev", ".byte 1, 0x11, 0, 0x10, 0x17, 0, 0, 0") +
      section("info", times(20_000, unit(".byte 1; .long 0"))) +
      section("line", ".long 2f - 1f; 1: .short 2; .long 7; .byte 1, 1, 0, 1, 1, 0, 0; .fill 200000, 1, 2; 2:"),
    ({ dwarf }) => dwarf!.units().map(({ lines }) => lines.rows()),
    /debug_line\) is damaged: its parts overlap/,
  ],
  "a function whose every instruction changes one of many rules": [
    `.globl _start; _start: .cfi_startproc; n = 20; ${times(200, ".cfi_undefined n; n = n + 1")}
     ${times(50_000, "nop; .cfi_offset 3, -16")}; .cfi_endproc\n`,
    ({ frames, elf }) => frames.rowAt(elf.entry),
    /a function has too many rules/,
  ],
};

test.for(Object.entries(FILES))("%s are refused", ([, [assembly, ask, error]], context) => {
  needs(context, "as", "ld");
  const folder = scratch({ "a.s": assembly });
  shell(folder, "as -o a.o a.s; ld -o a a.o");
  expect(() => ask(open(folder, "a"))).toThrow(error);
});

test("symbols that share one long name, and sections that share their bytes, are refused", (context) => {
  needs(context, "as");
  const sections = Array.from({ length: 500 }, (_, index) => `.section .s${index}; s${index}: nop`).join("\n");
  const folder = scratch({ "a.s": `.text; ${"x".repeat(60_000)}: nop\n${sections.replace(/; s/g, ', "a"; s')}\n` });
  shell(folder, "as -o a.o a.s");
  const { elf } = open(folder, "a.o");
  const table = staticTable(elf)!;
  for (let at = 24; at < table.entries.length; at += 24) table.entries.writeUInt32LE(at / 24, at);
  expect(() => new SymbolIndex(elf, [table]).all()).toThrow(/its symbols' names overlap/);

  const withHeaders = (type: number): ElfFile => {
    const bytes = Buffer.from(elf.bytes);
    for (const { index } of elf.sections.filter(({ name }) => /^\.s\d/.test(name))) {
      const header = bytes.subarray(bytes.readUInt32LE(40) + 64 * index);
      header.writeUInt32LE(type, 4);
      header.writeUInt32LE(0, 24);
      header.writeUInt32LE(bytes.length, 32);
    }
    return new ElfFile(bytes, "a.o");
  };
  const [PROGRAM_DATA, NOTES] = [1, 7];
  const plain = withHeaders(PROGRAM_DATA);
  expect(() => plain.sections.map((one) => plain.data(one))).toThrow(/its sections overlap/);
  expect(() => withHeaders(NOTES)).toThrow(/its notes overlap/);
});

test("a string that lies far before its table is refused", () => {
  expect(() => stringAt(Buffer.from("name\0"), -(2 ** 50), "strings")).toThrow("strings is damaged");
});

test("a name that doubles with every few bytes stays as it is", () => {
  const reference = (index: number): string => `S${index.toString(36).toUpperCase()}_`;
  const doubling = (count: number): string =>
    `_Z1f1PIiiE${Array.from({ length: count }, (_, index) => `S_I${reference(index).repeat(2)}E`).join("")}`;
  expect(demangle(doubling(1))).toBe("f(P<int, int>, P<P<int, int>, P<int, int> >)");
  expect(demangle(doubling(60))).toBe(doubling(60));
  expect(demangle(doubling(12))).toMatch(/^f\(P<int, int>, P<P</);
});
