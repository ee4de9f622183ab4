/** The compression formats of sections and of kernel modules. Each library loads on first use. */
import { DamagedError } from "../cursor.ts";
import { expandXz } from "./xz.ts";
import { expandZstd } from "./zstd.ts";

export type Compression = "zlib" | "gzip" | "zstd" | "xz";

/** Anything may expand to `always` bytes, and up to `most` if that is within `ratio`. Real files stay under 20 times. */
const Limit = { always: 64 << 20, ratio: 100, most: 2 ** 31 - 1 } as const;

const MAGICS: readonly (readonly [Compression, string])[] = [
  ["gzip", "1f8b"],
  ["zstd", "28b52ffd"],
  ["xz", "fd377a585a00"],
];

export function expandedLimit(size: number): number {
  return Math.max(Limit.always, Limit.ratio * size);
}

/** How a whole file is compressed, if it is. */
export function compressionOf(bytes: Buffer): Compression | undefined {
  const start = bytes.toString("hex", 0, 6);
  return MAGICS.find(([, magic]) => start.startsWith(magic))?.[0];
}

function expand(format: Compression, bytes: Buffer, size: number | undefined, room: number): Uint8Array {
  if (format === "xz") return expandXz(bytes, room);
  if (format === "zstd") return expandZstd(bytes, room);
  const zlib: typeof import("node:zlib") = require("node:zlib");
  // One chunk of the whole size saves a copy.
  return zlib.unzipSync(bytes, {
    chunkSize: Math.max((size ?? 0) + 1, 1 << 16),
    maxOutputLength: room,
  });
}

/** @param size what the result must measure, if that is known */
export function decompress(format: Compression, bytes: Buffer, where: string, size?: number): Buffer {
  const limit = Math.min(expandedLimit(bytes.length), Limit.most);
  if (size !== undefined && size > limit) throw new DamagedError(where, `it claims to expand to over ${limit} bytes`);
  if (size === 0) return Buffer.alloc(0);
  let result: Uint8Array;
  try {
    result = expand(format, bytes, size, size ?? limit);
  } catch (error) {
    throw new DamagedError(where, `its ${format} data does not expand (${(error as Error).message})`);
  }
  if (size !== undefined && result.length !== size) throw new DamagedError(where, "it expands to the wrong size");
  return Buffer.from(result.buffer, result.byteOffset, result.length);
}
