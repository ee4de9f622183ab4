/** The options that every view shares, and the request that they make. */
import fs from "node:fs";
import { type Command, InvalidArgumentError, Option } from "commander";
import type { EngineChoice } from "../api/engines.ts";
import { targetOf } from "../api/options.ts";
import type { RunRequest } from "../api/session.ts";
import type { Target } from "../model/request.ts";
import { LONGEST_SECONDS } from "../model/units.ts";
import { notify } from "./notices.ts";
import { operandsOf } from "./operands.ts";

export interface SourceOptions {
  readonly pid?: number;
  readonly all?: true;
  readonly input?: string;
  readonly vmlinux?: string;
  readonly debugDir?: string[];
  readonly if?: string;
  readonly stack?: true;
  readonly duration?: number;
  readonly maxHits?: number;
  readonly engine: EngineChoice;
  readonly dryRun?: true;
  readonly json?: true;
  readonly output?: string;
}

export function seconds(text: string): number {
  const value = Number(text.replace(/s$/, ""));
  if (value > 0 && value <= LONGEST_SECONDS) return value;
  throw new InvalidArgumentError(`Give a number of seconds above 0 and up to ${LONGEST_SECONDS}, such as 10 or 0.5.`);
}

export function positive(text: string): number {
  if (/^\d+$/.test(text) && Number(text) > 0 && Number.isSafeInteger(Number(text))) return Number(text);
  throw new InvalidArgumentError("Give a whole number above 0.");
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function both(condition: string, earlier?: string): string {
  return earlier === undefined ? condition : `(${earlier}) && (${condition})`;
}

/** A misspelt one would otherwise show only as names and values that are missing. */
export function debugFolders(folder: string, earlier?: string[]): string[] {
  if (!fs.existsSync(folder)) notify(`--debug-dir ${folder} does not exist`);
  return repeated(folder, earlier);
}

/** What to trace, and where its names are looked up. */
export function addTargetOptions(command: Command): Command {
  return command
    .optionsGroup("What to trace, unless it is a COMMAND after --:")
    .option("-p, --pid <PID>", "a running process and all its threads", positive)
    .option("-a, --all", "the whole machine")
    .optionsGroup("Where the probes are:")
    .option("-x, --exec <FILE>", "the probes that follow are in this program or library")
    .option("-m, --module <MODULE>", "the probes that follow are in this kernel module")
    .option("-K, --kernel", "the probes that follow are in the kernel")
    .option("-k, --vmlinux <FILE>", "the kernel's debug information")
    .option("--debug-dir <DIR>", "look here too for debug information", debugFolders);
}

export function addRunOptions(command: Command, output = "write here instead of to the standard output"): Command {
  return addTargetOptions(command)
    .optionsGroup("Options:")
    .option("--duration <SECONDS>", "stop after this long; the program runs on", seconds)
    .option("--max-hits <N>", "stop after this many hits; the program runs on", positive)
    .addOption(
      new Option("--engine <ENGINE>", "how probes are placed").choices(["auto", "kernel", "jump"]).default("auto"),
    )
    .option("--dry-run", "print the sites, and start and touch nothing")
    .option("--json", "print JSON Lines")
    .option("-o, --output <FILE>", output);
}

export function addSourceOptions(
  command: Command,
  { recorded = true, output }: { recorded?: boolean; output?: string } = {},
): Command {
  addRunOptions(command, output)
    .usage(
      `[options] PROBE... (-- COMMAND [ARG...] | -p PID | -a)${recorded ? `\n       sonde ${command.name()} [options] -i FILE` : ""}`,
    )
    .argument("[PROBE...]", "[[GROUP:]EVENT=]POINT [[NAME=]VALUE[:TYPE]]..., as one argument each")
    .option("-e, --event <GROUP:EVENT>", "an event that exists already: a tracepoint, or one from sonde probe")
    .option("--if <EXPR>", "keep only the hits for which this C-like condition holds; may repeat", both)
    .option("--stack", "add the call stack");
  return recorded ? command.option("-i, --input <FILE>", "read a recording, sonde's or perf's") : command;
}

/** Everything about a live run but its probes. Under `--dry-run` it need not have a target. */
export function runRequestOf(command: Command): Omit<RunRequest, "probes" | "target"> & { readonly target?: Target } {
  const { pid, all, vmlinux, debugDir, engine, duration, maxHits } = command.opts<SourceOptions>();
  const { command: argv } = operandsOf(command);
  const target = targetOf({ command: argv, pid, all });
  return {
    ...(target && { target }),
    ...(vmlinux && { vmlinux }),
    debugDirs: debugDir ?? [],
    engine,
    duration,
    maxHits,
    notify,
  };
}
