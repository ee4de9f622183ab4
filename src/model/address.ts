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

export function formatAddress(address: Address): string {
  return `0x${(address < 0 ? BigInt.asUintN(64, BigInt(address)) : address).toString(16)}`;
}
