/** The timeline as it is shown, in a terminal or on a page: each probe's life, disassembled. */

import type { CodeChange, CodePlace, CodeReport, ShownChange } from "../../model/code.ts";
import { groupBy } from "../../model/groups.ts";
import type { Format } from "../../model/payload.ts";
import type { StreamHeader } from "../../model/records.ts";
import { changedCode } from "./listing.ts";
import { explainChanges } from "./owners.ts";
import type { CodeTimeline } from "./timeline.ts";

/** Every change in time order. The formats say which functions were probed. */
export function changesOf(timeline: CodeTimeline, formats: readonly Format[] = []): CodeChange[] {
  return explainChanges(timeline, new Set(formats.map((format) => format.function)));
}

export function withCode(timeline: CodeTimeline, change: CodeChange): ShownChange {
  return { ...change, oldCode: changedCode(timeline, change, "old"), newCode: changedCode(timeline, change, "new") };
}

/** The jump engine also patches the loader and the C library, to hear of forks, execs and new libraries. */
export function isHook(
  timeline: CodeTimeline,
  { objects }: StreamHeader,
  { address, pid }: CodePlace,
  steps: readonly CodeChange[],
): boolean {
  const object = timeline.symbolAt(address, steps.at(-1)!.time, pid)?.object;
  if (object === undefined || !objects || steps.some(({ gap }) => gap !== undefined)) return false;
  return !objects.some((one) => one.name === object || ("path" in one && one.path === object));
}

export function codeReport(timeline: CodeTimeline, formats: readonly Format[] = []): CodeReport {
  const lives = groupBy(changesOf(timeline, formats), (change) => change.probe);
  const probes = [...lives].flatMap(([place, changes]) =>
    place ? { place, changes: changes.map((change) => withCode(timeline, change)) } : [],
  );
  return { probes, unrelated: lives.get(undefined) ?? [], symbols: timeline.symbols };
}
