/** Undoes `perf record -z`, which writes one zstd stream in pieces, between records that are not compressed. */
import type * as Zstd from "fzstd";
import { RecordHeader, RecordType } from "../../model/perf-records.ts";
import { Compressed2Record, readCount } from "../layout.ts";
import { type Input, Spool } from "./input.ts";
import { bytesBeyond, Damage, typeOf, type Window } from "./window.ts";

/** Four bytes of zstd can stand for 128 KB, so this many give at most 16 MB at once. */
const FEED_SIZE = 512;
/** What perf's level 20 takes. The decoder allocates the whole window that a stream asks for. */
const WINDOW_LOG_LIMIT = 25;
const Frame = { magic: 0xfd2fb528, descriptor: 4, singleSegment: 0x20, window: 5, leastWindowLog: 10 } as const;

export function isCompressed(type: number): boolean {
  return type === RecordType.compressed || type === RecordType.compressed2;
}

/** The records from the window's current one on, with the compressed ones replaced by what they hold. */
export function decompressed(window: Window): Input {
  const pieces = expand(window);
  return new Spool(() => pieces.next().value ?? new Uint8Array());
}

function* expand(window: Window): Generator<Uint8Array, undefined> {
  const { Decompress }: typeof Zstd = require("fzstd");
  const blocks: Uint8Array[] = [];
  const decoder = new Decompress((block) => blocks.push(block));
  /** A record may go on in the next piece, even after a round has ended. */
  let partial: Buffer = Buffer.alloc(0);
  let first = true;
  for (let record = window.take(); record; record = window.take()) {
    window.input.release(window.position);
    if (!isCompressed(typeOf(record))) {
      if (bytesBeyond(record) === 0) yield record;
      continue;
    }
    const piece = Buffer.from(zstdPiece(record));
    if (first) checkWindow(piece);
    first = false;
    for (let at = 0; at < piece.length; at += FEED_SIZE) {
      try {
        decoder.push(piece.subarray(at, at + FEED_SIZE));
      } catch (error) {
        throw new Damage(`its compressed data is not valid: ${(error as Error).message}`);
      }
      for (const block of blocks.splice(0)) {
        const bytes = Buffer.concat([partial, block]);
        const end = endOfWholeRecords(bytes);
        partial = bytes.subarray(end);
        if (end > 0) yield bytes.subarray(0, end);
      }
    }
  }
  if (window.cut || partial.length > 0) throw new Damage("it ends inside its compressed data");
}

function zstdPiece(record: Buffer): Buffer {
  if (typeOf(record) === RecordType.compressed) return record.subarray(RecordHeader.end);
  return record.subarray(Compressed2Record.data, Compressed2Record.data + readCount(record, Compressed2Record.size));
}

function checkWindow(piece: Buffer): void {
  if (piece.readUInt32LE(0) !== Frame.magic || piece.readUInt8(Frame.descriptor) & Frame.singleSegment) return;
  if ((piece.readUInt8(Frame.window) >> 3) + Frame.leastWindowLog > WINDOW_LOG_LIMIT) {
    throw new Damage("it is compressed above level 20, which takes too much memory; `perf inject` writes a plain copy");
  }
}

function endOfWholeRecords(bytes: Buffer): number {
  let at = 0;
  while (at + RecordHeader.end <= bytes.length) {
    const size = bytes.readUInt16LE(at + RecordHeader.size);
    if (size < RecordHeader.end) throw new Damage("a compressed record is shorter than its header");
    if (at + size > bytes.length) break;
    at += size;
  }
  return at;
}
