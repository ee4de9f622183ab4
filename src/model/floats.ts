/** The formats of floats. sonde shows and compares each as the nearest double. */
import type { FloatType } from "./types.ts";

/** Neither count includes the sign, nor the leading bit that x87 stores. */
export interface FloatFormat {
  readonly exponentBits: number;
  readonly fractionBits: number;
}

const HALF: FloatFormat = { exponentBits: 5, fractionBits: 10 };
export const SINGLE: FloatFormat = { exponentBits: 8, fractionBits: 23 };
export const DOUBLE: FloatFormat = { exponentBits: 11, fractionBits: 52 };
export const X87: FloatFormat = { exponentBits: 15, fractionBits: 63 };
const QUAD: FloatFormat = { exponentBits: 15, fractionBits: 112 };

export function formatOf({ size, quad }: FloatType): FloatFormat {
  return quad ? QUAD : ({ 2: HALF, 4: SINGLE, 8: DOUBLE }[size] ?? X87);
}

/** How many of a float's bytes are not padding. */
export function storedBytes(type: FloatType): number {
  return formatOf(type) === X87 ? 10 : type.size;
}

const bytes = new DataView(new ArrayBuffer(8));

export function bitsOfDouble(value: number): bigint {
  bytes.setFloat64(0, value);
  return bytes.getBigInt64(0);
}

export function bitsOfSingle(value: number): bigint {
  bytes.setFloat32(0, value);
  return BigInt(bytes.getUint32(0));
}

/** Higher bits than the format has are ignored. */
export function floatFrom(bits: bigint, format: FloatFormat = DOUBLE): number {
  const { exponentBits, fractionBits } = format;
  const top = 2 ** exponentBits - 1;
  const above = bits >> BigInt(fractionBits + Number(format === X87));
  const exponent = Number(BigInt.asUintN(exponentBits, above));
  const fraction = BigInt.asUintN(fractionBits, bits);
  const sign = (above >> BigInt(exponentBits)) & 1n ? -1 : 1;
  if (exponent === top) return fraction === 0n ? sign * Infinity : NaN;
  const significand = exponent === 0 ? fraction << 1n : fraction | (1n << BigInt(fractionBits));
  return sign * (Number(significand) / 2 ** fractionBits) * 2 ** (exponent - (top >> 1));
}
