/** The library: see docs/library.md. Each function loads its part of sonde when it is first called. */

import type { Finding, Listed } from "../model/listing.ts";
import type { Plan } from "../model/plan.ts";
import type { RecordStream, Summary } from "../model/records.ts";
import type { CodeHistory } from "./code.ts";
import { type LiveOptions, type LookupOptions, type ProbeList, requestOf, scopedProbes, targeted } from "./options.ts";
import type { ListedSite } from "./probe/list.ts";
import type { Recording, RecordingOptions } from "./recording.ts";
import type { ScriptOptions } from "./script-loading.ts";
import type { ScriptSession } from "./script-session.ts";
import type { Session, ViewRequest } from "./session.ts";
import type { ShowOptions, ViewName } from "./show.ts";
import { keepOutputBlocking } from "./standard-streams.ts";

export {
  counts,
  emit,
  every,
  histogram,
  maxima,
  minima,
  onEnd,
  probe,
  stop,
  sums,
  table,
  tracepoint,
} from "../handlers/script/declare.ts";
export type * from "../handlers/script/types.ts";
export type { Decoded } from "../model/decode.ts";
export { SondeError } from "../model/errors.ts";
export type { Hit } from "../model/hits.ts";
export type { Site } from "../model/plan.ts";
export type { Stack, StackFrame, StreamRecord, Tally } from "../model/records.ts";
export { hits, type Results, results } from "./reading.ts";
export type {
  CodeHistory,
  Finding,
  Listed,
  LiveOptions,
  Plan,
  Recording,
  RecordStream,
  ScriptSession,
  Session,
  Summary,
};

export type SessionOptions = ProbeList & LiveOptions & ViewRequest;

/** Finds the sites and values of probes, as `--dry-run` does. It starts and touches nothing. */
export async function resolvePlan(options: ProbeList & LookupOptions & ViewRequest): Promise<Plan> {
  const { planView } = await import("./session.ts");
  return (await planView({ ...requestOf(options), dryRun: true })).plan;
}

/** Places probes. A command starts when the session is first read. */
export async function startSession(options: SessionOptions): Promise<Session> {
  if (options.command) keepOutputBlocking();
  return (await import("./session.ts")).startSession({
    mappings: (options.collect ?? "hits") === "hits",
    ...targeted(requestOf(options)),
  });
}

/** What `sonde run` does. The script's callbacks run while the session is read. */
export async function startScript(path: string, options: LiveOptions & ScriptOptions): Promise<ScriptSession> {
  return (await import("./script.ts")).startScript(path, targeted(requestOf(options)));
}

/** Opens a perf.data of sonde's or perf's. */
export async function openRecording(path: string, options: RecordingOptions = {}): Promise<Recording> {
  return (await import("./recording.ts")).openRecording(path, options);
}

/** Reads a source to its end, into a perf.data. */
export async function writeRecording(source: RecordStream, path: string): Promise<Summary> {
  return (await import("./recording.ts")).writeRecording(source, path);
}

/** Reads a source to its end, and writes a view or an export of it as the command line does. */
export async function show(source: RecordStream, view: ViewName, options: ShowOptions = {}): Promise<void> {
  return (await import("./show.ts")).show(source, view, options);
}

/** The code timeline of a recording that was made with `code`. */
export async function openCodeHistory(path: string): Promise<CodeHistory> {
  return (await import("./code.ts")).openCodeHistory(path);
}

/** The functions, or with a leading `%` the markers, that match. */
export async function list(glob: string, options: LookupOptions): Promise<Listed[]> {
  const parts: (readonly Listed[])[] = [];
  for await (const part of (await import("./list.ts")).listProbeable(requestOf(options), glob)) parts.push(part);
  return parts.flat();
}

/** The text of the `.d.ts` file that `sonde types` writes. */
export async function declareTypes(options: ProbeList & LookupOptions): Promise<string> {
  return (await import("./types.ts")).declareTypes(requestOf(options));
}

/** Defines lasting kernel events, all or none, as `sonde probe` does. Gives each as GROUP:EVENT. */
export async function addEvents(options: ProbeList & LookupOptions): Promise<string[]> {
  const { addProbes, nameOf } = await import("./probe/index.ts");
  return [...new Set(addProbes(scopedProbes(options), { notify() {}, ...options }).map(nameOf))];
}

export async function listEvents(glob = "*"): Promise<ListedSite[]> {
  return (await import("./probe/list.ts")).listProbes([glob], { notify() {} });
}

/** Gives the names of those that it deleted. */
export async function deleteEvents(glob: string): Promise<string[]> {
  return [...(await import("./probe/index.ts")).deleteEvents([glob])];
}

/** What works on this machine for this user, and how to fix what does not. */
export async function doctor(): Promise<Finding[]> {
  return (await import("./doctor.ts")).examine();
}
