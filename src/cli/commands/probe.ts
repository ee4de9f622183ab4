/** `sonde probe`: takes `perf probe`'s arguments, and answers with its messages and exit statuses. */
import type { Command } from "commander";
import { inOneLine, ProbeFailure, ProbeSyntaxError } from "../../api/probe/failure.ts";
import { SondeError } from "../../model/errors.ts";
import type { Scope } from "../../model/request.ts";
import { escapeText } from "../../view/escape.ts";
import { notice } from "../../view/output.ts";
import { type Operand, perform } from "../probe/actions.ts";
import { type Action, actionOf, addOptions, type Given, type Options, UsageError } from "../probe/options.ts";

const USAGE_STATUS = 129;

const FAILED: Readonly<Record<Action, string>> = {
  add: "add events",
  definition: "add events",
  del: "delete events",
  list: "show event list",
  line: "show lines",
  vars: "show vars",
  funcs: "show functions",
};

const EXAMPLES = `
Examples:
  sonde probe 'vfs_read count file->f_path.dentry->d_name.name:string'
  sonde probe -x /usr/bin/python3.11 'PyObject_Repr%return $retval'
  sonde probe -m fuse -L fuse_do_open
  sonde trace -e probe:vfs_read -a
  sonde probe -d 'probe:*'

The events stay until they are deleted, and behave as the kernel's do: a return probe in a program
replaces its return address, which breaks C++ exceptions and Go. sonde trace does not.`;

/** `-x` and `-m` hold for what follows them, or for everything if they come last. */
function operandsOf(given: readonly Given[], words: readonly string[]): { operands: Operand[]; scope: Scope } {
  const operands: { text: string | undefined; scope?: Scope }[] = [];
  let scope: Scope | undefined;
  for (const { name, value } of given) {
    if (name === "exec") scope = { kind: "file", path: value ?? "" };
    else if (name === "module") scope = { kind: "module", name: value ?? "" };
    else operands.push({ text: value, scope });
  }
  const [first = "", ...rest] = words;
  const leads = !scope && first.startsWith("/") && rest.length > 0;
  if (leads) scope = /\.ko(\.\w+)?$/.test(first) ? { kind: "module", name: first } : { kind: "file", path: first };
  if (words.length > 0) operands.push({ text: (leads ? rest : words).join(" "), scope });
  const otherwise: Scope = (operands.some((one) => one.scope) ? undefined : scope) ?? { kind: "kernel" };
  return { operands: operands.map((one) => ({ ...one, scope: one.scope ?? otherwise })), scope: scope ?? otherwise };
}

/** perf ends with a negated error number. */
function statusOf(error: SondeError): number {
  const { errno }: typeof import("node:os").constants = require("node:os").constants;
  const denied = /permission|as root/.test(inOneLine(error)) ? "EACCES" : "ENOENT";
  const code = error instanceof ProbeFailure ? error.code : denied;
  return 256 - (errno[code as keyof typeof errno] ?? errno.EINVAL);
}

export function define(command: Command): void {
  const showUsage = (complaint: string): void => {
    notice(`${complaint}\n${command.helpInformation()}`);
    process.exitCode = USAGE_STATUS;
  };
  const given = addOptions(command, ({ message }) => {
    showUsage(` Error: ${escapeText(message)}`);
    process.exit();
  });
  command
    .description("Define lasting kernel events for perf, ftrace and sonde -e. The arguments are those of perf probe.")
    .argument("[probe...]", "[[GROUP:]EVENT=]POINT [[NAME=]VALUE[:TYPE]]..., to add")
    .addHelpText("after", EXAMPLES)
    .action(async (words: string[], options: Options) => {
      const say = (line: string): void => void (options.quiet || notice(line.split("\n").map(escapeText).join("\n")));
      let action: Action = "add";
      try {
        action = actionOf(given);
        const { operands, scope } = operandsOf(given, words);
        if (operands.length === 0) return showUsage("");
        if (options.quiet && options.verbose) throw new UsageError("switch `v' cannot be used with switch `q'");
        if (words.length > 0 && action !== "add" && action !== "definition") {
          throw new UsageError(`'${words[0]}' would be added, which cannot be done with --${action}`);
        }
        await perform(action, { operands, scope, options, say });
      } catch (error) {
        if (error instanceof UsageError) return showUsage(` Error: ${escapeText(error.message)}`);
        if (!(error instanceof SondeError)) throw error;
        const isSyntax = error instanceof ProbeSyntaxError;
        say(isSyntax ? `Semantic error :${error.message}` : error.message);
        if (error.next) say(` Hint: ${error.next}`);
        if (!isSyntax) say(`  Error: Failed to ${FAILED[action]}.`);
        process.exitCode = isSyntax ? USAGE_STATUS : statusOf(error);
      }
    });
}
