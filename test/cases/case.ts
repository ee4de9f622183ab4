/** Reads an end-to-end case: a source file whose leading comments say how to build and trace it. See README.md. */
import fs from "node:fs";
import path from "node:path";
import { jsonLines } from "../support/run.ts";
import { RUSTC } from "../support/rustc.ts";

export const ENGINES = ["jump", "kernel"] as const;
export type Engine = (typeof ENGINES)[number];

/** The first is how a case is written. */
export const COMPILERS = ["gcc -O2", "clang -O2", "gcc -O0", "clang -O0"] as const;
export type Compiler = (typeof COMPILERS)[number];

export interface Run {
  args: string;
  engines: readonly Engine[];
  compilers: readonly Compiler[];
  error?: string;
  hits?: Record<string, number>;
  inexact?: Record<string, string>;
  values?: object[];
  records?: object[];
  stack?: string[];
}

export interface Case {
  readonly file: string;
  /** Its path from this folder. */
  readonly name: string;
  readonly build: string;
  readonly runs: readonly Run[];
}

const FOLDER = import.meta.dirname;
const AS_WRITTEN = /(?<![\w-])g(cc|\+\+)((?: -std=\S+)?) -O2\b/g;
/** clang has no `noipa`, but looks into no function that the loader may replace. */
const LIKE_GCC = "-w -Dnoipa=noinline,used -fPIC -fsemantic-interposition -fstandalone-debug";
const OTHER_BUILD = /clang|musl-gcc| -O[013s]\b/;

export function allCases(): Case[] {
  const names = fs.readdirSync(FOLDER, { recursive: true, encoding: "utf8" });
  return names
    .filter((name) => /\.(c|cc|rs|go)$/.test(name))
    .sort()
    .map(readCase);
}

/** The case's build with another compiler in the place of `gcc -O2`. */
export function buildWith({ build }: Case, compiler: Compiler): string {
  const [name, level] = compiler.split(" ");
  return build.replace(/\brustc(?= )/g, RUSTC).replace(AS_WRITTEN, (_, language: string, standard: string) => {
    const program = name === "gcc" ? `g${language}` : `${language === "cc" ? "clang" : "clang++"} ${LIKE_GCC}`;
    return `${program}${standard} ${level}`;
  });
}

function readCase(name: string): Case {
  const file = path.join(FOLDER, name);
  const builds: string[] = [];
  const runs: Run[] = [];
  for (const line of /^(?:\/\/.*\n)*/.exec(fs.readFileSync(file, "utf8"))![0].split("\n").slice(0, -1)) {
    const [, key = "", text = ""] = /^\/\/ (\w+): (.*)$/.exec(line) ?? [];
    const run = runs.at(-1);
    if (key === "about") continue;
    if (key === "build") builds.push(text);
    else if (key === "sonde") runs.push({ args: text, engines: ENGINES, compilers: compilersFor(builds.join("\n")) });
    else if (run && key === "error") run.error = text;
    else if (run && key === "engines") run.engines = choices(name, text, ENGINES);
    else if (run && key === "compilers") run.compilers = choices(name, text, COMPILERS);
    else if (run && /^(?:hits|inexact|values|records|stack)$/.test(key))
      Object.assign(run, { [key]: jsonLines(text)[0] });
    else throw new Error(`${name}: not a header line: ${line}`);
  }
  if (runs.length === 0) throw new Error(`${name}: no "sonde:" line`);
  return { file, name, build: builds.join("\n"), runs };
}

/** A case that chooses its own compilers is built only as it says. */
function compilersFor(build: string): readonly Compiler[] {
  return build.search(AS_WRITTEN) < 0 || OTHER_BUILD.test(build) ? COMPILERS.slice(0, 1) : COMPILERS;
}

function choices<T extends string>(name: string, text: string, known: readonly T[]): T[] {
  return text.split(/,\s*/).map((word) => {
    const found = known.find((one) => one === word);
    if (!found) throw new Error(`${name}: "${word}" is none of ${known.join(", ")}`);
    return found;
  });
}
