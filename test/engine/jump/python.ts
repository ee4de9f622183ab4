/** Runs some of Python's own tests in a private copy of the interpreter that has every function probed. */
import { expect, type TestContext } from "vitest";
import { needs } from "../../support/needs.ts";
import { jsonLines, scratch, shell, sonde } from "../../support/run.ts";

export function passesWhileProbed(context: TestContext, tests: readonly string[]): void {
  needs(context, "deb:python3.11-dbg", "deb:libpython3.11-testsuite");
  const folder = scratch();
  shell(folder, "cp /usr/bin/python3.11 .");
  const command = ["./python3.11", "-m", "test", ...tests];
  const { status, stdout, stderr } = sonde(folder, [
    "latency",
    "--engine",
    "jump",
    "--json",
    "-o",
    "out",
    "-x",
    "./python3.11",
    "all=*",
    "--",
    ...command,
  ]);
  expect(status, stdout + stderr).toBe(0);
  expect(stdout).toContain("SUCCESS");
  const summary = jsonLines(shell(folder, "tail -n 1 out"))[0];
  expect(summary.sites).toBeGreaterThan(6000);
  expect(summary.hits).toBeGreaterThan(1e6);
  expect(summary.lost).toBe(0);
}
