import { describe, expect, type TestContext, test } from "vitest";
import { LOADER } from "../binary/inputs.ts";
import { needs } from "../support/needs.ts";
import { jsonLines, ROOT, scratch, shell, sonde } from "../support/run.ts";

const BUILDS = {
  c: ["gcc", "-O2 -g -pthread -o c", "stacks.c"],
  reload: ["gcc", "-O2 -g -o reload", "reload.c"],
  musl: ["musl-gcc", "-O2 -g -o musl", "stacks.c"],
  cc: ["g++", "-O2 -g -o cc", "stacks.cc"],
  rs: ["rustc", "-O -g -o rs", "stacks.rs"],
  go: ["go", "build -o go", "stacks.go"],
} as const;
const folder = scratch();

interface Frame {
  function?: string;
  file?: string;
  line?: number;
  inlined: boolean;
}

/** Such as `leaf:9 middle:11* main:29 _start`: lines are given in the program's own source, and `*` is inlined. */
function spell(stack: Frame[]): string {
  const line = ({ file, line }: Frame) => (/\/stacks\.\w+$/.test(file ?? "") ? `:${line}` : "");
  return stack.map((frame) => `${frame.function}${line(frame)}${frame.inlined ? "*" : ""}`).join(" ");
}

/** How many hits had each stack. */
function stacksOf(words: string[]): Record<string, number> {
  const { status, stderr } = sonde(folder, [words[0]!, "--json", "--stack", "-o", "out", ...words.slice(1)]);
  expect(status, stderr).toBe(0);
  const records = jsonLines(shell(folder, "cat out"));
  expect(records.pop()).toMatchObject({ lost: 0 });
  const counts: Record<string, number> = {};
  for (const { stack, count = 1 } of records) counts[spell(stack)] = (counts[spell(stack)] ?? 0) + count;
  return counts;
}

describe.for(["jump", "kernel"])("with the %s engine", (engine) => {
  function live(context: TestContext, program: keyof typeof BUILDS, ...args: string[]): string[] {
    const [compiler, flags, source] = BUILDS[program];
    needs(context, compiler, "deb:libc6-dbg", ...(engine === "kernel" ? ["root"] : []));
    shell(folder, `test -e ${program} || ${compiler} ${flags} "$SOURCE"`, {
      SOURCE: `${ROOT}/test/target/programs/${source}`,
    });
    return ["--engine", engine, "--", `./${program}`, ...args];
  }
  const START = "__libc_start_call_main __libc_start_main _start";

  test("a stack starts at the site's function, whatever else is inlined there", (context) => {
    const probes = ["host", "middle", "deepest", "leaf", ...live(context, "c", "inlined", "300")];
    const expected = {
      [`host:13 main:30 ${START}`]: 300,
      [`middle:12* host:13 main:30 ${START}`]: 300,
      [`deepest:11* middle:12* host:13 main:30 ${START}`]: 300,
      [`leaf:10 middle:12* host:13 main:30 ${START}`]: 300,
    };
    expect(stacksOf(["count", ...probes])).toEqual(expected);
    expect(stacksOf(["trace", ...probes])).toEqual(expected);
    sonde(folder, ["record", "--stack", "-o", "data", ...probes]);
    expect(stacksOf(["count", "-i", "data"])).toEqual(expected);
  });

  test("a return's stack starts at its function, also after a tail call", (context) => {
    expect(stacksOf(["count", "jumper%return", "indirect%return", ...live(context, "c", "jumps", "3")])).toEqual({
      [`jumper:19 main:34 ${START}`]: 3,
      [`indirect:21 main:34 ${START}`]: 3,
    });
  });

  test("stacks cross libraries and signal frames, and end where a thread starts", (context) => {
    const signalled = /^leaf:10 handler:14 __restore_rt .*raise compare:15 .*qsort_r sorter:16 main:31 .* _start$/;
    expect(Object.entries(stacksOf(["count", "leaf", ...live(context, "c", "signal", "5", "slowly")]))).toEqual([
      [expect.stringMatching(signalled), 5],
    ]);
    expect(Object.entries(stacksOf(["count", "leaf", ...live(context, "c", "thread", "3")]))).toEqual([
      [expect.stringMatching(/^leaf:10 middle:12\* host:13 worker:22 start_thread _*clone3?$/), 3],
    ]);
  });

  test.for([
    ["wide", /^leaf:10 (wide:17 ){5}main:32 .* _start$/],
    ["alternate", /^leaf:10 handler:14 __restore_rt .* compare:15 .* main:31 .* _start$/],
  ] as const)("a stack that one copy cannot hold says so, until its rules are known: %s", ([way, whole], context) => {
    // It goes on until the probe has had time to learn.
    let stacks: string[] = [];
    for (let turns = 10; turns < 1000 && !stacks.some((stack) => whole.test(stack)); turns *= 4)
      stacks = Object.keys(stacksOf(["count", "leaf", ...live(context, "c", way, `${turns}`, "slowly")]));
    const [full, ...cut] = stacks.sort((a, b) => b.length - a.length);
    expect(full).toMatch(whole);
    for (const stack of cut) expect(`${full!.slice(0, stack.lastIndexOf(" "))} [truncated]`).toBe(stack);
  });

  test("a library that is loaded where another was has its own names", (context) => {
    const words = live(context, "reload");
    const plugin = `asm(".text; .skip 600000"); volatile int sink; void NAME(void (*call)(void)) { volatile char pad[SIZE]; pad[0] = 0; call(); sink++; }`;
    // The calls return to the same address, far into the library, in frames of different sizes.
    shell(
      folder,
      `size=16; for name in one two; do size=$((size * 2)); echo '${plugin}' | gcc -O2 -shared -fPIC -DSIZE=$size -DNAME=$name -o $name.so -xc -; done`,
    );
    const expected = { [`leaf one main ${START}`]: 1200, [`leaf two main ${START}`]: 1200 };
    expect(stacksOf(["trace", "leaf", ...words])).toEqual(expected);
    expect(stacksOf(["count", "leaf", ...words])).toEqual(expected);
  });

  test("a stack that is too deep, or runs into code without call-frame information, says so", (context) => {
    expect(stacksOf(["count", "leaf", ...live(context, "c", "deep", "3", "slowly")])).toEqual({
      [`leaf:10 ${"deep:18 ".repeat(511)}[truncated]`]: 3,
    });
    expect(Object.keys(stacksOf(["count", "leaf", ...live(context, "musl", "signal", "1")]))).toEqual([
      expect.stringMatching(/^leaf:10 handler:14 (undefined|__restore_rt) .*(\[truncated\]|main:31 .*)$/),
    ]);
  });

  test.for([
    [
      "cc",
      "leaf",
      /^shop::leaf:5 shop::Cart::price:8\* .*operator\(\):9\* std::for_each<.*\* shop::Cart::each:9 main:12 .* _start$/,
    ],
    ["rs", "leaf", /^stacks::shop::leaf:3 stacks::shop::price:5\* stacks::shop::each<u8>:7 stacks::main:9 .* _start$/],
    [
      "go",
      "main.leaf",
      /^main.leaf:6 main.price:8\* main.\(\*Cart\).each:11 main.main:13 runtime.main runtime.goexit$/,
    ],
  ] as const)("frames are named as their language does: %s", ([program, probe, expected], context) => {
    const words = live(context, program).with(1, program === "go" ? "auto" : engine);
    // Go takes the kernel engine.
    if (program === "go") needs(context, "root");
    expect(Object.keys(stacksOf(["trace", probe, ...words]))).toEqual([expect.stringMatching(expected)]);
  });
});

test("a stack in the loader ends at its entry point", (context) => {
  needs(context, "root", "deb:libc6-dbg");
  expect(Object.keys(stacksOf(["count", "--engine", "kernel", "-x", LOADER, "dl_main", "--", "true"]))).toEqual([
    expect.stringMatching(/^dl_main .*_dl_start _start$/),
  ]);
});

test("in python3.11, every stack of a function with inlined copies starts with it and reaches _start", (context) => {
  needs(context, "deb:python3.11-dbg");
  const stacks = Object.keys(stacksOf(["count", "PyObject_Repr", "--", "/usr/bin/python3.11", "-c", "repr([1])"]));
  expect(stacks.filter((stack) => stack.startsWith("PyObject_Repr* "))).not.toEqual([]);
  expect(stacks.filter((stack) => !/^PyObject_Repr\*? .* Py_BytesMain .* _start$/.test(stack))).toEqual([]);
});
