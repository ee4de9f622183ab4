/** `sonde list`: what can be probed. */
import type { Command } from "commander";
import { listProbeable } from "../../api/list.ts";
import { targetOf } from "../../api/options.ts";
import { SondeError } from "../../model/errors.ts";
import { showListed } from "../../view/list.ts";
import { openOutput } from "../../view/output.ts";
import { notify } from "../notices.ts";
import { operandsOf } from "../operands.ts";
import { debugFolders, positive } from "../options.ts";

const EXAMPLES = `
Examples:
  sonde list -x ./server                          every function, with its parameters
  sonde list 'PyObject_*' -x /usr/bin/python3.11
  sonde list '%*' -p 1234                         the markers of a process and its libraries
  sonde list 'vfs_*' -K`;

interface Options {
  readonly pid?: number;
  readonly vmlinux?: string;
  readonly debugDir?: string[];
  readonly json?: boolean;
  readonly output?: string;
}

export function define(command: Command): void {
  command
    .description("List the functions, with their parameters, and the markers that can be probed.")
    .usage("[GLOB] (-x FILE | -p PID | -K | -m MODULE | -- COMMAND) [options]")
    .argument("[GLOB...]", "only names that match; with a leading %, only markers")
    .option("-x, --exec <FILE>", "a program or a library")
    .option("-p, --pid <PID>", "a running process and its libraries", positive)
    .option("-K, --kernel", "the kernel")
    .option("-m, --module <MODULE>", "a kernel module, by name or as a .ko file")
    .option("-k, --vmlinux <VMLINUX>", "the kernel's debug information")
    .option("--debug-dir <DIR>", "where debug files are; may repeat", debugFolders)
    .option("--json", "print JSON Lines")
    .option("-o, --output <FILE>", "print to a file")
    .addHelpText("after", EXAMPLES)
    .action(() => list(command));
}

async function list(command: Command): Promise<void> {
  const { pid, vmlinux, debugDir: debugDirs, json, output } = command.opts<Options>();
  const { probes, command: argv, scope } = operandsOf(command);
  const target = targetOf({ command: argv, pid });
  if (!scope && !target && !vmlinux)
    throw new SondeError("list needs to know where to look", "Add -x FILE, -p PID or -K.");
  using out = openOutput(output);
  for (const glob of probes.length > 0 ? probes : [{ text: "*", scope }]) {
    const request = { scope: glob.scope ?? scope, target, vmlinux, debugDirs, notify };
    for await (const listed of listProbeable(request, glob.text)) {
      showListed(listed, out, { json, heading: !request.scope && target !== undefined });
      if (out.closed) return;
    }
  }
}
