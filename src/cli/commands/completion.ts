/** `sonde completion`: prints a shell's completion script, and answers that script's questions. */
import { Argument, type Command, Option } from "commander";
import { SondeError } from "../../model/errors.ts";
import { openOutput } from "../../view/output.ts";
import { splitLine } from "../completion/line.ts";
import { SCRIPTS } from "../completion/scripts.ts";

const EXAMPLES = `
Functions and variables are completed from the program after --, or from -x FILE, -p PID or -K.

Examples:
  eval "$(sonde completion bash)"    # in ~/.bashrc
  eval "$(sonde completion zsh)"     # in ~/.zshrc, after compinit`;

async function answer(command: Command, before: string, after = ""): Promise<string[]> {
  // A key press must not start a download.
  delete process.env.DEBUGINFOD_URLS;
  const { completeLine } = await import("../completion/candidates.ts");
  const endings = await completeLine(command.parent!, splitLine(before, after), async (other) => {
    if (other !== command) (await import(`./${other.name()}.ts`)).define(other);
  });
  return endings.filter((ending) => !/\p{Cc}/u.test(ending));
}

export function define(command: Command): void {
  command
    .description("Print a script that completes commands, options, functions and variables.")
    .addArgument(new Argument("[SHELL]").choices(Object.keys(SCRIPTS)))
    .addOption(new Option("--before <TEXT>", "the command line before the cursor").hideHelp())
    .addOption(new Option("--after <TEXT>", "and after it").hideHelp())
    .addHelpText("after", EXAMPLES)
    .action(async (shell: keyof typeof SCRIPTS | undefined, { before, after }: { before?: string; after?: string }) => {
      using out = openOutput();
      if (before !== undefined) for (const ending of await answer(command, before, after)) out.line(ending);
      else if (shell) out.line(SCRIPTS[shell]);
      else throw new SondeError("no shell was named", "Run sonde completion bash, or sonde completion zsh.");
    });
}
