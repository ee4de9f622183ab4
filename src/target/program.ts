/** Finds the file that a COMMAND names, and the program that runs when that is a script. */
import fs from "node:fs";
import path from "node:path";
import type { Binary } from "../binary/binary.ts";
import { CommandError } from "../model/errors.ts";
import { statFile } from "./files.ts";

/** What execvp searches when PATH is not set. */
const DEFAULT_PATH = "/bin:/usr/bin";
/** The kernel's limits: the bytes of a `#!` line, and how many scripts may name one another. */
const LINE_LIMIT = 256;
const SCRIPT_LIMIT = 5;

const STARTS_PROGRAM = /^(f?exec[lv]|posix_spawn|system$|popen$|syscall$|dlopen$)/;
const GO_STARTERS = ["syscall.forkExec", "syscall.Exec"];

function isExecutable(file: string): boolean {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return statFile(file) !== undefined;
  } catch {
    return false;
  }
}

/** As a shell would. A name with a slash comes back as it is. */
export function findProgram(name: string): string {
  const folders = (process.env.PATH ?? DEFAULT_PATH).split(":");
  const files = name.includes("/") ? [name] : folders.map((folder) => `${folder || "."}/${name}`);
  const found = files.find(isExecutable);
  if (found) return found;
  const refused = files.find(statFile);
  if (refused) throw new CommandError(126, `${refused} is not executable`, `chmod +x ${refused}`);
  if (name.includes("/") && fs.existsSync(name)) throw new CommandError(126, `${name} is not a program`);
  if (name.includes("/")) throw new CommandError(127, `${name}: no such file`);
  throw new CommandError(
    127,
    `${name}: command not found`,
    statFile(name) && `To run the file in this folder, write ./${name}.`,
  );
}

function firstBytes(file: string): string | undefined {
  let descriptor: number | undefined;
  try {
    descriptor = fs.openSync(file, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
    const bytes = Buffer.alloc(LINE_LIMIT);
    return bytes.toString("utf8", 0, fs.readSync(descriptor, bytes));
  } catch {
    return undefined;
  } finally {
    if (descriptor !== undefined) fs.closeSync(descriptor);
  }
}

/** The program in `env [OPTION]... [NAME=VALUE]... PROGRAM`. */
function programOfEnv(words: readonly string[]): string | undefined {
  const takesValue = (word: string | undefined): boolean => /^(-[uC]|--unset|--chdir)$/.test(word ?? "");
  return words
    .map((word) => word.replace(/^-S/, ""))
    .find((word, index) => /^[^-=][^=]*$/.test(word) && !takesValue(words[index - 1]));
}

/** The ELF file that ends up running: the file itself, or the interpreter that its `#!` line names, also through `env`. */
export function executableOf(given: string): string {
  let file = given;
  for (let depth = 0; depth <= SCRIPT_LIMIT; depth++) {
    const start = firstBytes(file);
    if (start === undefined || start.startsWith("\x7fELF")) return file;
    // A shell runs text without a `#!` line itself.
    if (!start.startsWith("#!")) return start.includes("\0") ? file : "/bin/sh";
    const [interpreter = "", ...words] = start
      .slice(2)
      .split("\n", 1)[0]!
      .split(/[ \t]+/)
      .filter(Boolean);
    if (!statFile(interpreter)) {
      const next = interpreter.endsWith("\r") ? "Convert its line endings from CRLF to LF." : undefined;
      throw new CommandError(127, `${file}: its interpreter ${JSON.stringify(interpreter)} is not there`, next);
    }
    const viaEnv = path.basename(interpreter) === "env" ? programOfEnv(words) : undefined;
    file = viaEnv ? findProgram(viaEnv) : interpreter;
  }
  throw new CommandError(126, `${given}: too many levels of interpreters`);
}

/** False only where the file shows that it cannot. */
export function mayStartPrograms({ go, symbols, dynamic, elf }: Binary): boolean {
  const has = (name: string): boolean => symbols.named(name).length > 0;
  if (go && (!has("runtime.main") || GO_STARTERS.some(has))) return true;
  if (!elf.interpreter) return !go;
  return (
    dynamic.needed.some((name) => !name.startsWith("libc.")) ||
    [...dynamic.imports()].some((name) => STARTS_PROGRAM.test(name))
  );
}
