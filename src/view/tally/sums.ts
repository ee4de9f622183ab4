/** The total, the extremes and the histogram of one tally's amounts. */
import { bucketOf } from "../../model/histogram.ts";
import type { Tally } from "../../model/records.ts";

/** Up to this many amounts, listing their buckets takes less room than a count for every bucket in their range. */
const MOST_LISTED = 256;

export class Sums {
  private total = 0;
  /** What was moved out of `total` to keep it exact. */
  private carried = 0n;
  private min = Infinity;
  private max = 0;
  private listed: number[] | undefined = [];
  /** From the bucket `first` on. */
  private readonly counts: number[] = [];
  private first = 0;

  add(amount: number): void {
    this.total += amount;
    if (this.total > 2 ** 52) [this.carried, this.total] = [this.carried + BigInt(this.total), 0];
    if (amount < this.min) this.min = amount;
    if (amount > this.max) this.max = amount;
    if (!this.listed) this.count(bucketOf(amount));
    else if (this.listed.push(bucketOf(amount)) > MOST_LISTED) {
      for (const bucket of this.listed) this.count(bucket);
      this.listed = undefined;
    }
  }

  amounts(): Tally["amounts"] {
    const buckets = new Map<number, number>();
    for (const [index, count] of this.counts.entries()) if (count > 0) buckets.set(this.first + index, count);
    for (const bucket of this.listed?.toSorted((a, b) => a - b) ?? [])
      buckets.set(bucket, (buckets.get(bucket) ?? 0) + 1);
    return { total: this.carried + BigInt(this.total), min: BigInt(this.min), max: BigInt(this.max), buckets };
  }

  private count(bucket: number): void {
    if (bucket < this.first || bucket >= this.first + this.counts.length) this.widen(bucket);
    this.counts[bucket - this.first]!++;
  }

  private widen(bucket: number): void {
    if (this.counts.length === 0) this.first = bucket;
    for (; this.first > bucket; this.first--) this.counts.unshift(0);
    while (this.first + this.counts.length <= bucket) this.counts.push(0);
  }
}
