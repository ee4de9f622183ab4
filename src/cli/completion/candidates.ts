/** What the word at the cursor can become: a command, an option, a choice, a function, a variable or a member. */

import type { Command } from "commander";
import { completeNames } from "../../api/list.ts";
import { resolvePlan } from "../../api/resolve.ts";
import type { Value } from "../../model/plan.ts";
import { SPECIAL_VALUES } from "../../model/probe.ts";
import type { ProbeRequest, Target } from "../../model/request.ts";
import { operandsOf } from "../operands.ts";
import type { Line } from "./line.ts";

/** Commands whose operands are not probes. */
const WITHOUT_PROBES: ReadonlySet<string> = new Set(["export", "run", "doctor", "completion"]);

function endings(stem: string, candidates: Iterable<string>): string[] {
  return [...new Set(candidates)].filter((one) => one.startsWith(stem)).map((one) => one.slice(stem.length));
}

async function valuesAt(probes: readonly ProbeRequest[], value: string, target?: Target): Promise<Value[]> {
  const asked = probes.map((probe) => ({ ...probe, text: `${/^(?:"[^"]*"|\S)*/.exec(probe.text)![0]} ${value}` }));
  return (await resolvePlan({ probes: asked, target })).sites.flatMap((site) => site.values);
}

/** Completes the variable, or the member, that `text` ends with. */
async function valueEndings(text: string, probes: readonly ProbeRequest[], target?: Target): Promise<string[]> {
  const [, holder, access, stem = ""] = /(?:(\w(?:[\w.[\]]|->)*)(->|\.))?([$\w]*)$/.exec(text)!;
  if (stem.startsWith("$"))
    return endings(
      stem,
      SPECIAL_VALUES.map((name) => `$${name}`),
    );
  const values = await valuesAt(probes, holder ? `${access === "->" ? "*" : ""}${holder}` : "$vars", target);
  const named = holder ? values.flatMap(({ type }) => (type.kind === "struct" ? type.members : [])) : values;
  return endings(
    stem,
    named.map(({ name }) => name),
  );
}

async function operandEndings(command: Command, line: Line, isValue: boolean): Promise<string[]> {
  const { word } = line;
  const words = [...line.before.slice(1), word || " ", ...line.after];
  const { probes, command: argv, scope } = operandsOf(command, words);
  const pid = Number(words[words.findIndex((one) => one === "-p" || one === "--pid") + 1]);
  const target: Target | undefined =
    argv.length > 0 ? { kind: "command", argv } : pid > 0 ? { kind: "process", pid } : undefined;
  if (isValue) return valueEndings(word, probes, target);
  const probe = probes.find(({ text }) => text === (word || " ")) ?? { text: word, scope };
  if (/\S\s/.test(word)) return valueEndings(word, [probe], target);
  const stem = word.replace(/^[\w:]+=/, "");
  return endings(stem, await completeNames(stem, { scope: probe.scope, target }));
}

/** `load` gives a command its options. With no ending, the shell offers files. */
export async function completeLine(
  program: Command,
  line: Line,
  load: (command: Command) => Promise<void>,
): Promise<string[]> {
  const { before, word } = line;
  const command = program.commands.find((one) => one.name() === before[0]);
  if (!command)
    return endings(word, word.startsWith("-") ? ["--help", "--version"] : program.commands.map((one) => one.name()));
  if (before.includes("--")) return [];
  await load(command);
  const [, attached, rest = word] = /^(--[\w-]+)=(.*)$/s.exec(word) ?? [];
  const flag = attached ?? before.at(-1);
  const option = command.options.find(({ short, long, required }) => required && (short === flag || long === flag));
  if (option?.long === "--by" || option?.long === "--if") return operandEndings(command, line, true);
  if (option) return endings(rest, option.argChoices ?? []);
  if (word.startsWith("-"))
    return endings(
      word,
      command
        .createHelp()
        .visibleOptions(command)
        .map(({ long, short }) => long ?? short!),
    );
  if (WITHOUT_PROBES.has(command.name())) return endings(word, command.registeredArguments[0]?.argChoices ?? []);
  return operandEndings(command, line, false);
}
