/** The command line's entry: picks the command, loads only that one, and turns errors into messages. */
import { Command, CommanderError } from "commander";
import { version } from "../../package.json";
import { CommandError, NO_DESCRIPTORS, SondeError } from "../model/errors.ts";
import { openOutput } from "../view/output.ts";
import { notify } from "./notices.ts";
import { splitCommand } from "./operands.ts";

const COMMANDS: Readonly<Record<string, string>> = {
  trace: "print each hit, with its values",
  count: "count hits, by event, value or stack",
  latency: "time each call: a histogram and percentiles",
  graph: "show the call tree, with total and self time",
  record: "write hits to a file, to look at later",
  export: "turn a recording into a page, a flame graph or a table",
  code: "show each change that probes make to machine code",
  run: "run TypeScript handlers at the probes",
  types: "write TypeScript declarations of probes' variables",
  list: "list what can be probed",
  probe: "define lasting kernel events, as perf probe does",
  doctor: "say what works here, and how to fix what does not",
  completion: "print a completion script for bash or zsh",
};

const EXAMPLES = `
Examples:
  sonde list 'PyObject_*' -x /usr/bin/python3.11
  sonde trace 'PyObject_Repr type=v->ob_type->tp_name' -- python3.11 script.py
  sonde count malloc --by bytes -p 1234
  sonde latency vfs_read -a --duration 10

Each command has its own --help.`;

/** What `env` and `timeout` exit with when they fail themselves, so that COMMAND's statuses stay its own. */
const OWN_FAILURE = 125;

const WORDS = process.argv.slice(2);

function print(text: string): void {
  using out = openOutput();
  out.text(text);
}

/** Commander keeps the last of a repeated option, which here would silently leave a process or a file out. */
function refuseSecondSource(command: Command): void {
  for (const name of ["pid", "input"]) {
    let times = 0;
    command.on(`option:${name}`, () => {
      if (++times > 1) throw new SondeError(`--${name} is given twice`, "Run sonde once for each.");
    });
  }
}

async function main(words: readonly string[]): Promise<void> {
  const program = new Command("sonde")
    .description("Trace the real variables, counts and latencies of optimised programs and the kernel.")
    .version(version)
    .enablePositionalOptions()
    .addHelpText("after", EXAMPLES)
    .showHelpAfterError("Add --help to see the options and examples.")
    .configureOutput({ writeOut: print })
    .exitOverride();
  const chosen = words[0] === "help" ? words[1] : words[0];
  for (const [name, summary] of Object.entries(COMMANDS)) {
    const command = program.command(name).summary(summary);
    if (name !== chosen) continue;
    const module: { define(command: Command): void } = await import(`./commands/${name}.ts`);
    module.define(command);
    refuseSecondSource(command);
  }
  await program.parseAsync(words, { from: "user" });
}

function fail(error: unknown): void {
  const status = splitCommand(WORDS).command.length > 0 ? OWN_FAILURE : 1;
  process.exitCode = error instanceof CommandError ? error.status : status;
  if (error instanceof CommanderError) {
    if (error.exitCode === 0) process.exitCode = 0;
  } else if (error instanceof SondeError) {
    notify(error.next === undefined ? error.message : `${error.message}\n${error.next}`);
  } else if (["EMFILE", "ENFILE"].includes(`${(error as NodeJS.ErrnoException | undefined)?.code}`)) {
    notify(`${NO_DESCRIPTORS.cause}\n${NO_DESCRIPTORS.next}`);
  } else {
    const detail = error instanceof Error && process.env.SONDE_DEBUG ? error.stack : error;
    notify(`internal error: ${detail}\nThis is a bug in sonde. SONDE_DEBUG=1 shows where it happened.`);
  }
}

main(WORDS).catch(fail);
