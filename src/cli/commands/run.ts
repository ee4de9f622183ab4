/** `sonde run`. */

import type { Command } from "commander";
import { targeted } from "../../api/options.ts";
import { planScript, startScript } from "../../api/script.ts";
import { SondeError } from "../../model/errors.ts";
import { openOutput } from "../../view/output.ts";
import { showRun } from "../../view/run.ts";
import { attend } from "../attend.ts";
import { addInterval } from "../grouping.ts";
import { exitSoon } from "../linger.ts";
import { operandsOf } from "../operands.ts";
import { addRunOptions, runRequestOf, type SourceOptions } from "../options.ts";

const EXAMPLES = `
A script:
  import { counts, emit, probe } from "sonde";

  const sizes = counts("sizes");
  probe("malloc", (hit) => {
    const { bytes } = hit.vars;
    sizes.add(bytes);
    if (bytes > 4096) emit({ bytes });
  });

Examples:
  sonde run sizes.ts -- ./server
  sonde run slow-calls.ts exec_query 5 -p 1234 --duration 30
  sonde types sizes.ts -o probes.d.ts -- ./server      for completion in an editor`;

async function run(command: Command): Promise<void> {
  const options = command.opts<SourceOptions & { interval?: number }>();
  const { probes, scope } = operandsOf(command);
  const [path, ...args] = probes.map(({ text }) => text);
  if (path === undefined) throw new SondeError("no script was given", "Name one, as in: sonde run script.ts -- ls");
  const request = { ...runRequestOf(command), args, scope, interval: options.interval };
  if (options.dryRun) {
    const plan = await planScript(path, { ...request, dryRun: true });
    using out = openOutput(options.output);
    (await import("../../view/sites.ts")).showSites(plan, out, options);
    return;
  }
  const { target } = targeted(request);
  // What the script's own timers and promises throw.
  const thrown = new Promise((resolve) => process.on("uncaughtException", resolve));
  await attend(
    target,
    () => startScript(path, { ...request, target }),
    async (session) => {
      thrown.then(session.fail);
      using out = openOutput(options.output);
      await showRun(session, out, { ...options, live: options.interval !== undefined });
    },
  );
}

export function define(command: Command): void {
  addInterval(addRunOptions(command))
    .description(
      "Run a TypeScript file. Its top level runs in Node, and its handlers are compiled and run at the probes.",
    )
    .usage("[options] SCRIPT.ts [ARG...] (-- COMMAND [ARG...] | -p PID | -a)")
    .argument("<SCRIPT.ts>")
    .argument("[ARG...]", "for the script's process.argv")
    .addHelpText("after", EXAMPLES)
    .action(() => run(command).finally(exitSoon));
}
