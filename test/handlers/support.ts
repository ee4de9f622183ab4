/** Runs scripts against a small C program. */
import fs from "node:fs";
import path from "node:path";
import type { TestContext } from "vitest";
import { needs } from "../support/needs.ts";
import { jsonLines, scratch, shell, sonde } from "../support/run.ts";

export const ENGINES = ["jump", "kernel"];

export function needsEngine(context: TestContext, engine: string) {
  needs(context, "gcc", ...(engine === "kernel" ? ["root"] : []));
}

export const HEAD = `import { counts, emit, every, histogram, maxima, minima, onEnd, probe, stop, sums, table } from "sonde";\n`;

let folder: string | undefined;

export function built() {
  if (!folder) {
    folder = scratch({ "subject.c": fs.readFileSync(path.join(import.meta.dirname, "subject.c")) });
    shell(folder, "gcc -O2 -g -pthread subject.c -o subject");
  }
  return folder;
}

export function runScript(body: string, options: string[] = [], args: string[] = []) {
  fs.writeFileSync(path.join(built(), "script.ts"), HEAD + body);
  const result = sonde(built(), ["run", "script.ts", "--json", "-o", "out", ...options, "--", "./subject", ...args]);
  const records = result.status === 0 ? jsonLines(fs.readFileSync(path.join(built(), "out"), "utf8")) : [];
  const of = (type: string) => records.filter((record) => record.type === type);
  return {
    ...result,
    hits: of("hit"),
    values: of("hit").map((hit) => hit.values),
    counts: of("count"),
    summary: records.at(-1),
  };
}
