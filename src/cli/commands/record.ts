/** `sonde record`. */

import type { Command } from "commander";
import { writeRecording } from "../../api/recording.ts";
import { showSummary } from "../../view/summary.ts";
import { notify } from "../notices.ts";
import { addSourceOptions, type SourceOptions } from "../options.ts";
import { withSource } from "../source.ts";

const DEFAULT_FILE = "sonde.data";

const EXAMPLES = `
Examples:
  sonde record 'malloc bytes' --stack -- ./server     then: sonde count -i sonde.data --stack
  sonde record --calls 'parse_*' -p 1234 --duration 5  then: sonde graph -i sonde.data
  sonde record --code 'vfs_read+9' -a                  then: sonde code -i sonde.data

The file is perf.data, so perf script and perf report read it too.`;

interface Options extends SourceOptions {
  readonly calls?: true;
  readonly values: boolean;
  readonly code?: true;
}

export function define(command: Command): void {
  addSourceOptions(command, {
    recorded: false,
    output: `write here instead of to ${DEFAULT_FILE}; an older file becomes FILE.old`,
  })
    .description("Write every hit to a file, which any view can read later with -i.")
    .option("--calls", "record each function's entry and return, with its parameters and result, for latency and graph")
    .option("--no-values", "with --calls, leave out the values that the probe does not list, which is cheaper")
    .option("--code", "also record every change to machine code, for sonde code")
    .addHelpText("after", EXAMPLES)
    .action(async () => {
      const options = command.opts<Options>();
      const { output = DEFAULT_FILE, code = false, json } = options;
      const calls = options.calls && (options.values ? "detailed" : "both");
      await withSource(
        command,
        { calls, code, mappings: true, ownOutput: true, probeless: code },
        async (stream, out) => {
          const summary = await writeRecording(stream, output);
          showSummary(summary, out, { json: json && output !== "-" });
          if (!json && output !== "-") notify(`wrote ${output}`);
        },
      );
    });
}
