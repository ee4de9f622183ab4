/**
 * Copies what records say of themselves into columns. This loop, and those that go over the columns, are the cost
 * of reading. Each is a closure over its arrays, since V8 then compiles their addresses and lengths into the code.
 */
import { RingRecord } from "../../compile/memory/layout.ts";
import { PAYLOAD_HEADER, PAYLOAD_LIMIT } from "../../model/payload.ts";
import type { Lane } from "./lane.ts";

/** Few enough that a batch's records are still in the cache when a view reads them. */
export const BATCH = 4096;

/** Records whose size makes sense, as columns. `offset` and `size` are the payload's. */
export class RecordBatch {
  length = 0;
  readonly offset = new Uint32Array(BATCH);
  readonly size = new Uint32Array(BATCH);
  readonly message = new Uint32Array(BATCH);
  readonly time = new Float64Array(BATCH);

  get full(): boolean {
    return this.length === BATCH;
  }
}

/** See `Rings`. */
interface Progress {
  lost: number;
  time: number;
  readonly latest: number;
  readonly originNanoseconds: number;
}

/**
 * Takes the finished record at `from`, and those after it that start before `to` and are no later than `until`.
 * Gives the next position, which is `end` after a damaged record.
 */
export type Run = (lane: Lane, from: number, to: number, end: number, until: number) => number;

export function runInto(batch: RecordBatch, words: Uint32Array, progress: Progress): Run {
  const { offset: offsets, size: sizes, message: messages, time: times } = batch;
  const [sizeWord, messageWord, timeWord] = [RingRecord.size >> 2, RingRecord.message >> 2, RingRecord.time >> 2];
  const header = RingRecord.payload;
  const [smallest, largest, most] = [header + PAYLOAD_HEADER, header + PAYLOAD_LIMIT, BATCH];
  const { originNanoseconds } = progress;
  return function run({ base, mask }, from, to, end, until) {
    const { latest } = progress;
    let { length } = batch;
    let last = progress.time;
    let position = from;
    do {
      const offset = base + (position & mask);
      const at = offset >> 2;
      const message = words[at + messageWord]!;
      const time = words[at + timeWord + 1]! * 2 ** 32 - originNanoseconds + words[at + timeWord]!;
      if (position !== from && (message === 0 || time > until)) break;
      const size = words[at + sizeWord]!;
      if (size < smallest || size > largest || size > ((end - position) | 0) || (size & 7) !== 0) {
        progress.lost++;
        position = end;
        break;
      }
      // Two processors' clocks, or a record that was passed over, can be a little behind.
      if (time > last) last = time < latest ? time : latest;
      offsets[length] = offset + header;
      sizes[length] = size - header;
      messages[length] = message - 1;
      times[length++] = last;
      position = (position + size) | 0;
    } while (((to - position) | 0) > 0 && length < most);
    batch.length = length;
    progress.time = last;
    return position;
  };
}
