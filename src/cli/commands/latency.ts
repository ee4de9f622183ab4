/** `sonde latency`. */
import type { Command } from "commander";
import { showLatency } from "../../view/latency.ts";
import { defineGrouping } from "../grouping.ts";

const EXAMPLES = `
Examples:
  sonde latency PyImport_ImportModuleLevelObject -- python3.11 script.py
  sonde latency read --by fd -p 1234 --duration 10
  sonde latency vfs_read --if '$retval > 0' -a
  sonde latency -i sonde.data`;

export function define(command: Command): void {
  defineGrouping(command, "latencies", showLatency)
    .description("Time each call from entry to return, and print a histogram with percentiles.")
    .addHelpText("after", EXAMPLES);
}
