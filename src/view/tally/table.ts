/** Tallies as rows: one number for each key, with a bar. */
import type { Tally } from "../../model/records.ts";
import { formatCount, formatShare } from "../../model/units.ts";
import { escapeText } from "../escape.ts";
import { stackFields, toJson } from "../json.ts";
import { alignRows, bar } from "../layout.ts";
import type { Paint } from "../terminal.ts";
import { stackLines, valueText } from "../values.ts";

const BAR_WIDTH = 20;

/** The number that a tally is kept for. */
export function figureOf({ shows, amounts, count }: Tally): number | bigint {
  if (!amounts || shows === undefined || shows === "histogram") return count;
  return shows === "sum" ? amounts.total : amounts[shows];
}

function compare<Item>(a: Item, b: Item): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/** The largest first. Ties are in an order that does not depend on the source. */
export function sortTallies(tallies: readonly Tally[], figure: (tally: Tally) => number | bigint): Tally[] {
  const byKey = (a: Tally, b: Tally): number => {
    for (const [index, one] of a.key.entries()) {
      const other = b.key[index] ?? null;
      const order =
        typeof one === typeof other && typeof one !== "object"
          ? compare(one, other)
          : compare(toJson(one), toJson(other));
      if (order !== 0) return order;
    }
    return compare(toJson(a.stack ?? null), toJson(b.stack ?? null));
  };
  return tallies.toSorted((a, b) => compare(figure(b), figure(a)) || compare(a.event, b.event) || byKey(a, b));
}

export function keyTexts({ key, keyTypes }: Tally): string[] {
  return key.map((value, index) => valueText(value, keyTypes[index]));
}

export function countRecord({ event, key, count, stack }: Tally): object {
  return { type: "count", event, key, count, stack: stack && stackFields(stack) };
}

/** The first `most` of sorted tallies that all show the same kind of number. */
export function tableLines(tallies: readonly Tally[], names: readonly string[], paint: Paint, most: number): string[] {
  const shows = tallies[0]?.shows ?? "count";
  const sizes = tallies.map((tally) => Math.abs(Number(figureOf(tally))));
  const whole = sizes.reduce((sum, size) => sum + size, 0);
  const largest = sizes.reduce((a, b) => Math.max(a, b), 0);
  const adds = shows === "count" || shows === "sum";
  const keys = tallies.reduce((longest, tally) => Math.max(longest, tally.key.length), 0);
  const titles = Array.from({ length: keys }, (_, index) => escapeText(names[index] ?? "key"));
  const rows = tallies
    .slice(0, most)
    .map((tally, index) => [
      formatCount(figureOf(tally)),
      paint("dim", adds ? formatShare(sizes[index]!, whole) : ""),
      paint("green", bar(sizes[index]! / largest, BAR_WIDTH)),
      paint("bold", escapeText(tally.event)),
      ...keyTexts(tally),
    ]);
  const heading = [shows, "", "", "event", ...titles].map((title) => paint("dim", title));
  return alignRows([heading, ...rows], `rrll${"l".repeat(keys)}`).flatMap((line, index) => {
    const stack = tallies[index - 1]?.stack;
    return stack ? [line, ...stackLines(stack, paint).map((frame) => `        ${frame}`), ""] : line;
  });
}

/** Adds an empty tally for each of the events that has none. */
export function withUnhit(tallies: readonly Tally[], events: Iterable<string>): Tally[] {
  const unhit = new Set(events);
  for (const { event } of tallies) unhit.delete(event);
  return [...tallies, ...[...unhit].map((event) => ({ event, key: [], keyTypes: [], count: 0 }))];
}
