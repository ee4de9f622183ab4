import fs from "node:fs";
import { expect, test } from "vitest";
import { demangle } from "../../../src/binary/demangle.ts";
import { needs } from "../../support/needs.ts";
import { scratch, shell } from "../../support/run.ts";
import { LIBC, LIBSTDCXX, open, sample } from "../inputs.ts";

const fields = (text: string): string[][] => text.split("\n").map((line) => line.trim().split(/\s+/));

test.for([LIBC, LIBSTDCXX])("dynamic symbols and relocations are readelf's in %s", (file, context) => {
  needs(context, "readelf", file);
  const binary = open("/", file);
  const kinds: Record<string, string> = { FUNC: "function", IFUNC: "ifunc", OBJECT: "object", TLS: "tls" };
  const expected = fields(shell("/", `readelf -W --dyn-syms ${file}`))
    .filter((row) => kinds[row[3]!] && /^\d+$/.test(row[6]!))
    .map((row) => `${row[7]} ${parseInt(row[1]!, 16)} ${Number(row[2])} ${kinds[row[3]!]}`);
  const actual = binary.symbols
    .all()
    .filter(({ exported }) => exported)
    .map((s) => `${s.name}${s.version ? (s.hidden ? "@" : "@@") + s.version : ""} ${s.address} ${s.size} ${s.kind}`);
  expect(actual.length).toBeGreaterThan(2000);
  expect(actual.sort()).toEqual(expected.sort());
  const slots = fields(shell("/", `readelf -Wr ${file}`)).filter((row) => /JUMP_SLOT|GLOB_DAT/.test(row[2] ?? ""));
  expect(slots.length).toBeGreaterThan(20);
  for (const row of slots) {
    const { symbol, version } = binary.dynamic.relocationAt(parseInt(row[0]!, 16))!;
    expect(version ? [symbol, version] : [symbol]).toEqual(row[4]!.split(/@+/));
  }
});

test("symbols are found by name, by part of a name and by address", (context) => {
  needs(context, LIBC);
  const all = open("/", LIBC).symbols.all();
  const { symbols } = open("/", LIBC);
  for (const symbol of sample(all, 60).filter(({ kind }) => kind === "function")) {
    expect(symbols.named(symbol.name)).toEqual(expect.arrayContaining(all.filter(({ name }) => name === symbol.name)));
    expect(symbols.containing(symbol.name.slice(1))).toContainEqual(symbol);
    expect(symbols.at(symbol.address)).toContainEqual(symbol);
    if (symbol.size > 0) expect(symbols.covering(symbol.address + symbol.size - 1)?.address).toBe(symbol.address);
  }
  expect(symbols.at(symbols.named("__libc_malloc")[0]!.address)[0]?.name).toBe("malloc");
  expect(symbols.named("memcpy").map(({ kind, hidden }) => `${kind} ${hidden}`)).toEqual(
    expect.arrayContaining(["function true", "ifunc false"]),
  );
});

test("C++ names are spelt as c++filt spells them, and Rust names lose their hash", (context) => {
  needs(context, "c++filt", LIBSTDCXX);
  const names = open("/", LIBSTDCXX)
    .symbols.containing("_Z")
    .map(({ name }) => name);
  const expected = shell(scratch({ names: names.join("\n") }), "c++filt < names")
    .trimEnd()
    .split("\n");
  expect(names.map(demangle)).toEqual(expected);
  expect(demangle("_ZN4shop4Cart5total17h0123456789abcdefE")).toBe("shop::Cart::total");
  expect(demangle("_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE.llvm.123")).toBe(
    "core::ptr::drop_in_place<u8>",
  );
  expect(demangle("_RINvCs1234_4shop5scalelEB2_")).toBe("shop::scale::<i32>");
  expect(["main", "_Z", "_Rabbit", "f"].map(demangle)).toEqual(["main", "_Z", "_Rabbit", "f"]);
});

test("a program without section headers keeps its dynamic symbols, build id and call frames", (context) => {
  needs(context, "gcc");
  const folder = scratch({ "a.c": "int greet(int n) { return n + 1; } int main(void) { return greet(1); }" });
  shell(folder, "gcc -rdynamic -Wl,--build-id=0x1234 -o a a.c");
  fs.writeFileSync(`${folder}/bare`, fs.readFileSync(`${folder}/a`).fill(0, 0x28, 0x30));
  const bare = open(folder, "bare");
  const { address } = open(folder, "a").symbols.named("greet")[0]!;
  expect([bare.elf.sections.length, bare.buildId, bare.symbols.named("greet")[0]?.address]).toEqual([
    0,
    "1234",
    address,
  ]);
  expect(bare.frames.entryAt(address + 1)?.start).toBe(address);
});

test("markers and MiniDebugInfo are read from a stripped program", (context) => {
  needs(context, "gcc", "xz", "deb:systemtap-sdt-dev");
  const source = `#include <sys/sdt.h>
    __attribute__((noinline)) static int hidden(int n) { DTRACE_PROBE2(shop, sale, n, 5); return n; }
    int main(int n, char **v) { return hidden(n); }`;
  const folder = scratch({ "a.c": source });
  shell(
    folder,
    "gcc -O1 -o a a.c; objcopy --only-keep-debug a mini; xz mini; objcopy -S --add-section .gnu_debugdata=mini.xz a b",
  );
  const { markers, symbols, dwarf } = open(folder, "b");
  expect(markers).toMatchObject([{ provider: "shop", name: "sale", arguments: "-4@%edi -4@$5" }]);
  expect([symbols.covering(markers[0]!.address)?.name, dwarf]).toEqual(["hidden", undefined]);
});

test.for([
  ["gcc", "x86-64"],
  ["aarch64-linux-gnu-gcc", "arm64"],
  ["powerpc64le-linux-gnu-gcc", "ppc64le"],
] as const)("an object file of %s has its relocations applied", ([compiler, machine], context) => {
  needs(context, compiler, "xz");
  const source = `int first(int n) { return n + 1; }
    __attribute__((section(".init.text"))) int second(int argument) { return argument * 3; }`;
  const folder = scratch({ "m.c": source });
  shell(folder, `${compiler} -O2 -g -c -o m.ko m.c; xz m.ko`);
  const binary = open(folder, "m.ko.xz");
  const { address } = binary.symbols.named("second")[0]!;
  const [die] = binary.dwarf!.functionsNamed("second");
  expect([binary.machine, binary.elf.sectionAt(address)?.name]).toEqual([machine, ".init.text"]);
  expect([die?.entry, die?.children[0]?.name, binary.dwarf!.lineAt(address)?.line]).toEqual([address, "argument", 2]);
  expect(binary.frames.entryAt(address)?.start).toBe(address);
});

test("what is no 64-bit ELF file is refused by name", () => {
  const folder = scratch({
    text: "hello",
    small: Buffer.from("7f454c460101010000000000000000000200030001000000", "hex"),
  });
  expect(() => open(folder, "text")).toThrow(/text is not an ELF file/);
  expect(() => open(folder, "small")).toThrow(/small is a 32-bit file/);
  expect(() => open(folder, "none")).toThrow(/cannot read .*none: no such file/);
  expect(() => open(folder, ".")).toThrow(/is not a regular file/);
});
