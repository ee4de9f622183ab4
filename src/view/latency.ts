/** `sonde latency`: how long the calls of each function take. */
import { requireRecorded } from "../model/lookup.ts";
import type { RecordStream, Tallies, Tally } from "../model/records.ts";
import { formatCount, formatDuration, plural } from "../model/units.ts";
import { tallyDurations } from "./calls/durations.ts";
import { CallPairing } from "./calls/pairing.ts";
import { requireReturns } from "./calls/roles.ts";
import { stackFields } from "./json.ts";
import { aligner } from "./layout.ts";
import type { Output } from "./output.ts";
import { amountFields } from "./tally/distribution.ts";
import type { Group } from "./tally/groups.ts";
import { histogramLines, statistics, tallyTitle } from "./tally/histogram.ts";
import { runTallyView, type TallyOptions } from "./tally/live.ts";
import { ROWS_MEASURED, sortTallies, withUnhit } from "./tally/table.ts";
import type { Paint } from "./terminal.ts";
import { stackLines } from "./values.ts";

/** With more rows than this, a table has them all and only the first get a histogram. */
const HISTOGRAMS = 4;

type Row = Tally & { readonly unfinished: number };

/** Unfinished calls have no key, so under `--by` they get a row of their own. */
function rowsOf({ tallies, unfinished }: Omit<Tallies, "type">, events: readonly string[]): Row[] {
  const isKeyed = (tally: Tally) => tally.key.length > 0 || tally.stack !== undefined;
  const open = [...unfinished].filter(([, count]) => count > 0).map(([event]) => event);
  const whole = withUnhit(
    tallies.filter((tally) => !isKeyed(tally)),
    [...events, ...open],
  );
  const rows = [...tallies.filter(isKeyed), ...whole].map((tally): Row => {
    const { event, key, keyTypes, truncated, stack, count } = tally;
    const amounts = count > 0 ? tally.amounts : undefined;
    return {
      event,
      key,
      keyTypes,
      truncated,
      stack,
      count,
      amounts,
      unfinished: isKeyed(tally) ? 0 : (unfinished.get(event) ?? 0),
    };
  });
  return sortTallies(rows, (row) => row.amounts?.total ?? -1n);
}

function latencyRecord({ event, key, truncated, stack, count, unfinished, amounts }: Row): object {
  const described = amounts ? amountFields(amounts) : { total: 0, buckets: [] };
  return {
    type: "latency",
    event,
    key: key.length > 0 ? key : undefined,
    truncated,
    count,
    unfinished,
    ...described,
    stack: stack && stackFields(stack),
  };
}

function blockLines(row: Row, by: readonly string[], paint: Paint): string[] {
  const { count, unfinished, amounts, stack = [] } = row;
  const total = amounts ? `, ${formatDuration(Number(amounts.total))} in all` : "";
  const open = unfinished > 0 ? paint("yellow", `, ${formatCount(unfinished)} unfinished`) : "";
  return [
    `${tallyTitle(row, by, paint)}  ${plural(count, "call")}${total}${open}`,
    ...stackLines(stack, paint).map((frame) => `        ${frame}`),
    ...(amounts ? histogramLines(amounts, formatDuration, paint) : []),
  ];
}

function* overviewLines(rows: readonly Row[], by: readonly string[], paint: Paint): Generator<string> {
  const heading = ["calls", "total", "min", "p50", "p90", "p99", "max", "event"].map((title) => paint("dim", title));
  const figuresOf = ({ amounts }: Row) => amounts && [Number(amounts.total), ...Object.values(statistics(amounts))];
  const cellsOf = (row: Row): string[] => [
    formatCount(row.count),
    ...(figuresOf(row)?.map(formatDuration) ?? Array(6).fill("-")),
    tallyTitle(row, by, paint) +
      (row.unfinished > 0 ? paint("yellow", `  (${formatCount(row.unfinished)} unfinished)`) : ""),
  ];
  const align = aligner([heading, ...rows.slice(0, ROWS_MEASURED).map(cellsOf)], "rrrrrrrl");
  yield align(heading);
  for (const row of rows) yield align(cellsOf(row));
}

function* latencyLines(all: readonly Row[], { by = [], stack }: TallyOptions, paint: Paint): Generator<string> {
  const rows = all.length > HISTOGRAMS ? all.filter((row) => row.count + row.unfinished > 0) : all;
  const hasOverview = rows.length > HISTOGRAMS && !stack;
  if (hasOverview) yield* overviewLines(rows, by, paint);
  for (const [index, row] of (hasOverview ? rows.slice(0, HISTOGRAMS) : rows).entries()) {
    if (hasOverview || index > 0) yield "";
    yield* blockLines(row, by, paint);
  }
  if (all.length > rows.length) yield paint("dim", `${plural(all.length - rows.length, "event")} had no calls`);
}

export async function showLatency(stream: RecordStream, out: Output, options: TallyOptions): Promise<void> {
  const { header } = stream;
  const { by = [], stack, live } = options;
  if (!live) {
    requireReturns(header);
    requireRecorded(header.formats, by);
  }
  const durations = tallyDurations(header, options);
  const pairing = new CallPairing<Group>(header, {
    enter(call, batch, hit) {
      call.data = durations.enter(batch, hit);
    },
    leave: (call, duration, batch, hit) => durations.leave(call.data!, duration, batch, hit),
  });
  const returns =
    by.length > 0 || stack ? [] : header.formats.flatMap((format, index) => (format.kind === "return" ? index : []));
  const events = returns.map((index) => (live ? header.formats[index]! : pairing.roleOf(index)).event);
  await runTallyView(stream, out, options, {
    take: (batch) => pairing.take(batch),
    gathered: durations.gathered,
    records: (tallies) => rowsOf(tallies, events).map(latencyRecord),
    lines: (tallies) => latencyLines(rowsOf(tallies, events), options, out.paint),
  });
}
