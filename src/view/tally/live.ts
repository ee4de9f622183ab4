/** Runs a view of tallies: redrawn on a terminal or printed at intervals while they grow, then once for good. */

import type { HitBatch, RecordStream, Tallies } from "../../model/records.ts";
import { toJson } from "../json.ts";
import type { Output } from "../output.ts";
import { readStream, showSummary, type ViewOptions } from "../summary.ts";
import { REDRAW_SECONDS } from "../terminal.ts";
import type { Grouping } from "./groups.ts";
import { Panel } from "./panel.ts";

export interface TallyOptions extends ViewOptions, Grouping {
  /** The source is no recording: its values were checked, and a terminal is redrawn while it runs. */
  readonly live?: boolean;
  /** Seconds between printings of everything so far. The source must send `Tallies` at least as often. */
  readonly interval?: number;
}

export interface TallyView {
  take(batch: HitBatch): void;
  /** The tallies of the hits that were taken. */
  gathered(): Omit<Tallies, "type">;
  records(tallies: Omit<Tallies, "type">): Iterable<object>;
  lines(tallies: Omit<Tallies, "type">): Iterable<string>;
}

/** Timers fire a little early or late, and a source's own timer must not just miss each turn. */
const SLACK = 0.9;

export async function runTallyView(
  stream: RecordStream,
  out: Output,
  options: TallyOptions,
  view: TallyView,
): Promise<void> {
  const redraws = options.live && out.terminal && !options.json;
  const period = options.live ? (options.interval ?? (redraws ? REDRAW_SECONDS : Infinity)) : Infinity;
  const started = process.uptime();
  let shown = started;
  let latest: Tallies | undefined;

  const print = (elapsed?: number): void => {
    const tallies = latest ?? view.gathered();
    if (options.json)
      for (const record of view.records(tallies)) out.line(toJson(elapsed ? { ...record, elapsed } : record));
    else for (const line of view.lines(tallies)) out.line(line);
  };
  const showSoFar = (panel: Panel | undefined): void => {
    const elapsed = shown - started;
    const heading = out.paint("dim", `after ${elapsed.toFixed(1)} s`);
    if (panel) {
      panel.draw(heading, view.lines(latest ?? view.gathered()));
      return;
    }
    if (!options.json) out.line(heading);
    print(Math.round(elapsed * 1e9));
    if (!options.json) out.line();
    out.flush();
  };

  const panel = redraws ? new Panel(out, stream.header.command !== undefined) : undefined;
  const summary = await readStream(stream, out, (record) => {
    if (record.type === "hits") view.take(record);
    else if (record.type === "tallies") latest = record;
    if (process.uptime() - shown < period * SLACK) return;
    shown = process.uptime();
    showSoFar(panel);
  }).finally(() => panel?.remove());
  print();
  showSummary(summary, out, options);
}
