/** `sonde run`: the hits that handlers emit as they come, and at the end whatever they tallied. */
import type { RecordStream, Tally } from "../model/records.ts";
import { formatCount, plural } from "../model/units.ts";
import { groupBy } from "./labels.ts";
import type { Output } from "./output.ts";
import { amountFields } from "./tally/distribution.ts";
import { histogramLines, tallyTitle } from "./tally/histogram.ts";
import { runTallyView, type TallyOptions } from "./tally/live.ts";
import { countRecord, figureOf, sortTallies, tableLines } from "./tally/table.ts";
import type { Paint } from "./terminal.ts";
import { hitPrinter } from "./trace.ts";

function byEvent(tallies: readonly Tally[]): Tally[][] {
  return [...groupBy(tallies, (tally) => tally.event).values()].map((group) => sortTallies(group, figureOf));
}

/** Each is a `count` record. One with amounts has the number that it was kept for as well. */
function tallyRecord(tally: Tally): object {
  const { shows, amounts } = tally;
  if (!amounts || !shows) return countRecord(tally);
  return { ...countRecord(tally), ...(shows === "histogram" ? amountFields(amounts) : { [shows]: figureOf(tally) }) };
}

function eventLines(tallies: readonly Tally[], paint: Paint, most: number): string[] {
  if (tallies[0]?.shows !== "histogram") return tableLines(tallies, [], paint, most);
  return tallies
    .slice(0, most)
    .flatMap((tally) => [
      `${tallyTitle(tally, [], paint)}  ${plural(tally.count, "value")}`,
      ...(tally.amounts && tally.count > 0 ? histogramLines(tally.amounts, formatCount, paint) : []),
    ]);
}

export async function showRun(stream: RecordStream, out: Output, options: TallyOptions): Promise<void> {
  await runTallyView(stream, out, options, {
    take: hitPrinter(stream.header, out, options),
    gathered: () => ({ tallies: [], unfinished: new Map() }),
    records: ({ tallies }) => byEvent(tallies).flat().map(tallyRecord),
    lines: ({ tallies }, most) =>
      byEvent(tallies).flatMap((group, index) => [...(index > 0 ? [""] : []), ...eventLines(group, out.paint, most)]),
  });
}
