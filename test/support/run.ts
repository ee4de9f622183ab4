/** Builds fixtures in scratch folders and runs the built command on them. */
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { afterAll } from "vitest";

export const ROOT = path.resolve(import.meta.dirname, "../..");
export const SONDE = path.join(ROOT, "dist/sonde.cjs");

const folders: string[] = [];
afterAll(() => {
  for (const folder of folders.splice(0)) fs.rmSync(folder, { recursive: true, force: true });
});

/** A folder with these files, which any user can enter. It is removed when the test file ends. */
export function scratch(files: Record<string, string | Uint8Array> = {}): string {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "sonde-test-"));
  folders.push(folder);
  fs.chmodSync(folder, 0o777);
  for (const [name, content] of Object.entries(files)) fs.writeFileSync(path.join(folder, name), content);
  return folder;
}

export function run(folder: string, argv: string[], env: Record<string, string> = {}, timeout = 100_000) {
  const [program = "", ...rest] = argv;
  const options = { cwd: folder, env: { ...process.env, ...env }, maxBuffer: 1 << 30, timeout };
  return spawnSync(program, rest, { ...options, encoding: "utf8", killSignal: "SIGKILL" });
}

/** Runs shell text that must succeed, and gives its output. */
export function shell(folder: string, script: string, env: Record<string, string> = {}, timeout?: number): string {
  const { status, stdout, stderr } = run(folder, ["bash", "-ec", script], env, timeout);
  if (status !== 0) throw new Error(`${script}\nended with ${status}:\n${stderr}`);
  return stdout;
}

export function sonde(folder: string, args: string[], env: Record<string, string> = {}) {
  return run(folder, [process.execPath, SONDE, ...args], env);
}

export const AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];

/** The words that start a copy of sonde and Node which any user can reach, as the checkout may be in a private home. */
export function sondeForAnyone(): string[] {
  const folder = scratch();
  const packages = '"$ROOT"/node_modules/{koffi,@koromix,iced-x86}';
  const copy = `cp -r "$ROOT/dist" .; cp "$NODE" node; mkdir node_modules; cp -rL ${packages} node_modules`;
  shell(folder, `${copy}; chmod -R a+rX .`, { ROOT, NODE: process.execPath });
  return [path.join(folder, "node"), path.join(folder, "dist/sonde.cjs")];
}

/** Parses JSON Lines. An integer that a double cannot hold becomes the string "123n". */
export function jsonLines(text: string) {
  const token = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;
  const exact = (found: string) => (/^-?\d+$/.test(found) && !Number.isSafeInteger(+found) ? `"${found}n"` : found);
  return text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line.replace(token, exact)));
}
