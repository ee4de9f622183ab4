/** Builds the traced programs. They are private files, so a probe on one touches no other process. */
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { best, inFolder, once, ROOT, type Run, run } from "./measure.ts";

export const KEYS = 16;
export const MANY = 10_000;

function compile(name: string, source: string, ...flags: string[]): string {
  run("gcc", "-g", "-pthread", "-fcf-protection=none", ...flags, source, "-o", name);
  return inFolder(name);
}

const SOURCE = path.join(ROOT, "bench/work.c");
export const program = once(() => compile("work", SOURCE, "-O2"));
/** It cannot start a thread, which lets the jump engine follow pointers more cheaply. */
export const threadless = once(() => compile("work-threadless", SOURCE, "-O2", "-DTHREADLESS"));
/** uftrace is at its best on a program that was built for it. */
export const instrumented = once(() => compile("work-pg", SOURCE, "-O2", "-pg"));

/** Calls each of f0000 to f9999 once. */
export const wide = once(() => {
  const names = Array.from({ length: MANY }, (_, index) => `f${String(index).padStart(4, "0")}`);
  const functions = names.map((name) => `int ${name}(int a) { return a + 1; }\n`).join("");
  const main = `int main(void) {\n${names.map((name) => `${name}(1);\n`).join("")}}\n`;
  fs.writeFileSync(inFolder("wide.c"), functions + main);
  return compile("wide", "wide.c", "-O0");
});

export type Kind = "flat" | "nested" | "named" | "churn" | "deep";

export function work(kind: Kind, calls: number, threads = 1, file = program()): string[] {
  return [file, kind, String(calls), String(threads)];
}

function perCall({ stderr }: Run): number {
  const found = /ns per call: ([\d.]+)/.exec(stderr);
  assert(found, `the program did not finish: ${stderr}`);
  return Number(found[1]);
}

const untraced = once(() => best(() => perCall(run(...work("flat", 50_000_000))))[0]);

/** What tracing added to each call, by the program's own clock: starting and stopping are not in it. */
export function cost(traced: Run): number {
  return perCall(traced) - untraced();
}
