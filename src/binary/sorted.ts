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

/** A stable sort of whole numbers and Infinity. It goes by digits, which is many times faster than comparing. */
export function orderOf(unsorted: ArrayLike<number>): Order {
  const keys = new Float64Array(unsorted);
  const { length } = keys;
  let [least, most] = [Infinity, -Infinity];
  for (let index = 0; index < length; index++) {
    if (keys[index]! < least) least = keys[index]!;
    if (keys[index]! > most && keys[index] !== Infinity) most = keys[index]!;
  }
  const radix = length > 1 << 12 ? 1 << 16 : 1 << 8;
  let order: Order = { keys, indexes: new Uint32Array(length).map((_, index) => index) };
  for (let scale = 1; scale <= most - least + 1; scale *= radix) order = byDigit(order, least, most + 1, scale, radix);
  return order;
}

function byDigit({ keys, indexes }: Order, least: number, top: number, scale: number, radix: number): Order {
  const { length } = keys;
  const digits = new Uint16Array(length);
  const starts = new Uint32Array(radix + 1);
  for (let index = 0; index < length; index++) {
    digits[index] = ((Math.min(keys[index]!, top) - least) / scale) & (radix - 1);
    starts[digits[index]! + 1]!++;
  }
  for (let digit = 1; digit < radix; digit++) starts[digit]! += starts[digit - 1]!;
  const sorted = { keys: new Float64Array(length), indexes: new Uint32Array(length) };
  for (let index = 0; index < length; index++) {
    const place = starts[digits[index]!]!++;
    sorted.keys[place] = keys[index]!;
    sorted.indexes[place] = indexes[index]!;
  }
  return sorted;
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
