/** Adds, lists and removes the kernel's lasting probe events. */

import {
  DefinitionRefusal,
  type ProbeKind,
  readDefinitions,
  TEMPORARY_GROUP,
  writeDefinitions,
} from "../../linux/tracefs.ts";
import { groupBy } from "../../model/groups.ts";
import { aliased, removeAliases, unaliased } from "./aliases.ts";
import { isBusy } from "./busy.ts";
import { type Definition, formatDefinition, kindOf, nameOf, parseDefinition } from "./definition.ts";

const KINDS: readonly ProbeKind[] = ["kprobe", "uprobe"];
const ENDING_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Without those that a running view has made for itself. */
export function listEvents(): Definition[] {
  return KINDS.flatMap((kind) => readDefinitions(kind).flatMap((line) => parseDefinition(kind, line) ?? []))
    .filter(({ group }) => !group.startsWith(TEMPORARY_GROUP))
    .map(unaliased);
}

/**
 * Removes an event, given all its sites.
 * @throws DefinitionRefusal with EBUSY while it is being recorded
 */
export function removeEvent(sites: readonly Definition[]): void {
  const [first] = sites;
  if (!first) return;
  const command = `-:${first.group}/${first.event}`;
  if (sites.length > 1 && isBusy(sites)) throw new DefinitionRefusal(command, "EBUSY", "it is in use");
  writeDefinitions(kindOf(first), [command]);
  removeAliases(first);
}

/** The sites of each event, by GROUP:EVENT. */
export function byEvent(definitions: readonly Definition[]): Map<string, Definition[]> {
  return groupBy(definitions, nameOf);
}

/**
 * Adds every site or none. No event of these names may exist yet.
 * @throws DefinitionRefusal once what was added is gone again
 */
export function addEvents(definitions: readonly Definition[]): void {
  const added: Definition[] = [];
  // A signal that has a listener waits for the event loop, so it cannot end the batch halfway.
  const hold = (): void => {};
  for (const signal of ENDING_SIGNALS) process.on(signal, hold);
  try {
    for (const definition of definitions) {
      writeDefinitions(kindOf(definition), [formatDefinition(aliased(definition))]);
      added.push(definition);
    }
  } catch (error) {
    for (const sites of byEvent(added).values()) removeUnlessBusy(sites);
    removeAliases(definitions[added.length]!);
    throw error;
  } finally {
    for (const signal of ENDING_SIGNALS) process.off(signal, hold);
  }
}

/** An event that somebody enabled in the meantime must not keep the others from going. */
function removeUnlessBusy(sites: readonly Definition[]): void {
  try {
    removeEvent(sites);
  } catch (error) {
    if (!(error instanceof DefinitionRefusal)) throw error;
  }
}
