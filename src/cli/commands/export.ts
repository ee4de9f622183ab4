/** `sonde export`: a recording as a page, a picture or a table. */

import fs from "node:fs";
import path from "node:path";
import { type Command, Option } from "commander";
import { openRecording } from "../../api/recording.ts";
import { SondeError } from "../../model/errors.ts";
import type { Weight } from "../../view/export/exporter.ts";
import { EXPORT_FORMATS, type ExportName, exportRecording } from "../../view/export/index.ts";
import { openOutput } from "../../view/output.ts";
import { notify } from "../notices.ts";
import { both, debugFolders, repeated } from "../options.ts";

interface Options {
  readonly input: string;
  readonly output?: string;
  readonly to?: ExportName;
  readonly weight?: Weight;
  readonly event?: string[];
  readonly if?: string;
  readonly debugDir?: string[];
}

const NAMES = Object.keys(EXPORT_FORMATS) as ExportName[];

const EXAMPLES = `
Without --to, the extension of -o decides:
${NAMES.map((name) => `  ${name.padEnd(12)}${EXPORT_FORMATS[name].extensions.join(" ")}`).join("\n")}

Examples:
  sonde record --calls 'PyObject_*' -- python3.11 script.py
  sonde export -o report.html
  sonde export -i perf.data --to folded --weight hits
  sonde export -o allocations.svg --weight bytes
  sonde export -o hits.parquet && duckdb -c "select event, count(*) from 'hits.parquet' group by 1"`;

function formatOf({ to, output = "" }: Options): ExportName {
  const extension = path.extname(output).toLowerCase();
  const name = to ?? NAMES.find((one) => EXPORT_FORMATS[one].extensions.includes(extension));
  if (name) return name;
  const cause = output ? `the name ${output} does not tell which format to write` : "no format was named";
  throw new SondeError(cause, `Add --to with one of ${NAMES.join(", ")}, or write to a name such as -o report.html.`);
}

/** Half an export is of no use to any tool, so after a failure or a signal its file is removed. */
async function wholeOrNothing(output: string | undefined, write: () => Promise<void>): Promise<void> {
  if (output === undefined || output === "-" || !fs.lstatSync(output).isFile()) return write();
  const remove = (): void => fs.rmSync(output, { force: true });
  const end = (signal: NodeJS.Signals): void => {
    remove();
    process.kill(process.pid, signal);
  };
  process.once("SIGINT", end).once("SIGTERM", end);
  try {
    await write();
  } catch (error) {
    remove();
    throw error;
  } finally {
    process.off("SIGINT", end).off("SIGTERM", end);
  }
}

async function run(options: Options): Promise<void> {
  const to = formatOf(options);
  using recording = await openRecording(options.input, {
    events: options.event,
    if: options.if,
    calls: to !== "parquet",
    debugDirs: options.debugDir,
    progress: true,
    notify,
  });
  using out = openOutput(options.output, options.input);
  if (out.terminal && to !== "folded")
    throw new SondeError(`${to} is not for reading on a terminal`, "Name a file with -o.");
  const write = (): Promise<void> => exportRecording(recording, out, to, options.weight);
  // A signal is not heard while a pipe keeps the reading waiting.
  const mayWait = options.input === "-" || fs.statSync(options.input).isFIFO();
  await (mayWait ? write() : wholeOrNothing(options.output, write));
}

export function define(command: Command): void {
  command
    .description("Turn a recording, sonde's or perf's, into a page, a flame graph, a Perfetto trace or a table.")
    .option("-i, --input <FILE>", "the recording", "sonde.data")
    .option("-o, --output <FILE>", "where to write, if not to the standard output")
    .addOption(new Option("--to <FORMAT>", "what to write").choices(NAMES))
    .option(
      "--weight <BY>",
      "for flamegraph and folded: hits, time, or a recorded integer; the default is time if calls were recorded",
    )
    .option("-e, --event <EVENT>", "keep only this event; may repeat", repeated)
    .option("--if <EXPR>", "keep only hits for which a condition holds; may repeat", both)
    .option("--debug-dir <DIR>", "where debug information is, for naming what is in perf's files", debugFolders)
    .addHelpText("after", EXAMPLES)
    .action(run);
}
