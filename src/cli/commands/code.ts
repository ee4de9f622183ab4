/** `sonde code`. */

import { type Command, InvalidArgumentError } from "commander";
import { openCodeHistory, withFunctions } from "../../api/code.ts";
import { SondeError } from "../../model/errors.ts";
import { showCode, showListing } from "../../view/code/show.ts";
import { openOutput } from "../../view/output.ts";
import { showSummary } from "../../view/summary.ts";
import { notify } from "../notices.ts";
import { addSourceOptions, type SourceOptions } from "../options.ts";
import { withSource } from "../source.ts";

const EXAMPLES = `
Examples:
  sonde code handle_request -- ./server               the jump engine's own patches
  sonde code 'vfs_read+9' -a --duration 1             a kernel probe's eight steps
  sonde code -a                                       what other tools do to the kernel
  sonde code -i sonde.data --at 5081.337 vfs_read     a function as it was then`;

interface Options extends SourceOptions {
  readonly at?: bigint;
  readonly full?: true;
}

/** Seconds as text shows them, or nanoseconds as JSON does. No machine has been up for a billion seconds. */
function moment(text: string): bigint {
  const [, whole, decimals] = /^(\d{1,20})(?:\.(\d{0,9}))?$/.exec(text) ?? [];
  if (whole === undefined)
    throw new InvalidArgumentError("Give a time as sonde prints it: seconds, or JSON's nanoseconds.");
  return BigInt(decimals === undefined && whole.length > 9 ? whole : whole + (decimals ?? "").padEnd(9, "0"));
}

export function define(command: Command): void {
  addSourceOptions(command)
    .description("Show each change to machine code while probes came and went, with the bytes disassembled.")
    .option(
      "--at <TIME>",
      "with -i and a SYMBOL or 0xADDRESS: disassemble it as it was then; -p picks the process",
      moment,
    )
    .option("--full", "also show whole trampolines, and changes that belong to no probe")
    .addHelpText("after", EXAMPLES)
    .action(async () => {
      const options = command.opts<Options>();
      if (options.at !== undefined) return showMoment(command.args, options.at, options);
      const wanted = {
        code: true,
        mappings: true,
        probeless: true,
        collect: options.input === undefined ? "counts" : "hits",
      } as const;
      await withSource(command, wanted, (stream, out, live) =>
        showCode(live ? withFunctions(stream) : stream, out, options),
      );
    });
}

async function showMoment(places: readonly string[], time: bigint, options: Options): Promise<void> {
  if (options.input === undefined || places.length === 0) {
    throw new SondeError(
      "--at needs a recording, and a symbol or an address",
      "Write: sonde code -i sonde.data --at TIME SYMBOL",
    );
  }
  const history = await openCodeHistory(options.input, { progress: true, notify });
  using out = openOutput(options.output, options.input);
  for (const where of places) {
    const { place, instructions } = history.disassemble(where, time, options.pid);
    showListing(instructions, place, out, options);
  }
  showSummary(history.summary, out, options);
}
