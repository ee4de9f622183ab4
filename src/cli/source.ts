/** Gives a view the stream of records that its options describe: a live run, or a recording. */

import fs from "node:fs";
import type { Command } from "commander";
import { targeted } from "../api/options.ts";
import type { SessionRequest } from "../api/session.ts";
import { SondeError } from "../model/errors.ts";
import type { RecordStream } from "../model/records.ts";
import { type Output, openOutput } from "../view/output.ts";
import { REDRAW_SECONDS } from "../view/terminal.ts";
import { attend } from "./attend.ts";
import { notify } from "./notices.ts";
import { operandsOf } from "./operands.ts";
import { runRequestOf, type SourceOptions } from "./options.ts";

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
  if (options.dryRun)
    throw new SondeError("-i reads a recording, so --dry-run has no sites to print", "Leave out one of the two.");
  const { openRecording } = await import("../api/recording.ts");
  const { maxHits, duration, stack } = options;
  using recording = await openRecording(path, {
    events: operandsOf(command).probes.map((probe) => probe.text),
    if: options.if,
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

function intervalOf({ output, json }: SourceOptions, interval: number | undefined): number | undefined {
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
    async () => {
      const start = () => startSession({ ...request, target, interval });
      if (!wanted.ownOutput || options.output !== "-" || target.kind !== "command") return start();
      return (await import("../api/standard-streams.ts")).withOutputDiverted(start);
    },
    async (session) => {
      using out = output();
      await view(session, out, true);
    },
  );
}
