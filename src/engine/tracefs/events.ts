/** Adds, lists and removes the kernel's lasting probe events. */
import { DefinitionRefusal, type ProbeKind, readDefinitions, writeDefinitions } from "../../linux/tracefs.ts";
import { type Definition, formatDefinition, kindOf, nameOf, parseDefinition } from "./definition.ts";

const KINDS: readonly ProbeKind[] = ["kprobe", "uprobe"];
const ENDING_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

export function listEvents(): Definition[] {
  return KINDS.flatMap((kind) => readDefinitions(kind).flatMap((line) => parseDefinition(kind, line) ?? []));
}

/** Removes all sites of the event. @throws DefinitionRefusal, with EBUSY while it is being recorded */
export function removeEvent(event: Definition): void {
  writeDefinitions(kindOf(event), [`-:${event.group}/${event.event}`]);
}

/**
 * Adds every site or none. No event of these names may exist yet.
 * @throws DefinitionRefusal once what was added is gone again
 */
export function addEvents(definitions: readonly Definition[]): void {
  const lines = definitions.map(formatDefinition);
  const added = new Map<string, Definition>();
  // A signal that has a listener waits for the event loop, so it cannot end the batch halfway.
  const hold = (): void => {};
  for (const signal of ENDING_SIGNALS) process.on(signal, hold);
  try {
    definitions.forEach((definition, index) => {
      writeDefinitions(kindOf(definition), [lines[index]!]);
      added.set(nameOf(definition), definition);
    });
  } catch (error) {
    for (const event of added.values()) removeUnlessBusy(event);
    throw error;
  } finally {
    for (const signal of ENDING_SIGNALS) process.off(signal, hold);
  }
}

/** An event that somebody enabled in the meantime must not keep the others from going. */
function removeUnlessBusy(event: Definition): void {
  try {
    removeEvent(event);
  } catch (error) {
    if (!(error instanceof DefinitionRefusal)) throw error;
  }
}
