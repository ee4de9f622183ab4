/** Runs programs in a scratch folder, and measures them. */
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

export const ROOT = process.cwd();
export const FOLDER = fs.mkdtempSync(path.join(os.tmpdir(), "sonde-bench-"));
process.on("exit", () => fs.rmSync(FOLDER, { recursive: true, force: true }));

export const inFolder = (name: string): string => path.join(FOLDER, name);
export const CACHE = inFolder("cache");

const ROUNDS = Number(process.env.ROUNDS ?? 3);
/** Work that takes longer than this is not repeated: noise is small beside it. */
const LONG_MILLISECONDS = 8000;
const TIMEOUT_MILLISECONDS = 600_000;

/** The machine lacks something that a row needs. */
export class Lacking extends Error {}

export interface Run {
  readonly ms: number;
  /** Peak resident memory, in millions of bytes. */
  readonly mb: number;
  readonly stderr: string;
  /** Reads the standard output, which only lasts until the next run. */
  readonly stdout: () => Buffer;
}

export function run(...argv: string[]): Run {
  const [output, usage] = [inFolder("stdout"), inFolder("usage")];
  const fd = fs.openSync(output, "w");
  // NODE_EXTRA_CA_CERTS slows every start of Node. The tools' caches and settings stay in the folder.
  const env = { PATH: process.env.PATH, HOME: FOLDER, XDG_CACHE_HOME: CACHE, LC_ALL: "C" };
  const start = performance.now();
  const { status, stderr, error } = spawnSync("/usr/bin/time", ["-f", "%M", "-o", usage, ...argv], {
    cwd: FOLDER,
    env,
    stdio: ["ignore", fd, "pipe"],
    encoding: "utf8",
    timeout: TIMEOUT_MILLISECONDS,
  });
  const ms = performance.now() - start;
  fs.closeSync(fd);
  if (error && "code" in error && error.code === "ENOENT") throw new Lacking("GNU time");
  if (status === 127) throw new Lacking(argv[0]);
  if (status !== 0) throw new Error(`${argv.join(" ").slice(0, 200)} ended with ${status}: ${stderr}`);
  const mb = (Number(fs.readFileSync(usage, "utf8")) * 1024) / 1e6;
  return { ms, mb, stderr, stdout: () => fs.readFileSync(output) };
}

/** Takes turns among the measurements, and gives the least of each, since interference only ever adds. */
export function best<const Works extends readonly (() => number)[]>(...works: Works): { [Key in keyof Works]: number } {
  const least = works.map(() => Infinity);
  const long = new Set<number>();
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, work] of works.entries()) {
      if (long.has(index)) continue;
      const start = performance.now();
      least[index] = Math.min(least[index]!, work());
      if (performance.now() - start > LONG_MILLISECONDS) long.add(index);
    }
  }
  return least as { [Key in keyof Works]: number };
}

export function once<Value>(make: () => Value): () => Value {
  let made: [Value] | undefined;
  return () => {
    made ??= [make()];
    return made[0];
  };
}

export function countLines({ stdout }: Run): number {
  const bytes = stdout();
  let lines = 0;
  for (let at = bytes.indexOf(10); at >= 0; at = bytes.indexOf(10, at + 1)) lines++;
  return lines;
}

export function jsonLines<Record>({ stdout }: Run): Record[] {
  const lines = stdout().toString().split("\n");
  return lines.filter((line) => line.startsWith("{")).map((line) => JSON.parse(line));
}
