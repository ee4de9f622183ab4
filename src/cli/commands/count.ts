/** `sonde count`. */
import type { Command } from "commander";
import { showCounts } from "../../view/counts.ts";
import { defineGrouping } from "../grouping.ts";

const EXAMPLES = `
Examples:
  sonde count 'PyList_*' -- python3.11 script.py
  sonde count PyUnicode_FromOrdinal --by ordinal --if 'ordinal > 127' -- python3.11 script.py
  sonde count malloc --stack -p 1234 --duration 10
  sonde count -e sched:sched_switch --by '$comm' -a`;

export function define(command: Command): void {
  defineGrouping(command, "counts", showCounts)
    .description("Count hits for each event, or for each key or stack. Counting is done at the probe, at any rate.")
    .addHelpText("after", EXAMPLES);
}
