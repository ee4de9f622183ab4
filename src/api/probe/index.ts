/** `perf probe` as a library: defines, adds and deletes the kernel's lasting events. */

import { needsAlias } from "../../engine/tracefs/aliases.ts";
import { type Definition, formatDefinition, formatPlace, nameOf } from "../../engine/tracefs/definition.ts";
import { addEvents, byEvent, listEvents, removeEvent } from "../../engine/tracefs/events.ts";
import { DefinitionRefusal, readEventId } from "../../linux/tracefs.ts";
import type { Scope } from "../../model/request.ts";
import { parseFilter } from "../../syntax/filter.ts";
import { parseProbe } from "../../syntax/probe.ts";
import { type DefinedSite, type DefineOptions, defineProbes, type ScopedProbe } from "./define.ts";
import { ProbeFailure, parsed } from "./failure.ts";
import { ProbeSubjects } from "./subject.ts";

export { formatDefinition, nameOf } from "../../engine/tracefs/definition.ts";
export type { DefineOptions };

export interface ProbeText {
  readonly text: string;
  readonly scope: Scope;
}

function parseAll(probes: readonly ProbeText[]): ScopedProbe[] {
  return probes.map(({ text, scope }) => ({ probe: parsed((one) => parseProbe(one, true), text), scope }));
}

/** What `addProbes` would write. It needs no privileges, and takes the files of any machine. */
export function definitionsOf(probes: readonly ProbeText[], options: DefineOptions): DefinedSite[] {
  const sites = defineProbes(new ProbeSubjects(options), parseAll(probes), options, {
    existing: () => false,
    renames: true,
  });
  const split = sites.find(needsAlias);
  if (!split) return sites;
  const cause = `The kernel would split ${JSON.stringify(formatPlace(split.place))}.`;
  throw new ProbeFailure("EINVAL", cause, "Add the event with -a, which gives the file a link with a plain name.");
}

const REFUSALS: Readonly<Record<string, string>> = {
  EILSEQ: "no instruction starts there",
  ENOENT: "the kernel does not know that symbol or file",
};

/** Adds every event or none. */
export function addProbes(
  probes: readonly ProbeText[],
  options: DefineOptions & { readonly force?: boolean; readonly dryRun?: boolean },
): DefinedSite[] {
  // A tracepoint's name is taken too.
  const existing = (name: string): boolean => readEventId(...(name.split(":") as [string, string])) !== undefined;
  const naming = { existing, renames: options.force === true };
  const sites = defineProbes(new ProbeSubjects(options, true), parseAll(probes), options, naming);
  for (const site of sites) options.explain?.(`Writing event: ${formatDefinition(site)}`);
  try {
    if (!options.dryRun) addEvents(sites);
  } catch (error) {
    if (!(error instanceof DefinitionRefusal)) throw error;
    const reason = (error.reason.startsWith("write:") && REFUSALS[error.code]) || error.reason;
    throw new ProbeFailure(error.code, `Failed to write event '${error.definition}': ${reason}. Nothing was added.`);
  }
  return sites;
}

/** The sites of the events that any of the filters matches, by EVENT or by GROUP:EVENT. */
export function matchingEvents(filters: readonly string[]): Definition[] {
  const tests = filters.map((text) => ({ test: parsed(parseFilter, text), whole: text.includes(":") }));
  return listEvents().filter((site) => tests.some(({ test, whole }) => test(whole ? nameOf(site) : site.event)));
}

/** Gives each event's name once it is gone. Those in use stay, and are named in the error at the end. */
export function* deleteEvents(filters: readonly string[], dryRun = false): Generator<string> {
  const events = byEvent(matchingEvents(filters));
  if (events.size === 0) throw new ProbeFailure("ENOENT", `"${filters.join("|")}" does not hit any event.`);
  const busy: string[] = [];
  for (const [name, sites] of events) {
    try {
      if (!dryRun) removeEvent(sites);
      yield name;
    } catch (error) {
      if (!(error instanceof DefinitionRefusal) || error.code !== "EBUSY") throw error;
      busy.push(name);
    }
  }
  if (busy.length > 0) {
    throw new ProbeFailure(
      "EBUSY",
      `Failed to delete event: ${busy.join(", ")} is in use.`,
      "Stop what is recording it.",
    );
  }
}

/** Kernel events in the form of the kernel's boot configuration: one line for each. */
export function bootconfigOf(definitions: readonly Definition[]): string[] {
  if (definitions.some(({ place }) => place.kind === "file")) {
    throw new ProbeFailure("EINVAL", "Error: --bootconfig doesn't support uprobes.");
  }
  return [...byEvent(definitions).values()].map((sites) => {
    const probes = sites.map((site) => [formatPlace(site.place) + (site.isReturn ? "%return" : ""), ...site.arguments]);
    return `ftrace.event.kprobes.${sites[0]?.event}.probe = ${probes.map((words) => `'${words.join(" ")}'`).join(", ")}`;
  });
}
