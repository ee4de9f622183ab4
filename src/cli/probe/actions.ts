/** What each action of `sonde probe` prints. The layout is perf's, which scripts read. */
import type { DefineOptions, ProbeText } from "../../api/probe/index.ts";
import type { Scope } from "../../model/request.ts";
import { escapeText } from "../../view/escape.ts";
import { notice, openOutput } from "../../view/output.ts";
import { type Action, type Options, wholeNumber } from "./options.ts";
import { showLines, showVariables } from "./source.ts";

export interface Operand {
  readonly text: string | undefined;
  readonly scope: Scope;
}

export interface Invocation {
  readonly operands: readonly Operand[];
  /** The last one that was named. */
  readonly scope: Scope;
  readonly options: Options;
  /** Prints a message, unless `--quiet`. */
  readonly say: (line: string) => void;
}

function contextOf({ options, say }: Invocation): DefineOptions {
  const { vmlinux, symfs, inlines, debugDir } = options;
  return {
    ...{ vmlinux, symfs, inlines, notify: say, sourceRoot: options.source, debugDirs: debugDir ? [debugDir] : [] },
    maxProbes: wholeNumber(options.maxProbes, "max-probes"),
    namespaceOf: wholeNumber(options.targetNs, "target-ns"),
    ...(options.verbose && { explain: say }),
  };
}

function eventLine(name: string, description: string): string {
  return `  ${name.padEnd(20)} (on ${description})`;
}

async function add(probes: readonly ProbeText[], invocation: Invocation): Promise<void> {
  const { options, say } = invocation;
  const { addProbes, nameOf } = await import("../../api/probe/index.ts");
  const sites = addProbes(probes, { ...contextOf(invocation), force: options.force, dryRun: options.dryRun });
  say(`Added new event${sites.length > 1 ? "s" : ""}:`);
  for (const site of sites) say(eventLine(nameOf(site), site.description));
  if (sites.some(({ isReturn, place }) => isReturn && place.kind === "file")) {
    say(
      "\nThe kernel's return probes replace return addresses, which breaks C++ exceptions and Go; sonde trace does not.",
    );
  }
  if (!options.quiet)
    notice(
      `\nYou can now use it in all perf tools, such as:\n\n\tperf record -e ${nameOf(sites.at(-1)!)} -aR sleep 1\n`,
    );
}

export async function perform(action: Action, invocation: Invocation): Promise<void> {
  const { operands, scope, options, say } = invocation;
  const context = contextOf(invocation);
  const probes = operands.map(({ text = "*", scope }) => ({ text, scope }));
  const texts = probes.map(({ text }) => text);
  using out = openOutput();
  if (options.cache && (action === "list" || action === "del")) {
    say("sonde keeps no probe cache. Markers need none: 'sonde list -x FILE' shows them.");
  } else if (action === "add") {
    await add(probes, invocation);
  } else if (action === "definition") {
    const { bootconfigOf, definitionsOf, formatDefinition } = await import("../../api/probe/index.ts");
    const sites = definitionsOf(probes, context);
    for (const line of options.bootconfig ? bootconfigOf(sites) : sites.map(formatDefinition))
      out.line(escapeText(line));
  } else if (action === "del") {
    const { deleteEvents } = await import("../../api/probe/index.ts");
    for (const name of deleteEvents(texts, options.dryRun)) say(`Removed event: ${name}`);
  } else if (action === "list") {
    const { listProbes } = await import("../../api/probe/list.ts");
    for (const { name, description } of await listProbes(texts, context))
      out.line(escapeText(eventLine(name, description)));
  } else if (action === "funcs") {
    const { listFunctions } = await import("../../api/probe/functions.ts");
    const demangle = scope.kind === "file" ? options.demangle !== false : options.demangleKernel === true;
    const filter = operands.at(-1)?.text ?? options.filter;
    for (const name of listFunctions(scope, { ...context, filter, demangle })) out.line(escapeText(name));
  } else {
    for (const probe of probes) await (action === "line" ? showLines : showVariables)(probe, context, options, out);
  }
}
