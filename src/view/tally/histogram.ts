/** A tally's amounts as text: its percentiles, and a bar for each range. */
import type { Tally } from "../../model/records.ts";
import { formatCount } from "../../model/units.ts";
import { escapeText } from "../escape.ts";
import { alignRows, bar } from "../layout.ts";
import type { Paint } from "../terminal.ts";
import { type Amounts, histogramRows, percentiles } from "./distribution.ts";
import { keyTexts } from "./table.ts";

const BAR_WIDTH = 40;
const ROWS = 16;

/** The event, and each value of the key with its name. */
export function tallyTitle(tally: Tally, names: readonly string[], paint: Paint): string {
  const keys = keyTexts(tally).map(
    (text, index) => paint("cyan", names[index] ? `${escapeText(names[index])}=` : "") + text,
  );
  return [paint("bold", escapeText(tally.event)), ...keys].join(" ");
}

export function statistics(amounts: Amounts): Record<"min" | "p50" | "p90" | "p99" | "max", number> {
  return { min: Number(amounts.min), ...percentiles(amounts), max: Number(amounts.max) };
}

export function histogramLines(amounts: Amounts, format: (amount: number) => string, paint: Paint): string[] {
  const figures = Object.entries(statistics(amounts)).map(
    ([name, amount]) => `${paint("dim", name)} ${format(amount)}`,
  );
  const rows = histogramRows(amounts, ROWS);
  const fullest = Math.max(...rows.map((row) => row.count));
  const cells = rows.flatMap(({ from, to, count }, index) => {
    // A run of empty rows shows as one.
    if (count === 0 && rows[index - 1]!.count === 0) return [];
    if (count === 0 && rows[index + 1]!.count === 0) return [["", paint("dim", "⋮")]];
    const range = to === from + 1 ? ["", "", format(from)] : [format(from), paint("dim", "–"), format(to - 1)];
    return [[...range, formatCount(count), paint("green", bar(count / fullest, BAR_WIDTH))]];
  });
  return [figures.join("   "), ...alignRows(cells, "rlrrl")].map((line) => `  ${line}`);
}
