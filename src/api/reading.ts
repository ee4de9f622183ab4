/** Reads a source in the library: hit by hit, or for what was aggregated. */
import { type Hit, hitReader } from "../model/hits.ts";
import { inexactMarker } from "../model/inexact.ts";
import type { HitBatch, RecordStream, Summary, Tallies } from "../model/records.ts";

export interface Hits extends AsyncIterableIterator<Hit> {
  /** Once the hits have ended: how many there were, and how many were lost. */
  readonly summary: Summary | undefined;
}

/** The source is read only as fast as hits are asked for. It is no generator, since those take several turns for each item. */
export function hits(source: RecordStream): Hits {
  const records = source[Symbol.asyncIterator]();
  const read = hitReader(source.header);
  let batch: HitBatch | undefined;
  let index = 0;
  let refilling: Promise<boolean> | undefined;
  const refill = async (): Promise<boolean> => {
    batch = undefined;
    for (let next = await records.next(); !next.done; next = await records.next()) {
      if (next.value.type === "summary") iterator.summary = next.value;
      if (next.value.type !== "hits") continue;
      [batch, index, refilling] = [next.value, 0, undefined];
      return true;
    }
    return false;
  };
  const iterator = {
    summary: undefined as Summary | undefined,
    [Symbol.asyncIterator]: () => iterator,
    next(): Promise<IteratorResult<Hit>> {
      if (source.closed) return Promise.resolve({ done: true, value: undefined });
      if (batch && index < batch.length) return Promise.resolve({ done: false, value: read(batch, index++) });
      refilling ??= refill();
      return refilling.then((more) => (more ? iterator.next() : { done: true, value: undefined }));
    },
    async return(): Promise<IteratorResult<Hit>> {
      batch = undefined;
      await records.return?.();
      return { done: true, value: undefined };
    },
  };
  return iterator;
}

export interface Results extends Omit<Tallies, "type"> {
  readonly summary: Summary;
}

/** Reads a source to its end. Its tallies are those of a script, or of a session that collects counts or latencies. */
export async function results(source: RecordStream): Promise<Results> {
  let latest: Omit<Tallies, "type"> = { tallies: [], unfinished: new Map() };
  let summary: Summary | undefined;
  for await (const record of source) {
    if (record.type === "tallies") latest = record;
    else if (record.type === "summary") summary = record;
  }
  const tallies = latest.tallies.map(inexactMarker(source.header.formats));
  return { tallies, unfinished: latest.unfinished, summary: summary! };
}
