/** The compression formats of sections and of kernel modules. Each library loads on first use. */
import { DamagedError } from "./cursor.ts";

export type Compression = "zlib" | "gzip" | "zstd" | "xz";

/** The most bytes that anything may expand to. */
export const EXPANDED_LIMIT = 2 ** 31 - 1;

const MAGICS: readonly (readonly [Compression, string])[] = [
  ["gzip", "1f8b"],
  ["zstd", "28b52ffd"],
  ["xz", "fd377a585a00"],
];

/** How a whole file is compressed, if it is. */
export function compressionOf(bytes: Buffer): Compression | undefined {
  const start = bytes.toString("hex", 0, 6);
  return MAGICS.find(([, magic]) => start.startsWith(magic))?.[0];
}

function expand(format: Compression, bytes: Buffer, size: number | undefined): Uint8Array {
  if (format === "xz") return (require("@napi-rs/lzma/xz") as typeof import("@napi-rs/lzma/xz")).decompressSync(bytes);
  if (format === "zstd") {
    const { decompress }: typeof import("fzstd") = require("fzstd");
    return decompress(bytes);
  }
  const zlib: typeof import("node:zlib") = require("node:zlib");
  // One chunk of the whole size saves a copy.
  return zlib.unzipSync(bytes, {
    chunkSize: Math.max((size ?? 0) + 1, 1 << 16),
    maxOutputLength: size ?? EXPANDED_LIMIT,
  });
}

/** @param size what the result must measure, if that is known */
export function decompress(format: Compression, bytes: Buffer, where: string, size?: number): Buffer {
  if (size !== undefined && size > EXPANDED_LIMIT) throw new DamagedError(where, "it claims to expand to over 2 GiB");
  if (size === 0) return Buffer.alloc(0);
  let result: Uint8Array;
  try {
    result = expand(format, bytes, size);
  } catch (error) {
    throw new DamagedError(where, `its ${format} data does not expand (${(error as Error).message})`);
  }
  if (size !== undefined && result.length !== size) throw new DamagedError(where, "it expands to the wrong size");
  return Buffer.from(result.buffer, result.byteOffset, result.length);
}
