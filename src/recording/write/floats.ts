/** Floats as text for perf, as `%.15g` gives them. Making a string of each would cost ten times the hit itself. */
import { Fault, type Field } from "../../model/payload.ts";

/** The digits that a double and a float always hold. */
const DIGITS: Readonly<Record<number, number>> = { 4: 7, 8: 15 };
const POWERS = Float64Array.from({ length: 23 }, (_, exponent) => Number(`1e${exponent}`));
const LEAST = 1e-4;
const Ascii = { minus: 0x2d, point: 0x2e, zero: 0x30 } as const;

export const LONGEST_FLOAT = 24;

/** Gives where the text ends, or `at` if the value is no float, is absent, or needs an exponent. */
export function writeFloat(
  target: Buffer,
  at: number,
  { type, offset, fault }: Field,
  data: Buffer,
  start: number,
): number {
  const digits = type.kind === "float" ? DIGITS[type.size] : undefined;
  if (digits === undefined || (fault !== undefined && data[start + fault] !== Fault.none)) return at;
  const value = type.size === 4 ? data.readFloatLE(start + offset) : data.readDoubleLE(start + offset);
  const size = Math.abs(value);
  if (!(size >= LEAST && size < POWERS[digits - 1]!)) return at;
  let decimals = 1;
  while (size * POWERS[decimals]! < POWERS[digits - 1]!) decimals++;
  const scaled = Math.round(size * POWERS[decimals]!);
  // Two halves, so that each digit takes only 32-bit arithmetic.
  const high = (scaled / 1e8) | 0;
  let low = (scaled - high * 1e8) | 0;
  const count = Math.max(scaled < POWERS[digits]! ? digits : digits + 1, decimals + 1);
  const first = value < 0 ? at + 1 : at;
  let end = first + count + 1;
  target[at] = Ascii.minus;
  for (let place = 0, to = end; place < count; place++) {
    if (place === decimals) target[--to] = Ascii.point;
    if (place === 8) low = high;
    const rest = (low / 10) | 0;
    target[--to] = Ascii.zero + low - rest * 10;
    low = rest;
  }
  while (target[end - 1] === Ascii.zero) end--;
  return target[end - 1] === Ascii.point ? end - 1 : end;
}
