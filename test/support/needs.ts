/** What a test needs of the machine. Without it the test skips and says so; under `.ci/run` it fails. */
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import type { TestContext } from "vitest";

/** `root`, the absolute path of a file, `deb:PACKAGE`, or the name of a program. */
export type Need = string;

const known = new Map<Need, boolean>();

function look(need: Need): boolean {
  if (need === "root") return process.getuid?.() === 0;
  if (need.startsWith("/")) return fs.existsSync(need);
  if (need.startsWith("deb:")) {
    const query = spawnSync("dpkg-query", ["-Wf", "$".concat("{db:Status-Status}"), need.slice(4)]);
    return `${query.stdout}`.startsWith("installed");
  }
  return spawnSync("sh", ["-c", 'command -v "$0"', need]).status === 0;
}

export function has(need: Need): boolean {
  if (!known.has(need)) known.set(need, look(need));
  return known.get(need) === true;
}

export function lacking(context: Pick<TestContext, "skip">, what: string): never {
  if (process.env.SONDE_TEST_STRICT) throw new Error(`this machine lacks ${what}`);
  return context.skip(`this machine lacks ${what}`);
}

export function needs(context: Pick<TestContext, "skip">, ...wanted: Need[]): void {
  const missing = wanted.filter((need) => !has(need));
  if (missing.length > 0) lacking(context, missing.join(", "));
}
