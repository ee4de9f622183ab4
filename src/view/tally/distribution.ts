/** What the buckets of a tally say: percentiles, and rows coarse enough to draw. */
import { bucketStart, SUB_BUCKET_BITS } from "../../model/histogram.ts";
import type { Tally } from "../../model/records.ts";

export type Amounts = NonNullable<Tally["amounts"]>;

/** `to` is the first amount that is not in it. */
export interface Range {
  readonly from: number;
  readonly to: number;
  count: number;
}

/** In order, without the empty ones. */
export function bucketRanges({ buckets }: Amounts): Range[] {
  return [...buckets]
    .filter(([, count]) => count > 0)
    .sort(([a], [b]) => a - b)
    .map(([bucket, count]) => ({ from: bucketStart(bucket), to: bucketStart(bucket + 1), count }));
}

/** By nearest rank: the middle of the bucket of the least amount that so many percent do not exceed. */
export function percentiles(amounts: Amounts): { p50: number; p90: number; p99: number } {
  const ranges = bucketRanges(amounts);
  const count = ranges.reduce((sum, range) => sum + range.count, 0);
  const at = (percent: number): number => {
    let left = Math.ceil((count * percent) / 100);
    const found = ranges.find((range) => {
      left -= range.count;
      return left <= 0;
    });
    const middle = found ? Math.floor((found.from + found.to - 1) / 2) : 0;
    return Math.min(Number(amounts.max), Math.max(Number(amounts.min), middle));
  };
  return { p50: at(50), p90: at(90), p99: at(99) };
}

/** Rows that split each power of two into 2^bits, the empty ones between them too. */
function rowsOf(ranges: readonly Range[], bits: number): Range[] {
  const rowAt = (amount: number): Range => {
    const width = 2 ** Math.max(0, Math.floor(Math.log2(amount)) - bits);
    const from = Math.floor(amount / width) * width;
    return { from, to: from + width, count: 0 };
  };
  const rows: Range[] = [];
  for (const { from, count } of ranges) {
    while ((rows.at(-1)?.to ?? 0) <= from) rows.push(rowAt(rows.at(-1)?.to ?? from));
    rows.at(-1)!.count += count;
  }
  return rows;
}

/** The finest rows of which there are at most `most`, or else one for each power of two. */
export function histogramRows(amounts: Amounts, most: number): Range[] {
  const ranges = bucketRanges(amounts);
  let rows = rowsOf(ranges, 0);
  for (let bits = 1; bits <= SUB_BUCKET_BITS; bits++) {
    const finer = rowsOf(ranges, bits);
    if (finer.length > most) break;
    rows = finer;
  }
  return rows;
}

/** The fields of a `latency` record that describe the amounts. */
export function amountFields(amounts: Amounts): object {
  const { total, min, max } = amounts;
  return { total, min, ...percentiles(amounts), max, buckets: bucketRanges(amounts) };
}
