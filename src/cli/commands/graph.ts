/** `sonde graph`. */

import type { Command } from "commander";
import { showGraph } from "../../view/graph.ts";
import { addSourceOptions, type SourceOptions } from "../options.ts";
import { withSource } from "../source.ts";

const EXAMPLES = `
Examples:
  sonde graph 'PyImport_*' -- python3.11 script.py
  sonde graph 'parse_*' --calls -- ./compiler input.txt
  sonde graph -K 'vfs_*' -p 1234 --duration 5
  sonde graph -i sonde.data`;

export function define(command: Command): void {
  addSourceOptions(command)
    .description("Show which of the probed functions call which, with calls, total and self time.")
    .option("--calls", "print each call in order, with its arguments, result and duration")
    .addHelpText("after", EXAMPLES)
    .action(async () => {
      const options = command.opts<SourceOptions & { calls?: true }>();
      const calls = options.calls ? "detailed" : "both";
      await withSource(command, { calls }, (stream, out, live) => showGraph(stream, out, { ...options, live }));
    });
}
