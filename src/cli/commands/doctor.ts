/** `sonde doctor`. */
import type { Command } from "commander";
import { examine } from "../../api/doctor.ts";
import { showFindings } from "../../view/findings.ts";
import { openOutput } from "../../view/output.ts";

const EXAMPLES = `
The exit status is 1 if neither engine can trace a command.

Examples:
  sonde doctor
  sudo sonde doctor --json`;

export function define(command: Command): void {
  command
    .description("Try what sonde can do on this machine as this user, and say how to fix what it cannot.")
    .option("--json", "print JSON Lines")
    .addHelpText("after", EXAMPLES)
    .action(async () => {
      const findings = await examine();
      using out = openOutput();
      showFindings(findings, out, command.opts());
      if (!findings.some(({ what, works }) => works && what.endsWith("engine"))) process.exitCode = 1;
    });
}
