/** `sonde types`: TypeScript declarations of the variables at probes. */

import type { Command } from "commander";
import { declareTypes, probesOfScript } from "../../api/types.ts";
import { SondeError } from "../../model/errors.ts";
import { openOutput } from "../../view/output.ts";
import { exitSoon } from "../linger.ts";
import { operandsOf } from "../operands.ts";
import { addTargetOptions, runRequestOf } from "../options.ts";

const EXAMPLES = `
With the file beside a script, hit.vars completes in an editor and a wrong member fails tsc.

Examples:
  sonde types malloc 'malloc%return' -o probes.d.ts -- ./server
  sonde types script.ts -x ./server -o probes.d.ts      the probes of a script
  sonde types -K vfs_read`;

const SCRIPT = /\.[cm]?[jt]s$/;

async function write(command: Command): Promise<void> {
  const { probes: operands, scope } = operandsOf(command);
  const [first, ...args] = operands.map(({ text }) => text);
  if (first === undefined) throw new SondeError("no probe was given", "Name one, as in: sonde types malloc -- ls");
  // Loading a script replaces the arguments of the process.
  const request = runRequestOf(command);
  const probes = SCRIPT.test(first) ? await probesOfScript(first, { args, scope }) : operands;
  const text = await declareTypes({ ...request, probes });
  using out = openOutput(command.opts<{ output?: string }>().output);
  out.text(text);
}

export function define(command: Command): void {
  addTargetOptions(command)
    .description("Write TypeScript declarations of the variables at probes, from DWARF or BTF. Nothing is traced.")
    .usage("[options] (PROBE... | SCRIPT.ts [ARG...]) [-- COMMAND [ARG...] | -p PID]")
    .argument("[PROBE...]", "as a script gives it to probe()")
    .optionsGroup("Options:")
    .option("-e, --event <GROUP:EVENT>", "an event that exists already")
    .option("-o, --output <FILE>", "write here instead of to the standard output")
    .addHelpText("after", EXAMPLES)
    .action(() => write(command).finally(exitSoon));
}
