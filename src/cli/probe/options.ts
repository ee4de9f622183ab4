/** The options of `sonde probe`. They are perf's, and so are the complaints about them. */
import { type Command, Option } from "commander";

/** Only one of these may be given, though some of them many times. */
const ACTIONS = [
  ["-a, --add <probe>", "add an event"],
  ["-D, --definition <probe>", "print the line that --add would write to kprobe_events or uprobe_events"],
  ["-d, --del <[GROUP:]EVENT>", "delete the events that match"],
  ["-l, --list [[GROUP:]EVENT]", "list the events, with their places in the source"],
  ["-L, --line <lines>", "show source, and number the lines that can be probed"],
  ["-V, --vars <point>", "show the variables that can be fetched at a point"],
  ["-F, --funcs [filter]", "list the functions"],
] as const;

const OTHERS = [
  ["-x, --exec <file>", "the probes that follow are in this program or library"],
  ["-m, --module <name|path>", "the probes that follow are in this kernel module"],
  ["-k, --vmlinux <file>", "the kernel's debug file; any kernel's with -D, -L, -V and -F"],
  ["-s, --source <folder>", "where the source is"],
  ["-f, --force", "where an event's name is taken, add a number to it"],
  ["-n, --dry-run", "say what would be added or deleted, and change nothing"],
  ["-v, --verbose", "say which files are used, and what is written"],
  ["-q, --quiet", "print no messages"],
  ["--externs", "with --vars: global variables too"],
  ["--range", "with --vars: where in the function each has a location"],
  ["--filter <filter>", "with --vars and --funcs: globs joined by !, & and |"],
  ["--json", "with --line and --vars: JSON Lines"],
  ["--no-inlines", "leave out inlined copies"],
  ["--max-probes <n>", "the most sites that one probe may have (128)"],
  ["--target-ns <pid>", "look for the file in this process's mount namespace"],
  ["--symfs <folder>", "look for debug files under this folder, as if it were /"],
  ["--debug-dir <folder>", "one more folder of debug files"],
  ["--bootconfig", "with --definition: print it in bootconfig's form"],
  ["--cache", "accepted; sonde keeps no probe cache"],
  ["--demangle", "with --funcs: demangle names (the default)"],
  ["--no-demangle", "with --funcs: show names as they are in the file"],
  ["--demangle-kernel", "with --funcs: demangle the kernel's names too"],
  ["--no-demangle-kernel", "with --funcs: do not (the default)"],
] as const;

export type Action = "add" | "definition" | "del" | "list" | "line" | "vars" | "funcs";

export interface Options {
  readonly vmlinux?: string;
  readonly source?: string;
  readonly force?: true;
  readonly dryRun?: true;
  readonly verbose?: true;
  readonly quiet?: true;
  readonly externs?: true;
  readonly range?: true;
  readonly filter?: string;
  readonly json?: true;
  readonly inlines: boolean;
  readonly maxProbes?: string;
  readonly targetNs?: string;
  readonly symfs?: string;
  readonly debugDir?: string;
  readonly bootconfig?: true;
  readonly cache?: true;
  readonly demangle?: boolean;
  readonly demangleKernel?: boolean;
}

/** An option whose place among the others matters. */
export interface Given {
  readonly option: Option;
  readonly name: Action | "exec" | "module";
  readonly value: string | undefined;
}

/** A fault in the command line. */
export class UsageError extends Error {}

/** As perf does, takes any start of a long option that fits no other. */
function expanded(word: string, command: Command): string {
  const [, start, rest = ""] = /^(--[^=]+)(=.*)?$/s.exec(word) ?? [];
  const names = command.options.map((option) => option.long ?? "").filter((name) => start && name.startsWith(start));
  return names.length === 1 ? `${names[0]}${rest}` : word;
}

function perfsWords(message: string): string {
  const short = /^error: option '-(\w), .* argument missing/.exec(message)?.[1];
  return short ? `switch \`${short}' requires a value` : message.replace(/^error: /, "");
}

/** Declares the options. The list that it gives fills up as they are parsed. */
export function addOptions(command: Command, refuse: (error: UsageError) => never): readonly Given[] {
  for (const [flags, description] of [...ACTIONS, ...OTHERS]) command.addOption(new Option(flags, description));
  const given: Given[] = [];
  for (const option of command.options.slice(0, ACTIONS.length + 2)) {
    const name = option.name() as Given["name"];
    command.on(`option:${name}`, (value?: string | null) => given.push({ option, name, value: value ?? undefined }));
  }
  const parseOptions = command.parseOptions.bind(command);
  command.parseOptions = (words) => parseOptions(words.map((word) => expanded(word, command)));
  command.error = (message) => refuse(new UsageError(perfsWords(message)));
  return given;
}

/** The one action that was asked for. Probes alone are added. */
export function actionOf(given: readonly Given[]): Action {
  const [first, ...rest] = given.filter(({ name }) => name !== "exec" && name !== "module");
  const other = rest.find(({ name }) => name !== first?.name);
  const letter = (one: Given | undefined): string => `switch \`${one?.option.short?.slice(1)}'`;
  if (other) throw new UsageError(`${letter(other)} cannot be used with ${letter(first)}`);
  return (first?.name as Action | undefined) ?? "add";
}

export function wholeNumber(text: string | undefined, option: string): number | undefined {
  if (text === undefined) return undefined;
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new UsageError(`option \`${option}' expects a numerical value`);
}
