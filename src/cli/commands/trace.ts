/** `sonde trace`. */

import type { Command } from "commander";
import { showTrace } from "../../view/trace.ts";
import { addSourceOptions, type SourceOptions } from "../options.ts";
import { withSource } from "../source.ts";

const EXAMPLES = `
Examples:
  sonde trace 'PyObject_Repr type=v->ob_type->tp_name' -- python3.11 script.py
  sonde trace 'parser.c:212 $vars' -p 1234
  sonde trace 'query%return sql $retval' --if '$duration > 5ms' -- ./server
  sonde trace 'vfs_read count' --stack --max-hits 10 -a
  sonde trace -i sonde.data --json`;

export function define(command: Command): void {
  addSourceOptions(command)
    .description("Print one line for each hit, with its values.")
    .addHelpText("after", EXAMPLES)
    .action(() =>
      withSource(command, { collect: "hits" }, (stream, out) => showTrace(stream, out, command.opts<SourceOptions>())),
    );
}
