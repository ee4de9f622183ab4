/**
 * Reads the samples of the usual file, which all have one shape and raw data at a fixed place. It stops at any
 * doubt, and leaves that sample to the general loop. It is a closure because V8 then compiles the offsets and
 * the arrays' addresses into the loop as constants, which makes it three times as fast.
 */
import { RecordType } from "../../model/perf-records.ts";
import type { HitBatch } from "../../model/records.ts";
import { halvesOfSeconds, Sample, WORD } from "../layout.ts";
import type { Chunk } from "./order.ts";
import type { Sources } from "./shapes.ts";
import { RECENT_THREADS, type Threads } from "./threads.ts";

export interface Columns extends Pick<HitBatch, "format" | "time" | "thread" | "offset" | "size"> {
  length: number;
}

/** Adds hits to the columns until they have `limit`, and gives where it stopped. */
export type ReadPlain = (chunk: Chunk, from: number, limit: number) => number;

const MOST_IDS = 1 << 20;
const NEVER_FITS = 2 ** 31 - 1;

export function plainReader(
  sources: Sources,
  threads: Threads,
  origin: number,
  columns: Columns,
): ReadPlain | undefined {
  const { first, lowest } = sources;
  const needed = Sample.tid | Sample.time | Sample.raw;
  const listed = sources.id === 0 ? [first] : sources.byId;
  if ((first.sampleType & (needed | Sample.read | Sample.callChain)) !== needed || listed.length > MOST_IDS) {
    return undefined;
  }
  const formats = Int32Array.from(listed, (source) => source?.format ?? 0);
  const shifts = Int32Array.from(listed, (source) => source?.shift ?? 0);
  const least = Int32Array.from(listed, (source) =>
    source?.sampleType === first.sampleType ? Math.min(source.leastRaw, NEVER_FITS) : NEVER_FITS,
  );
  const { format, time, thread, offset, size: sizes } = columns;
  const { tids, pids, indexes } = threads.recent;
  const { low: originLow, high: originHigh } = halvesOfSeconds(origin);
  const [idAt, threadAt, timeAt, rawAt] = [sources.id >> 2, first.thread >> 2, first.time >> 2, first.tail >> 2];
  const [sample, slotMask, word] = [RecordType.sample, RECENT_THREADS - 1, WORD];

  return ({ words, end }, from, limit) => {
    const last = end >> 2;
    let { length } = columns;
    let at = from >> 2;
    while (length < limit && at + rawAt < last && words[at] === sample) {
      const size = words[at + 1]! >>> 16;
      const next = (at + (size >> 2)) | 0;
      const row = idAt === 0 ? 0 : (words[at + idAt]! - lowest) | 0;
      if (size & 3 || next > last || row < 0 || row >= least.length) break;
      const raw = (at + rawAt + 1) << 2;
      const rawSize = words[at + rawAt]!;
      if (rawSize < least[row]! || rawSize > (next << 2) - raw) break;
      const tid = words[at + threadAt + 1]!;
      const slot = tid & slotMask;
      if (tids[slot] !== tid || pids[slot] !== words[at + threadAt]) break;
      // The half keeps V8 from trying small integers, and from compiling again when they run out.
      const now =
        (words[at + timeAt + 1]! - originHigh + 0.5) * word - (word / 2 + originLow) + (words[at + timeAt]! >>> 0);
      if (now < 0) break;
      format[length] = formats[row]!;
      time[length] = now;
      thread[length] = indexes[slot]!;
      offset[length] = raw + shifts[row]!;
      sizes[length] = rawSize - shifts[row]!;
      length++;
      at = next;
    }
    columns.length = length;
    return at << 2;
  };
}
