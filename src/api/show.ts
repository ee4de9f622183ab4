/** The command line's views and exports, by name. */
import { SondeError } from "../model/errors.ts";
import type { RecordStream } from "../model/records.ts";
import { showCounts } from "../view/counts.ts";
import type { Weight } from "../view/export/exporter.ts";
import { EXPORT_FORMATS, type ExportName, exportRecording } from "../view/export/index.ts";
import { showGraph } from "../view/graph.ts";
import { showLatency } from "../view/latency.ts";
import { openOutput } from "../view/output.ts";
import { showRun } from "../view/run.ts";
import { showTrace } from "../view/trace.ts";

const VIEWS = { trace: showTrace, count: showCounts, latency: showLatency, graph: showGraph, run: showRun };

export type ViewName = keyof typeof VIEWS | ExportName;

/** As the command line's options of the same names. */
export interface ShowOptions {
  readonly output?: string;
  readonly json?: boolean;
  readonly by?: readonly string[];
  readonly stack?: boolean;
  readonly calls?: boolean;
  readonly weight?: Weight;
}

export async function show(source: RecordStream, view: ViewName, options: ShowOptions): Promise<void> {
  const names = Object.keys({ ...VIEWS, ...EXPORT_FORMATS });
  if (!names.includes(view)) throw new SondeError(`there is no view ${view}`, `Name one of ${names.join(", ")}.`);
  using out = openOutput(options.output);
  if (view in VIEWS) await VIEWS[view as keyof typeof VIEWS](source, out, { ...options, live: "stop" in source });
  else await exportRecording(source, out, view as ExportName, options.weight);
}
