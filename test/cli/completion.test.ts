import fs from "node:fs";
import path from "node:path";
import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { splitLine } from "../../src/cli/completion/line.ts";
import { has, needs } from "../support/needs.ts";
import { run, SONDE, scratch, shell } from "../support/run.ts";

const PROGRAM = `
struct Order { int quantity; const char *customer; };
namespace shop { __attribute__((noipa)) int checkout(Order *order, int discount) { return order->quantity - discount; } }
int main() { Order order{1, "a"}; return shop::checkout(&order, 1); }`;

let folder: string;
beforeAll(() => {
  folder = scratch({ "my prog.cc": PROGRAM });
  fs.writeFileSync(path.join(folder, "sonde"), `#!/bin/sh\nexec "${process.execPath}" "${SONDE}" "$@"\n`, {
    mode: 0o755,
  });
  if (has("g++")) shell(folder, "g++ -O2 -g 'my prog.cc' -o shop");
});

/** What is typed, with a tab at the cursor, and the words that the line then has. */
const LINES: readonly (readonly [string, string])[] = [
  ["lat\t", "latency"],
  ["export --to parq\t", "export|--to|parquet"],
  ["count --max-h\t", "count|--max-hits"],
  ["trace -x my\t", "trace|-x|my prog.cc"],
  ["trace -x ./shop shop::che\t", "trace|-x|./shop|shop::checkout"],
  ["trace -x ./shop 'shop::checkout order->cu\t", "trace|-x|./shop|shop::checkout order->customer"],
  ["count shop::checkout --by dis\t -- ./shop", "count|shop::checkout|--by|discount|--|./shop"],
];

const SHELLS = {
  bash: { start: "bash --norc -i", setUp: "" },
  zsh: { start: "zsh -f -i", setUp: "autoload compinit; compinit -u -D;" },
};

test.for(["bash", "zsh"] as const)(
  "%s completes commands, options, files, functions and variables",
  (name, context) => {
    needs(context, "g++", "script", name);
    const [left, start] = ["\x02", "\x01"];
    const keys = LINES.map(([line]) => {
      const [before, after = ""] = line.split("\t");
      return `sonde ${before}${after}${left.repeat(after.length)}\t${start}note \r`;
    });
    const setUp = `${SHELLS[name].setUp} PATH=$PWD:$PATH; eval "$(sonde completion ${name})"; note() { shift; (IFS='|'; echo "$*") >> ${name}.txt; }`;
    fs.writeFileSync(path.join(folder, "keys"), `${setUp}\r${keys.join("")}exit\r`);
    // Without a raw terminal from the start, the line discipline would act on what is typed ahead.
    const typing = `(until [ -e ready ]; do sleep 0.05; done; rm ready; cat keys) | script -qc 'stty -icanon -echo; touch ready; ${SHELLS[name].start}' /dev/null`;
    const { stdout } = run(folder, ["bash", "-c", typing], {
      TERM: "xterm",
      SHELL: "/bin/sh",
      HISTFILE: "/dev/null",
      EDITOR: "emacs",
      VISUAL: "emacs",
    });
    expect(
      fs
        .readFileSync(path.join(folder, `${name}.txt`), "utf8")
        .trim()
        .split("\n"),
      stdout,
    ).toEqual(LINES.map(([, words]) => words));
  },
);

test("splits any unfinished line, and undoes a shell's quoting", () => {
  const quoted = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`;
  const text = fc.string({ unit: fc.constantFrom(..."ab '\"\\$>\n") });
  const property = fc.property(fc.array(text), text, text, (words, last, rest) => {
    expect(splitLine(`sonde ${[...words, last].map(quoted).join(" ").slice(0, -1)}`, "'")).toEqual({
      before: words,
      word: last,
      after: [],
    });
    expect(splitLine(last, rest).word.length).toBeLessThanOrEqual(last.length);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
