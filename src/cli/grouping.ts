/** The options of the views that aggregate. */

import type { Command } from "commander";
import { splitValues } from "../api/syntax.ts";
import type { RecordStream } from "../model/records.ts";
import type { Output } from "../view/output.ts";
import type { TallyOptions } from "../view/tally/live.ts";
import { addSourceOptions, repeated, type SourceOptions, seconds } from "./options.ts";
import { withSource } from "./source.ts";

export function addInterval(command: Command): Command {
  return command.option("--interval <SECONDS>", "also print the results so far this often", seconds);
}

export function defineGrouping(
  command: Command,
  collect: "counts" | "latencies",
  show: (stream: RecordStream, out: Output, options: TallyOptions) => Promise<void>,
): Command {
  addSourceOptions(command).option("--by <VALUE,...>", "keep the hits apart by these values", repeated);
  return addInterval(command).action(async () => {
    const options = command.opts<SourceOptions & { by?: string[]; interval?: number }>();
    const by = (options.by ?? []).flatMap(splitValues);
    await withSource(command, { collect, by, interval: options.interval }, (stream, out, live) =>
      show(stream, out, { ...options, by, live }),
    );
  });
}
