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

/** A stable sort of whole numbers and Infinity, many times faster than one that calls back to compare. */
export function orderOf(unsorted: ArrayLike<number>): Order {
  const keys = new Float64Array(unsorted);
  const indexes = new Uint32Array(keys.length);
  let [least, most] = [Infinity, -Infinity];
  for (let index = 0; index < keys.length; index++) {
    const key = keys[index]!;
    if (key < least) least = key;
    if (key > most && key !== Infinity) most = key;
    indexes[index] = index;
  }
  let order: Order = { keys, indexes };
  for (let scale = 1; scale <= most - least + 1; scale *= 2 ** 32) order = byDigit(order, least, most + 1, scale);
  return order;
}

/** A digit of 32 bits goes above each key's place, and the native sort does the rest. */
function byDigit({ keys, indexes }: Order, least: number, top: number, scale: number): Order {
  const { length } = keys;
  const halves = new Uint32Array(2 * length);
  for (let index = 0; index < length; index++) {
    halves[2 * index] = index;
    halves[2 * index + 1] = (Math.min(keys[index]!, top) - least) / scale;
  }
  new BigUint64Array(halves.buffer).sort();
  const sorted = { keys: new Float64Array(length), indexes: new Uint32Array(length) };
  for (let place = 0; place < length; place++) {
    const index = halves[2 * place]!;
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
