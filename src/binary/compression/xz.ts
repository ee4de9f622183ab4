/** Expands xz. The library has no limit on its output, so the sizes that the data states are added up first. */
import { Cursor } from "../cursor.ts";

const Stream = { checkType: 7, headerSize: 12 } as const;
/** An LZMA2 chunk's first byte: below `packed` it is stored as it is, and from `withProperties` a byte more follows. */
const Chunk = { end: 0, packed: 0x80, withProperties: 0xc0, highSizeBits: 0x1f } as const;

function skipChunks(cursor: Cursor): number {
  const size = (): number => cursor.take(2).readUInt16BE() + 1;
  let total = 0;
  for (let control = cursor.u8(); control !== Chunk.end; control = cursor.u8()) {
    const low = size();
    total += control < Chunk.packed ? low : ((control & Chunk.highSizeBits) << 16) + low;
    cursor.skip(control < Chunk.packed ? low : size() + Number(control >= Chunk.withProperties));
  }
  return total;
}

/** Of the first stream (The .xz File Format, sections 2.1 and 3), which is all that the library reads. */
function expandedSize(bytes: Buffer): number {
  const cursor = new Cursor(bytes, "its header");
  const check = cursor.take(Stream.headerSize)[Stream.checkType]! & 0x0f;
  const checkSize = check === 0 ? 0 : 4 << Math.floor((check - 1) / 3);
  let total = 0;
  // A block starts with its header's size in words, less one. The index starts with 0.
  for (let words = cursor.u8(); words !== 0; words = cursor.u8()) {
    cursor.skip(4 * words + 3);
    total += skipChunks(cursor);
    cursor.skip((-cursor.position & 3) + checkSize);
  }
  return total;
}

export function expandXz(bytes: Buffer, room: number): Uint8Array {
  if (expandedSize(bytes) > room) throw new Error("it is too large");
  return (require("@napi-rs/lzma/xz") as typeof import("@napi-rs/lzma/xz")).decompressSync(bytes);
}
