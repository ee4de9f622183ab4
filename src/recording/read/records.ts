/** The loop that both kinds of file share: chunks of records in time order become batches and side records. */
import { decodeSideRecord, RecordHeader, RecordType } from "../../model/perf-records.ts";
import type { HitBatch, SideRecord, StreamHeader, Summary } from "../../model/records.ts";
import { type Details, HitReader } from "./hits.ts";
import type { Chunk } from "./order.ts";
import type { Sources } from "./shapes.ts";
import { Damage, isDamage, sizeAt, typeOf } from "./window.ts";

/** What differs between sonde's files and perf's. */
export interface Dialect {
  readonly header: StreamHeader;
  readonly sources: Sources;
  readonly details: Details;
  /** Each is told how far the one before was read: a chunk may end inside a record. */
  readonly chunks: Iterator<Chunk, undefined, number>;
  /** Takes in a record that is neither a sample nor a side record, and says whether the recording goes on. */
  other(record: Buffer): boolean;
  /** Completes a side record. Every earlier hit has been given out. */
  side(side: SideRecord): SideRecord;
  /** Bytes read so far. */
  done(): number;
  /** What is known at the end, and the damage that ended the reading, if any. */
  ending(): Omit<Summary, "type" | "hits"> & { readonly damage?: Error };
}

export function* readRecords(
  dialect: Dialect,
  report: (damage: string) => void,
): Generator<HitBatch | SideRecord | Summary> {
  const hits = new HitReader(dialect.sources, dialect.header.origin, dialect.details);
  let failure: Error | undefined;
  let chunk: Chunk | undefined;
  try {
    for (chunk = dialect.chunks.next(0).value; chunk; ) {
      const at = yield* readChunk(dialect, hits, chunk);
      const batch = hits.batch(chunk.data);
      if (batch) yield batch;
      chunk = at === undefined ? undefined : dialect.chunks.next(at).value;
    }
  } catch (error) {
    if (!isDamage(error)) throw error;
    failure = error;
    const batch = chunk && hits.batch(chunk.data);
    if (batch) yield batch;
  }
  const { damage = failure, ...ending } = dialect.ending();
  if (damage) report(damage instanceof Damage ? damage.message : "a record is too short for its type");
  if (hits.damaged > 0) report(`${hits.damaged} of its samples cannot be read, and count as lost`);
  const lost = ending.lost + hits.damaged;
  yield { type: "summary", ...ending, hits: hits.count + lost, lost, ...(damage && { cut: true }) };
}

/** Gives where the whole records ended, or nothing if the recording did. */
function* readChunk(
  dialect: Dialect,
  hits: HitReader,
  chunk: Chunk,
): Generator<HitBatch | SideRecord, number | undefined> {
  const { data, words, end } = chunk;
  for (let at = chunk.start; ; ) {
    at = hits.read(chunk, at);
    if (hits.full) {
      yield hits.batch(data)!;
      continue;
    }
    if (at + RecordHeader.end > end) return at;
    const size = sizeAt(words, at);
    if (size < RecordHeader.end || size & 3) throw new Damage("a record has an impossible size");
    if (at + size > end) return at;
    const record = data.subarray(at, at + size);
    hits.threads.note(record);
    const side = typeOf(record) < RecordType.attr ? sideRecord(dialect.sources, hits, chunk, at, record) : undefined;
    if (side) {
      const batch = hits.batch(data);
      if (batch) yield batch;
      yield dialect.side(side);
    } else if (!dialect.other(record)) return undefined;
    at += size;
  }
}

function sideRecord(
  sources: Sources,
  hits: HitReader,
  { words }: Chunk,
  at: number,
  record: Buffer,
): SideRecord | undefined {
  const time = sources.timeAt(words, at, record.length);
  const back = sources.ofOther(words, at, record.length).threadFromEnd;
  const pid = back > 0 ? record.readInt32LE(record.length - back) : undefined;
  return decodeSideRecord(record, time > 0 ? hits.timeAt(words, at + time) : 0, pid);
}
