/** Compares sonde's count of each function's calls with the hits of gdb's breakpoints. */
import fs from "node:fs";
import path from "node:path";
import fc from "fast-check";
import { jsonLines, run, sonde } from "../support/run.ts";

/** gdb takes too long over functions that are called more often. */
const MOST_CALLS = 150;
export const PYTHON = [
  "/usr/bin/python3.11",
  "-S",
  "-B",
  "-c",
  "print(sorted({str(n): n / 3 for n in range(9)}.items()))",
];
const ENVIRONMENT = { PYTHONHASHSEED: "0" };

export function countsOf(folder: string, args: string[], argv: string[], env = {}): Map<string, number> {
  const { status, stderr } = sonde(folder, ["count", "--json", "-o", "counts", ...args, "--", ...argv], env);
  if (status !== 0) throw new Error(stderr);
  const records = jsonLines(fs.readFileSync(path.join(folder, "counts"), "utf8"));
  return new Map(records.filter(({ type }) => type === "count").map(({ event, count }) => [event, count]));
}

function gdbCounts(folder: string, names: readonly string[], argv: string[]): number[] {
  const script = `set breakpoint pending on
    unset environment LINES
    unset environment COLUMNS
    ${names.map((name, index) => `break -qualified ${name}\nignore ${index + 1} 1000000`).join("\n")}
    run
    python print("hits", [one.hit_count for one in gdb.breakpoints()])`;
  fs.writeFileSync(path.join(folder, "script.gdb"), script);
  const { stdout, stderr } = run(folder, ["gdb", "-nx", "-batch", "-x", "script.gdb", "--args", ...argv], ENVIRONMENT);
  const hits = /^hits (.*)/m.exec(stdout)?.[1];
  if (!hits) throw new Error(stderr);
  return JSON.parse(hits);
}

/** For a seeded sample of the functions of a glob that are called and never inlined: sonde's count and gdb's. */
export function compareCounts(folder: string, file: string, glob: string, argv: string[], most: number) {
  // gdb misses inlined copies whose first instruction is the caller's, and stops in each piece of others.
  const listed = jsonLines(sonde(folder, ["list", "--json", "-x", file, glob]).stdout);
  const inlined = new Set(listed.filter((one) => one.inlined).map(({ name }) => name));
  const called = [...countsOf(folder, ["--engine", "jump", "-x", file, glob], argv, ENVIRONMENT)]
    .flatMap(([name, count]) => (count > 0 && count <= MOST_CALLS && /^[\w:]+$/.test(name) ? [name] : []))
    .filter((name) => !inlined.has(name))
    .sort();
  const size = Math.min(most, called.length);
  const [names = []] = fc.sample(fc.shuffledSubarray(called, { minLength: size, maxLength: size }), {
    seed: 3,
    numRuns: 1,
  });
  const ours = countsOf(folder, ["-x", file, ...names.map((name, index) => `e${index}=::${name}`)], argv, ENVIRONMENT);
  const theirs = gdbCounts(folder, names, argv);
  return names.map((name, index) => ({ name, ours: ours.get(`e${index}`), theirs: theirs[index] }));
}
