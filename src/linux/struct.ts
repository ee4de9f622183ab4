/** Kernel structures, declared once as tables of offsets and sizes. Numbers are little-endian. */
import { type Argument, addressOfBuffer } from "./syscall.ts";

export type Layout<Name extends string> = Readonly<Record<Name, readonly [offset: number, size: 2 | 4 | 8]>>;

/** A structure holds only the addresses of its buffers, so this keeps them alive for as long as it lives. */
const pointedTo = new WeakMap<Buffer, Uint8Array[]>();

/** A zeroed structure of `size` bytes with these members set. A buffer is stored as its address. */
export function pack<Name extends string>(
  layout: Layout<Name>,
  size: number,
  members: { readonly [name in NoInfer<Name>]?: Argument },
): Buffer {
  const bytes = Buffer.alloc(size);
  const buffers: Uint8Array[] = [];
  for (const name of Object.keys(members) as Name[]) {
    const given: Argument = members[name] ?? 0;
    if (typeof given === "object") buffers.push(given);
    const value = BigInt(typeof given === "object" ? addressOfBuffer(given) : given);
    const [offset, width] = layout[name];
    if (width === 8) bytes.writeBigUInt64LE(BigInt.asUintN(64, value), offset);
    else bytes.writeUIntLE(Number(BigInt.asUintN(width * 8, value)), offset, width);
  }
  pointedTo.set(bytes, buffers);
  return bytes;
}

/** An unsigned member, which is exact up to 2^53. */
export function member(bytes: Buffer, [at, width]: Layout<string>[string]): number {
  return width === 8 ? bytes.readUInt32LE(at) + bytes.readUInt32LE(at + 4) * 2 ** 32 : bytes.readUIntLE(at, width);
}

export function cString(text: string): Buffer {
  return Buffer.from(`${text}\0`);
}

/** An array of 64-bit words. */
export function words(values: readonly number[]): Uint8Array {
  return new Uint8Array(BigInt64Array.from(values, BigInt).buffer);
}
