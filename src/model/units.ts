/** Numbers as people read them. */

/** 1234567 as "1,234,567". */
export function formatCount(count: number | bigint): string {
  return count < 1000 && count > -1000 ? `${count}` : `${count}`.replace(/\B(?=(\d{3})+$)/g, ",");
}

export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Node's timers hold 32 bits of milliseconds. */
export const LONGEST_SECONDS = 2_000_000;

const UNITS = ["ns", "µs", "ms", "s"];

/** Nanoseconds to three digits, such as "1.25 ms". */
export function formatDuration(nanoseconds: number): string {
  let [amount, unit] = [nanoseconds, 0];
  for (; amount >= 999.5 && unit < UNITS.length - 1; unit++) amount /= 1000;
  return `${amount.toFixed(unit === 0 || amount >= 99.95 ? 0 : amount >= 9.995 ? 1 : 2)} ${UNITS[unit]}`;
}

export function formatShare(part: number, whole: number): string {
  return `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;
}
