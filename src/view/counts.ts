/** `sonde count`: hits for each event, key or stack. */
import { SondeError } from "../model/errors.ts";
import { inexactMarker } from "../model/inexact.ts";
import { requireRecorded } from "../model/lookup.ts";
import type { RecordStream, Tally } from "../model/records.ts";
import { plural } from "../model/units.ts";
import type { Output } from "./output.ts";
import { Groups } from "./tally/groups.ts";
import { runTallyView, type TallyOptions } from "./tally/live.ts";
import { countRecord, figureOf, sortTallies, tableLines, withUnhit } from "./tally/table.ts";

/** More events than this without a hit, as a glob leaves, take one line together. */
const UNHIT_SHOWN = 5;

export async function showCounts(stream: RecordStream, out: Output, options: TallyOptions): Promise<void> {
  const { formats } = stream.header;
  const { by = [], stack, live } = options;
  if (!live) requireRecorded(formats, by);
  const groups = new Groups(formats, options);
  const events = by.length > 0 || stack ? [] : formats.map((format) => format.event);
  const marked = inexactMarker(formats);
  const rows = (tallies: readonly Tally[]) => sortTallies(withUnhit(tallies, events).map(marked), figureOf);
  await runTallyView(stream, out, options, {
    take(batch) {
      if (stack && !batch.stacks && batch.length > 0) {
        throw new SondeError("the recording has no call stacks", "Record it again with --stack.");
      }
      for (let hit = 0; hit < batch.length; hit++) groups.of(batch, hit).count++;
    },
    gathered: () => ({ tallies: groups.tallies(), unfinished: new Map() }),
    *records({ tallies }) {
      for (const tally of rows(tallies)) yield countRecord(tally);
    },
    *lines({ tallies }) {
      const all = rows(tallies);
      const unhit = all.filter((tally) => tally.count === 0).length;
      yield* tableLines(unhit > UNHIT_SHOWN ? all.slice(0, -unhit) : all, by, out.paint);
      if (unhit > UNHIT_SHOWN) yield out.paint("dim", `${plural(unhit, "event")} had no hits`);
    },
  });
}
