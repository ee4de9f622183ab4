/** The options that every view shares, and the stream of records that they describe. */
import fs from "node:fs";
import { type Command, InvalidArgumentError, Option } from "commander";
import type { EngineChoice } from "../api/engines.ts";
import { targeted, targetOf } from "../api/options.ts";
import type { RunRequest, SessionRequest } from "../api/session.ts";
import { SondeError } from "../model/errors.ts";
import type { RecordStream } from "../model/records.ts";
import type { Target } from "../model/request.ts";
import { LONGEST_SECONDS } from "../model/units.ts";
import { type Output, openOutput } from "../view/output.ts";
import { attend } from "./attend.ts";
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

function positive(text: string): number {
  if (/^\d+$/.test(text) && Number(text) > 0 && Number.isSafeInteger(Number(text))) return Number(text);
  throw new InvalidArgumentError("Give a whole number above 0.");
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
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
    .option("--debug-dir <DIR>", "look here too for debug information", repeated);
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
    .option("--if <EXPR>", "keep only the hits for which this C-like condition holds")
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

/** What a view asks of its source. */
export interface Wanted extends Pick<SessionRequest, "collect" | "by" | "calls" | "interval" | "mappings" | "code"> {
  /** `-o` is the view's own business, so it gets the standard output. */
  readonly ownOutput?: boolean;
  /** A live run need not have probes. */
  readonly probeless?: boolean;
}

export type View = (stream: RecordStream, out: Output, live: boolean) => Promise<void>;

async function viewRecording(command: Command, path: string, wanted: Wanted, view: View): Promise<void> {
  const options = command.opts<SourceOptions>();
  const { target, debugDirs } = runRequestOf(command);
  if (target)
    throw new SondeError("-i reads a recording, so there is no program to trace", "Leave out either -i or the target.");
  const { openRecording } = await import("../api/recording.ts");
  const { parseCondition } = await import("../api/syntax.ts");
  const { maxHits, duration, stack } = options;
  using recording = await openRecording(path, {
    events: operandsOf(command).probes.map((probe) => probe.text),
    ...(options.if !== undefined && { condition: parseCondition(options.if) }),
    calls: wanted.calls !== undefined || wanted.collect === "latencies",
    wholeCalls: wanted.collect === "latencies",
    ...(maxHits && { maxHits }),
    ...(duration && { duration }),
    ...((stack || wanted.collect !== "hits") && { stacks: stack === true }),
    places: wanted.collect === "hits" || wanted.collect === undefined,
    progress: true,
    debugDirs: debugDirs ?? [],
    notify,
  });
  using out = openOutput(wanted.ownOutput ? undefined : options.output, path);
  await view(recording, out, false);
}

/** How often a terminal is redrawn. */
const REDRAW_SECONDS = 0.25;

export function intervalOf({ output, json }: SourceOptions, interval: number | undefined): number | undefined {
  return (
    interval ?? (output === undefined && !json && fs.fstatSync(1).isCharacterDevice() ? REDRAW_SECONDS : undefined)
  );
}

export async function withSource(command: Command, wanted: Wanted, view: View): Promise<void> {
  const options = command.opts<SourceOptions>();
  if (options.input !== undefined) return viewRecording(command, options.input, wanted, view);
  const { probes } = operandsOf(command);
  if (probes.length === 0 && !wanted.probeless) {
    throw new SondeError("no probe was given", `Name a function, as in: sonde ${command.name()} malloc -- ls`);
  }
  // Without a probe of its own, a run is there to watch the kernel.
  if (probes.length === 0 && options.engine === "auto") command.setOptionValue("engine", "kernel");
  const request = { ...runRequestOf(command), ...wanted, probes, if: options.if, stack: options.stack };
  const { planView, startSession } = await import("../api/session.ts");
  const output = (): Output => openOutput(wanted.ownOutput ? undefined : options.output);
  if (options.dryRun) {
    const { plan } = await planView({ ...request, dryRun: true });
    using out = output();
    (await import("../view/sites.ts")).showSites(plan, out, options);
    return;
  }
  const { target } = targeted(request);
  const interval = intervalOf(options, wanted.interval);
  await attend(
    target,
    () => startSession({ ...request, target, interval }),
    async (session) => {
      using out = output();
      await view(session, out, true);
    },
  );
}
