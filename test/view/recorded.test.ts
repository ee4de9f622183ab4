import { beforeAll, expect, test } from "vitest";
import { has, needs } from "../support/needs.ts";
import { jsonLines, scratch, shell, sonde } from "../support/run.ts";

const PROGRAM = `
#define KEEP extern "C" __attribute__((noipa))
KEEP int leaf(int n) { if (n == 4) throw n; return n % 2; }
KEEP int middle(int n) { return leaf(n) + 10; }
KEEP int jumper(int n) { return middle(n); }
KEEP void tidy(int n) {}
int main() { for (int n = 0; n < 6; n++) try { jumper(n); } catch (int) { tidy(n); } }`;
const FUNCTIONS = ["leaf", "middle", "jumper", "tidy"];

let folder: string;
beforeAll(() => {
  folder = scratch({ "prog.cc": PROGRAM });
  if (!has("g++")) return;
  shell(folder, "g++ -O2 -g prog.cc -o prog");
  sonde(folder, ["record", "--calls", ...FUNCTIONS.map((name) => `${name} n`), "--", "./prog"]);
});

/** What a view says but for times, which must be the same live and from the recording. */
function shown(...args: string[]): string[] {
  const [live, recorded] = [
    [...FUNCTIONS, "--", "./prog"],
    ["-i", "sonde.data"],
  ].map((source) =>
    jsonLines(sonde(folder, [...args, "--json", ...source]).stdout)
      .map(({ event, path, key = [], count, unfinished, hits }) =>
        hits === undefined ? `${event ?? path.join(">")}(${key}) ${count}, ${unfinished} unfinished` : `${hits} hits`,
      )
      .sort(),
  );
  expect(recorded).toEqual(live);
  return live!;
}

test("the tree has tail calls and throws", (context) => {
  needs(context, "g++");
  expect(shown("graph")).toEqual([
    "35 hits",
    "jumper() 6, 1 unfinished",
    "jumper>middle() 6, 1 unfinished",
    "jumper>middle>leaf() 6, 1 unfinished",
    "tidy() 1, 0 unfinished",
  ]);
});

test("latency takes its key from the entry and its condition from the return", (context) => {
  needs(context, "g++");
  const rows = shown("latency", "--by", "n", "--if", "$duration >= 0 && n > 4");
  expect(rows.filter((row) => !/^(jumper|middle)/.test(row))).toEqual([
    "3 hits",
    "leaf() 0, 1 unfinished",
    "leaf(5) 1, 0 unfinished",
  ]);
});

test("a condition on the duration keeps the shape of the tree", (context) => {
  needs(context, "g++");
  expect(shown("graph", "--if", "$duration >= 0")).toContain("jumper>middle>leaf() 5, 0 unfinished");
});
