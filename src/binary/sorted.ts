/** Sorting and searching columns of numbers. */

/** The index of the last item that is at most `value`, or -1. */
export function lastAtMost(sorted: ArrayLike<number>, value: number): number {
  let low = 0;
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle]! <= value) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

export interface Order {
  readonly keys: Float64Array;
  /** Where each key was before sorting. */
  readonly indexes: Uint32Array;
}

/** A stable sort. It leaves the comparing to the engine's own code, which is many times faster than a comparator. */
export function orderOf(unsorted: ArrayLike<number>): Order {
  const keys = new Float64Array(unsorted).sort();
  const indexes = new Uint32Array(keys.length);
  const taken = new Uint32Array(keys.length);
  for (let index = keys.length - 1; index >= 0; index--) {
    const last = lastAtMost(keys, unsorted[index]!);
    indexes[last - taken[last]!++] = index;
  }
  return { keys, indexes };
}

/** Ranges of addresses, each with a number, which are not expected to overlap. */
export class RangeIndex {
  private readonly starts: number[] = [];
  private readonly ends: number[] = [];
  private readonly values: number[] = [];
  private order: Order | undefined;

  add(start: number, end: number, value: number): void {
    if (end <= start) return;
    this.starts.push(start);
    this.ends.push(end);
    this.values.push(value);
    this.order = undefined;
  }

  /** The numbers of the ranges that hold an address, among those that start nearest below it. */
  at(address: number): number[] {
    this.order ??= orderOf(this.starts);
    const { keys, indexes } = this.order;
    const found: number[] = [];
    const last = lastAtMost(keys, address);
    for (let at = last; at >= 0 && (keys[at] === keys[last] || at > last - NESTING); at--) {
      if (address < this.ends[indexes[at]!]!) found.unshift(this.values[indexes[at]!]!);
    }
    return found;
  }
}

/** How many ranges may lie inside one without hiding it. */
const NESTING = 8;
