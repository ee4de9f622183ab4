import fs from "node:fs";
import path from "node:path";
import xterm from "@xterm/headless";
import { beforeAll, expect, test } from "vitest";
import { has, needs } from "../support/needs.ts";
import { jsonLines, run, SONDE, scratch, shell, sonde } from "../support/run.ts";

const PROGRAM = `
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
__attribute__((noipa)) int tick(int n) { return n; }
int main(int argc, char **argv) {
  int flags = fcntl(1, F_GETFL);
  if (argc == 2) for (int n = atoi(argv[1]); n > 0; n--) tick(n);
  // Runs until a view has been drawn twice in the file that the output goes to.
  else for (int n = 0; n < 600 && (n < 8 || system(argv[1]) != 0); n++, usleep(100000)) {
    tick(n % 2);
    if (argv[2][0] == 'p') printf("line %d\\n", n);
  }
  return fcntl(1, F_GETFL) == flags ? 7 : 1;
}`;

let folder: string;
beforeAll(() => {
  folder = scratch({ "prog.c": PROGRAM });
  if (has("gcc")) shell(folder, "gcc -O2 -g prog.c -o prog");
});

const SONDE_WORDS = `"${process.execPath}" "${SONDE}"`;
const drawnTwice = (word: string) => `test $(grep -ac ${word} seen) -ge 2`;

async function screenAfter(output: string): Promise<string[]> {
  const terminal = new xterm.Terminal({ cols: 80, rows: 12, allowProposedApi: true });
  await new Promise<void>((resolve) => terminal.write(output, resolve));
  const { active } = terminal.buffer;
  return Array.from({ length: active.length }, (_, row) => active.getLine(row)!.translateToString(true)).filter(
    Boolean,
  );
}

test("a live count is redrawn on a terminal, keeps all that the program prints, and leaves one result", async (context) => {
  needs(context, "gcc", "script");
  const line = `stty rows 12 cols 80; ${SONDE_WORDS} count tick --by n -- ./prog '${drawnTwice("after")}' print`;
  const { stdout, status } = run(folder, ["script", "-qefc", line, "seen"], { TERM: "xterm", NO_COLOR: "" });
  expect(status).toBe(7);
  expect((await screenAfter(stdout.slice(0, stdout.lastIndexOf("\x1b[?7h")))).join("\n")).toMatch(
    /after .*\ncount .*\n.*█.* tick/,
  );
  expect(stdout).toContain("\x1b[1mtick");
  const screen = await screenAfter(stdout);
  const hits = Number(/(\d+) hits/.exec(screen.at(-1)!)![1]);
  expect(screen.slice(1, -4)).toEqual(Array.from({ length: hits }, (_, n) => `line ${n}`));
  expect(screen.at(-4)).toMatch(/^count +event +n$/);
});

test("--interval prints again and again when piped, and marks all but the result", (context) => {
  needs(context, "gcc");
  sonde(folder, [
    "latency",
    "tick",
    "--interval",
    "0.1",
    "--json",
    "-o",
    "seen",
    "--",
    "./prog",
    drawnTwice("elapsed"),
    "quiet",
  ]);
  const records = jsonLines(fs.readFileSync(path.join(folder, "seen"), "utf8"));
  expect(records.length).toBeGreaterThan(3);
  expect(records.filter((record) => !record.elapsed)).toMatchObject([
    { count: records.at(-1).hits },
    { type: "summary" },
  ]);
});

test("a closed pipe ends the view quietly, and the program runs to its end", (context) => {
  needs(context, "gcc");
  const { stdout, stderr, status } = run(folder, [
    "bash",
    "-o",
    "pipefail",
    "-c",
    `${SONDE_WORDS} trace 'tick n' -- ./prog 3000000 | head -1`,
  ]);
  expect([stdout, stderr, status]).toEqual([
    expect.stringMatching(/tick +n=3000000\n$/),
    expect.stringMatching(/^sonde: found.*\n$/),
    7,
  ]);
});

test("a slow reader of a non-blocking pipe gets every line", (context) => {
  needs(context, "gcc", "perl");
  const nonBlocking = `perl -MFcntl -e 'fcntl STDOUT, F_SETFL, O_NONBLOCK; exec @ARGV'`;
  expect(
    shell(folder, `${nonBlocking} ${SONDE_WORDS} trace 'tick n' -- ./prog 20000 | (read; sleep 0.2; wc -l)`).trim(),
  ).toBe("19999");
});

test("a full disk is an error", (context) => {
  needs(context, "gcc");
  const { stderr, status } = sonde(folder, ["count", "tick", "-o", "/dev/full", "--", "./prog", "1"]);
  expect([stderr, status]).toEqual([expect.stringContaining("cannot write /dev/full: no space left"), 125]);
});
