import { beforeAll, expect, test } from "vitest";
import { jsonLines, run, SONDE, scratch, shell, sonde } from "../support/run.ts";

const folder = scratch({
  "prog.c": `#include <stdio.h>
    #include <string.h>
    __attribute__((noipa)) int take(int n, const char *text) { return n + *text; }
    int main(void) {
      static char text[20000];
      take(1, "short"), take(2, memset(text, 'z', sizeof text - 1)), take(3, text);
      puts("printed");
    }`,
  "script.ts": 'import { emit, probe } from "sonde"; probe("take n", () => emit());',
});
const PROGRAM = ["--", "./prog"];
const inShell = (line: string) =>
  run(folder, ["sh", "-c", `sonde() { "$0" '${SONDE}' "$@"; }; ${line}`, process.execPath]);
const results = (view: string, ...words: string[]) =>
  jsonLines(sonde(folder, [view, "--json", ...words]).stdout.replace("printed\n", ""));

beforeAll(() => {
  shell(folder, "gcc -O2 -g -o prog prog.c");
  sonde(folder, ["record", "--calls", "take", ...PROGRAM]);
});

test.for([
  [["count", "take", "-p", "1", "--pid=2", "--dry-run"], /--pid is given twice/],
  [["list", "-p", "1", "-p", "2"], /--pid is given twice/],
  [["trace", "-i", "a", "-i", "sonde.data"], /--input is given twice/],
  [["export", "--to", "folded", "-i", "a", "-i", "sonde.data"], /--input is given twice/],
  [["count", "-i", "sonde.data", "--dry-run"], /--dry-run has no sites/],
] as const)("an option that would have no effect is refused: %j", ([words, message]) => {
  expect(sonde(folder, [...words])).toMatchObject({ status: 1, stdout: "", stderr: expect.stringMatching(message) });
});

test.for(["list", "count"])("%s refuses both a process and a COMMAND", (view) => {
  const stderr = expect.stringMatching(/more than one thing to trace/);
  expect(sonde(folder, [view, "take", "-p", `${process.pid}`, ...PROGRAM])).toMatchObject({ status: 125, stderr });
});

test("run --dry-run shows the sites and values of a script, and starts nothing", () => {
  for (const source of [PROGRAM, ["-x", "prog"]]) {
    const { status, stdout } = sonde(folder, ["run", "--dry-run", "--json", "script.ts", ...source]);
    expect(status).toBe(0);
    expect(jsonLines(stdout)).toMatchObject([
      { type: "site", function: "take", values: ["n"] },
      { type: "summary", sites: 1, hits: 0 },
    ]);
  }
});

test("every --if must hold", () => {
  const found = results("count", "take", "--by", "n", "--if", "n == 1 || n == 2", "--if", "n > 1", ...PROGRAM);
  expect(found).toMatchObject([{ key: [2] }, { hits: 1 }]);
});

test("a --debug-dir that does not exist is pointed out", () => {
  expect(sonde(folder, ["list", "-x", "prog", "--debug-dir", "nowhere"]).stderr).toMatch(/nowhere does not exist/);
});

test.for([
  ["count", ["take", ...PROGRAM]],
  ["count", ["take", "-i", "sonde.data"]],
  ["latency", ["take", ...PROGRAM]],
  ["latency", ["-i", "sonde.data"]],
] as const)("a key that was cut says so: %s %j", ([view, source]) => {
  const words = ["--by", "$comm,text", ...source];
  const rows = results(view, ...words).filter(({ type }) => type === view);
  expect(rows.map(({ count, truncated }) => [count, truncated]).sort()).toEqual([
    [1, undefined],
    [2, [1]],
  ]);
  expect(sonde(folder, [view, ...words]).stdout).toMatch(/zzz"…/);
});

test("what COMMAND prints stays out of a recording on the standard output", () => {
  const { stdout, stderr } = inShell("sonde record take -o - -- ./prog | sonde count --json -i -");
  expect(jsonLines(stdout)).toMatchObject([{ event: "take", count: 3 }, { lost: 0 }]);
  expect(stderr).toMatch(/^printed$/m);
});

test("help that cannot be written is a plain error", () => {
  const stderr = expect.stringMatching(/^sonde: cannot write the standard output: no space/);
  expect(inShell("sonde count --help >/dev/full")).toMatchObject({ status: 1, stderr });
});

test("a limit on the size of files that the jump engine cannot live with is explained", () => {
  const stderr = expect.stringMatching(/limit on the size of files\n.*ulimit -f/);
  expect(inShell("ulimit -f 4; sonde count --engine jump take -- ./prog")).toMatchObject({ status: 125, stderr });
});

test.for(["export -o report.html", "run --dry-run script.ts -- ./prog"])(
  "with too few descriptors, %s says so",
  (words) => {
    const under = (limit: number, line: string) => inShell(`ulimit -c 0; ulimit -n ${limit}; sonde ${line}`);
    // Below some limit, Node fails before it has read sonde.
    let limit = 17;
    while (under(limit, "--version").status !== 0 && limit < 64) limit++;
    for (let result = under(limit, words); result.status !== 0; result = under(++limit, words))
      expect(result.stderr).toMatch(/^sonde: (?!internal).*too many (files are open|open files)\n(.*\n)?$/);
  },
);
