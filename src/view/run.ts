/** `sonde run`: the hits that handlers emit as they come, and at the end whatever they tallied. */
import { groupBy } from "../model/groups.ts";
import type { RecordStream, Tally } from "../model/records.ts";
import { formatCount, plural } from "../model/units.ts";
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

function* tallyLines(tallies: readonly Tally[], paint: Paint): Generator<string> {
  for (const [index, group] of byEvent(tallies).entries()) {
    if (index > 0) yield "";
    if (group[0]!.shows !== "histogram") yield* tableLines(group, [], paint);
    else {
      for (const tally of group) {
        yield `${tallyTitle(tally, [], paint)}  ${plural(tally.count, "value")}`;
        if (tally.amounts && tally.count > 0) yield* histogramLines(tally.amounts, formatCount, paint);
      }
    }
  }
}

export async function showRun(stream: RecordStream, out: Output, options: TallyOptions): Promise<void> {
  await runTallyView(stream, out, options, {
    take: hitPrinter(stream.header, out, options),
    gathered: () => ({ tallies: [], unfinished: new Map() }),
    records: ({ tallies }) => byEvent(tallies).flat().map(tallyRecord),
    lines: ({ tallies }) => tallyLines(tallies, out.paint),
  });
}
