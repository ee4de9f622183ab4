/** Programs, kernels and modules of each machine, read on this one. */
import { describe, expect, type TestContext, test } from "vitest";
import { needs } from "../support/needs.ts";
import { scratch, shell, sonde } from "../support/run.ts";

const twin = (user: string, operator: string) => `extern long total; int outer(int);
  static __attribute__((noinline)) int twin(int x) { return outer(x) ${operator} total; }
  int ${user}(int a) { return twin(a) + twin(a + 1); }`;

const FILES = {
  "head.S": ".text\n.globl _text\n_text: nop\n",
  "a.c": twin("one", "+"),
  "b.c": twin("two", "*"),
  "c.c": `volatile long total = 3;
    static inline __attribute__((always_inline)) int twin(int x) { total = x; return x + 2; }
    int outer(int a) { return twin(a) * 3; }`,
};

describe.for([
  { machine: "x86_64", text: "0xffffffff81000000", flags: "-mcmodel=kernel", register: "%di", entry: 0n },
  { machine: "aarch64", text: "0xffff800080000000", flags: "", register: "%x0", entry: 0n },
  { machine: "powerpc64le", text: "0xc000000000000000", flags: "", register: "%gpr3", entry: 8n },
])("$machine", ({ machine, text, flags, register, entry }) => {
  let folder: string | undefined;

  function built(context: TestContext, file: string) {
    needs(context, "clang", "ld.lld", "nm", "xz");
    if (!folder) {
      folder = scratch(FILES);
      shell(
        folder,
        `clang --target=${machine}-linux-gnu -g -O2 -fno-pie ${flags} -c head.S a.c b.c c.c
        ld.lld --build-id -e _text -Ttext=${text} head.o a.o b.o c.o -o vmlinux
        ld.lld --build-id -e one --image-base=0x400000 a.o b.o c.o -o prog
        ld.lld --build-id -r a.o b.o c.o -o my-mod.ko; xz -k my-mod.ko`,
      );
    }
    const home = folder;
    const symbols = shell(home, `nm -n ${file}`).split("\n");
    return {
      /** Where calls enter the functions of a name. */
      entries: (name: string) =>
        symbols.filter((line) => line.endsWith(` ${name}`)).map((line) => BigInt(`0x${line.slice(0, 16)}`) + entry),
      probe: (...args: string[]) => sonde(home, ["probe", ...args]),
    };
  }

  test("a return probe takes both statics as one event, and says why it skips the inlined copy", (context) => {
    const { entries, probe } = built(context, "vmlinux");
    const [twins, ones] = ["twin", "one"].map((name) => entries(name).map((at) => `_text+${at - BigInt(text)}`));
    const probes = ["twin%return", `one+${entry}%return`, "one a total"];
    const { stdout, stderr } = probe("-k", "vmlinux", ...probes.flatMap((one) => ["-D", one]));
    expect(stdout.trim().split("\n")).toEqual([
      `r:probe/twin__return ${twins?.[0]}`,
      `r:probe/twin__return ${twins?.[1]}`,
      `r:probe/one__return ${ones}`,
      `p:probe/one ${ones} a=${register}:s32 total=@total+0:s64`,
    ]);
    expect(stderr).toContain("inlined into outer");
    expect(probe("-k", "vmlinux", "-D", "one+12%return")).toMatchObject({ status: 254, stdout: "" });
  });

  test("a module's sites count from symbols that the kernel resolves as meant", (context) => {
    const { entries, probe } = built(context, "my-mod.ko");
    const distance = entries("twin")[1]! - entries("two")[0]! + entry;
    const [first, second] = probe("-m", "./my-mod.ko.xz", "--no-inlines", "-D", "twin x").stdout.split("\n");
    expect(first).toMatch(/^p:probe\/twin my_mod:one\+\d+ /);
    expect(second).toBe(`p:probe/twin my_mod:two+${distance} x=${register}:s32`);
  });

  test("a program's sites are offsets in its file", (context) => {
    const { entries, probe } = built(context, "prog");
    const [, offset, fetch] =
      /^p:probe_prog\/one \S+:(0x\w+) (.*)/.exec(probe("-x", "prog", "-D", "one a").stdout) ?? [];
    expect([BigInt(offset!) % 4096n, fetch]).toEqual([entries("one")[0]! % 4096n, `a=${register}:s32`]);
  });
});
