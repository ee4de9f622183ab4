/** Reads a stream to its summary, and prints that: the last JSON line, or for a person a notice. */
import type { RecordStream, StreamRecord, Summary } from "../model/records.ts";
import { formatCount, plural } from "../model/units.ts";
import { escapeText } from "./escape.ts";
import { toJson } from "./json.ts";
import { notice, type Output, standardError } from "./output.ts";

export interface ViewOptions {
  readonly json?: boolean;
}

const GAPS_SHOWN = 10;

/** Gives every other record to `take`. There is no summary if the output was closed before it. */
export async function readStream(
  stream: RecordStream,
  out: Pick<Output, "closed">,
  take: (record: Exclude<StreamRecord, Summary>) => void,
): Promise<Summary | undefined> {
  let summary: Summary | undefined;
  for await (const record of stream) {
    if (record.type === "summary") summary = record;
    else take(record);
    if (out.closed) return undefined;
  }
  return summary;
}

function noteEach(verb: string, gaps: readonly string[]): void {
  for (const gap of gaps.slice(0, GAPS_SHOWN)) notice(`sonde: ${verb} ${escapeText(gap)}`);
  if (gaps.length > GAPS_SHOWN)
    notice(`sonde: ${verb} ${formatCount(gaps.length - GAPS_SHOWN)} more, which --json lists`);
}

/** Tells the user what is missing from the results. */
export function noteGaps({ hits, lost, skipped, inexact = [], cut }: Summary): void {
  const { paint } = standardError();
  noteEach(
    "skipped",
    skipped.map((one) => `${one.function}: ${one.reason}`),
  );
  noteEach(
    "may miscount",
    inexact.map((one) => `${one.event}: ${one.reason}`),
  );
  if (lost > 0) notice(paint("red", `sonde: lost ${formatCount(lost)} of ${plural(hits, "hit")}`));
  if (cut) notice(paint("yellow", "sonde: the recording is cut short; this is everything before the cut"));
}

export function showSummary(summary: Summary | undefined, out: Output, { json }: ViewOptions): void {
  if (summary && json) out.line(toJson(summary));
  out.flush();
  if (!summary || json || out.closed) return;
  noteGaps(summary);
  const engine = summary.engine === undefined ? "" : `, ${escapeText(summary.engine)} engine`;
  notice(
    standardError().paint("dim", `sonde: ${plural(summary.hits, "hit")} at ${plural(summary.sites, "site")}${engine}`),
  );
}
