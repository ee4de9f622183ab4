/** Turns cases into tests: each builds a case, traces it and compares with its header and with an untraced run. */
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { describe, expect, test } from "vitest";
import { type Need, needs } from "../support/needs.ts";
import { jsonLines, run as runIn, SONDE, scratch, shell } from "../support/run.ts";
import { allCases, buildWith, type Case, COMPILERS, type Compiler, type Engine, type Run } from "./case.ts";

const LIMIT_SECONDS = 90;
const TOOLS = /(?<![\w./-])(?:gcc|g\+\+|clang\+\+|clang|musl-gcc|rustc|go|dwz|llvm-dwp|objcopy|xz)(?= )/g;

/** What a case needs that is no command of its build, by the text that shows it. */
const HIDDEN_NEEDS: Readonly<Record<string, Need>> = {
  "-fuse-ld=lld": "ld.lld",
  "<sys/sdt.h>": "deb:systemtap-sdt-dev",
  "=libc.so.6": "deb:libc6-dbg",
};

export interface Cell {
  readonly compiler: Compiler;
  readonly engine: Engine;
  readonly run: Run;
  /** The case's place among all. */
  readonly index: number;
}

/** Defines a test for each cell of the matrix that is wanted. */
export function testCases(wanted: (cell: Cell) => boolean): void {
  for (const [index, one] of allCases().entries()) {
    for (const compiler of COMPILERS) {
      const cells = one.runs
        .filter((run) => run.compilers.includes(compiler))
        .flatMap((run) => run.engines.map((engine) => ({ compiler, engine, run, index })))
        .filter(wanted);
      if (cells.length === 0) continue;
      describe(compiler === COMPILERS[0] ? one.name : `${one.name} by ${compiler}`, () => testBuild(one, cells));
    }
  }
}

/** What building and tracing a case takes. */
export function needsOf({ file }: Case, build: string): Need[] {
  const source = fs.readFileSync(file, "utf8");
  const hidden = Object.entries(HIDDEN_NEEDS).flatMap(([text, need]) => (source.includes(text) ? [need] : []));
  return [...(build.match(TOOLS) ?? []), ...hidden];
}

function testBuild(one: Case, cells: readonly Cell[]): void {
  const build = buildWith(one, cells[0]!.compiler);
  const [name, source] = [path.basename(one.file), fs.readFileSync(one.file, "utf8")];
  let folder: string | undefined;
  for (const { engine, run } of cells) {
    test(`${engine}: ${run.args}`, async (context) => {
      needs(context, ...needsOf(one, build), ...(engine === "kernel" ? ["root"] : []));
      if (!folder) {
        const fresh = scratch({ [name]: source });
        shell(fresh, build, { SRC: name });
        folder = fresh;
      }
      const home = folder;
      await check(home, run, engine, { sonde: '"$CASE_NODE" "$CASE_SONDE"', execute: (line) => execute(home, line) });
    });
  }
}

/** timeout(1) ends the whole process group, so a run that hangs leaves no traced program behind. */
function execute(folder: string, line: string) {
  const argv = ["timeout", "-s", "KILL", `${LIMIT_SECONDS}`, "bash", "-ec", `exec ${line}`];
  const { status, signal, stdout, stderr } = runIn(folder, argv, { CASE_NODE: process.execPath, CASE_SONDE: SONDE });
  return { status: status ?? 128 + os.constants.signals[signal!], stdout, stderr };
}

type Outcome = ReturnType<typeof execute>;

/** Where commands run, in the case's folder, and what sonde is called there. */
interface Place {
  readonly sonde: string;
  execute(line: string): Outcome | Promise<Outcome>;
}

export async function check(folder: string, run: Run, engine: Engine, place: Place): Promise<void> {
  const output = path.join(folder, "out.jsonl");
  fs.rmSync(output, { force: true });
  const args = run.args.replace(" ", ` --json -o out.jsonl --engine ${engine} `);
  const { stderr, ...traced } = await place.execute(`${place.sonde} ${args}`);
  if (run.error) {
    expect(traced, stderr).toEqual({ status: 125, stdout: "" });
    expect(stderr).toMatch(new RegExp(run.error, "is"));
    return;
  }
  const { status, stdout } = await place.execute(run.args.slice(run.args.indexOf(" -- ") + 4));
  expect(traced, stderr).toEqual({ status, stdout });

  const records = jsonLines(fs.readFileSync(output, "utf8"));
  const hits = records.filter(({ type }) => type === "hit");
  expect(records.at(-1), stderr).toMatchObject({ type: "summary", lost: 0, engine });
  if (run.hits) {
    const counted = records.filter(({ type }) => ["hit", "count", "latency"].includes(type));
    const total = (name: string) =>
      counted.reduce((sum, { event, count = 1 }) => sum + (event === name ? count : 0), 0);
    expect(Object.fromEntries(Object.keys(run.hits).map((name) => [name, total(name)]))).toEqual(run.hits);
  }
  if (run.inexact) {
    const doubted: { event: string; reason: string }[] = records.at(-1).inexact ?? [];
    const wanted = Object.entries(run.inexact).map(([event, part]) => [event, expect.stringContaining(part)]);
    expect(Object.fromEntries(doubted.map(({ event, reason }) => [event, reason]))).toEqual(Object.fromEntries(wanted));
  }
  if (run.values) expect(hits.map(({ values }) => values)).toMatchObject(run.values);
  for (const record of run.records ?? []) expect(records).toContainEqual(containing(record));
  if (run.stack) {
    const names = hits[0]?.stack?.map((frame: { function?: string }) => frame.function);
    expect(names?.slice(0, run.stack.length)).toEqual(run.stack);
  }
}

/** Objects may have more keys than expected, at any depth. */
function containing(expected: unknown): unknown {
  if (expected === null || typeof expected !== "object") return expected;
  if (Array.isArray(expected)) return expected.map(containing);
  return expect.objectContaining(Object.fromEntries(Object.entries(expected).map(([k, v]) => [k, containing(v)])));
}
