/** Addresses as plain numbers, so that parsers and hot loops need no `bigint`. */

/**
 * The low 53 bits of an address, sign-extended. That holds every user address and every x86-64 and
 * arm64 kernel address, which come out negative.
 */
export type Address = number;

export const PAGE_SIZE = 4096;

export function alignUp(size: number, alignment = 8): number {
  return Math.ceil(size / alignment) * alignment;
}

export function addressOf(value: bigint): Address {
  return Number(BigInt.asIntN(53, value));
}

/** The same from the two unsigned halves of a 64-bit word. */
export function addressFromHalves(low: number, high: number): Address {
  return ((high << 11) >> 11) * 2 ** 32 + low;
}

export function formatAddress(address: Address | bigint): string {
  if (typeof address === "bigint" || address < 0) return `0x${BigInt.asUintN(64, BigInt(address)).toString(16)}`;
  // V8 writes small integers in hexadecimal many times faster than larger ones.
  const [high, low] = [Math.floor(address / 2 ** 28) | 0, (address & (2 ** 28 - 1)).toString(16)];
  return high === 0 ? `0x${low}` : `0x${high.toString(16)}${low.padStart(7, "0")}`;
}
