/** Runs a view of sonde on a program, on one engine. */
import fs from "node:fs";
import path from "node:path";
import type { TestContext } from "vitest";
import { needs } from "../../support/needs.ts";
import { jsonLines, sonde } from "../../support/run.ts";

export const ENGINES = ["jump", "kernel"] as const;

export function needsEngine(context: Pick<TestContext, "skip">, engine: string): void {
  if (engine === "kernel") needs(context, "root");
}

/** The records before the summary. */
export function viewed(folder: string, [view = "", ...args]: string[]) {
  const { status, stderr } = sonde(folder, [view, "--json", "-o", "out.json", ...args]);
  if (status !== 0) throw new Error(`sonde ${view} ${args.join(" ")} ended with ${status}:\n${stderr}`);
  const records = jsonLines(fs.readFileSync(path.join(folder, "out.json"), "utf8"));
  if (records.pop().lost > 0) throw new Error("hits were lost");
  return records;
}
