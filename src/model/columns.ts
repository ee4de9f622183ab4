/** For the loops that run over every hit of a batch. */
import type { HitBatch } from "./records.ts";

/**
 * Makes a loop for a batch's columns, and again only when they are other arrays. A source keeps its columns from
 * batch to batch, and V8 compiles the arrays of a closure into it as constants, without any checks of their kind.
 */
export function perColumns<Loop>(make: (batch: HitBatch) => Loop): (batch: HitBatch) => Loop {
  let last: { readonly batch: HitBatch; readonly loop: Loop } | undefined;
  return (batch) => {
    if (!last || !shareColumns(last.batch, batch)) last = { batch, loop: make(batch) };
    return last.loop;
  };
}

function shareColumns(a: HitBatch, b: HitBatch): boolean {
  return (
    a.format === b.format && a.time === b.time && a.thread === b.thread && a.offset === b.offset && a.size === b.size
  );
}

/** A batch's payloads, which start at multiples of 4. */
export function wordsOf({ data }: HitBatch): Int32Array {
  const aligned = data.byteOffset % 4 === 0 ? data : new Uint8Array(data);
  return new Int32Array(aligned.buffer, aligned.byteOffset, aligned.length >> 2);
}
