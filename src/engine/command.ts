/** Starts a COMMAND for an engine, with this architecture's launcher. */
import { launcher } from "../arch/x86/launcher.ts";
import { HeldCommand } from "../target/command.ts";
import { findProgram } from "../target/program.ts";

/** @throws CommandError */
export function holdCommand(argv: readonly string[]): HeldCommand {
  return new HeldCommand(findProgram(argv[0] ?? ""), argv, launcher);
}
