/** Tallies as rows: one number for each key, with a bar. */
import type { Stack, Tally } from "../../model/records.ts";
import { formatCount, formatShare } from "../../model/units.ts";
import { escapeText } from "../escape.ts";
import { stackFields, toJson } from "../json.ts";
import { aligner, bar } from "../layout.ts";
import { remembering } from "../lines.ts";
import type { Paint } from "../terminal.ts";
import { frameName, stackLines, valueText } from "../values.ts";

const BAR_WIDTH = 20;

/** The widths of the columns come from so many rows, so that the rest can be printed one by one. */
export const ROWS_MEASURED = 2000;

/** The number that a tally is kept for. */
export function figureOf({ shows, amounts, count }: Tally): number | bigint {
  if (!amounts || shows === undefined || shows === "histogram") return count;
  return shows === "sum" ? amounts.total : amounts[shows];
}

function compare<Item>(a: Item, b: Item): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

const stackText = remembering((stack: Stack) => stack.map(frameName).join());

function compareKeys(a: Tally, b: Tally): number {
  for (let index = 0; index < a.key.length; index++) {
    const [one, other = null] = [a.key[index], b.key[index]];
    const areAlike = typeof one === typeof other && typeof one !== "object";
    const order = areAlike ? compare<unknown>(one, other) : compare(toJson(one), toJson(other));
    if (order !== 0) return order;
  }
  return compare(stackText(a.stack ?? []), stackText(b.stack ?? []));
}

/** The largest first. Ties are in an order that does not depend on the source. */
export function sortTallies<Row extends Tally>(rows: readonly Row[], figure: (row: Row) => number | bigint): Row[] {
  return rows.toSorted((a, b) => compare(figure(b), figure(a)) || compare(a.event, b.event) || compareKeys(a, b));
}

export function keyTexts({ key, keyTypes, truncated }: Tally): string[] {
  return key.map((value, index) => valueText(value, keyTypes[index]) + (truncated?.includes(index) ? "…" : ""));
}

export function countRecord({ event, key, truncated, count, inexact, stack }: Tally): object {
  return { type: "count", event, key, truncated, count, inexact, stack: stack && stackFields(stack) };
}

/** Sorted tallies that all show the same kind of number. */
export function* tableLines(tallies: readonly Tally[], names: readonly string[], paint: Paint): Generator<string> {
  const shows = tallies[0]?.shows ?? "count";
  const sizeOf = (tally: Tally) => Math.abs(Number(figureOf(tally)));
  const whole = tallies.reduce((sum, tally) => sum + sizeOf(tally), 0);
  const largest = tallies.reduce((most, tally) => Math.max(most, sizeOf(tally)), 0);
  const keys = tallies.reduce((longest, tally) => Math.max(longest, tally.key.length), names.length);
  const titles = Array.from({ length: keys }, (_, index) => escapeText(names[index] ?? "key"));
  const heading = [shows, "", "", "event", ...titles].map((title) => paint("dim", title));
  const cellsOf = (tally: Tally): string[] => [
    (tally.inexact ? "~" : "") + formatCount(figureOf(tally)),
    paint("dim", shows === "count" || shows === "sum" ? formatShare(sizeOf(tally), whole) : ""),
    paint("green", bar(sizeOf(tally) / largest, BAR_WIDTH)),
    paint("bold", escapeText(tally.event)),
    ...keyTexts(tally),
  ];
  const align = aligner([heading, ...tallies.slice(0, ROWS_MEASURED).map(cellsOf)], `rrll${"l".repeat(keys)}`);
  yield align(heading);
  for (const tally of tallies) {
    yield align(cellsOf(tally));
    if (tally.stack) yield* [...stackLines(tally.stack, paint).map((frame) => `        ${frame}`), ""];
  }
}

/** Adds an empty tally for each of the events that has none. */
export function withUnhit(tallies: readonly Tally[], events: Iterable<string>): Tally[] {
  const unhit = new Set(events);
  for (const { event } of tallies) unhit.delete(event);
  return [...tallies, ...[...unhit].map((event) => ({ event, key: [], keyTypes: [], count: 0 }))];
}
