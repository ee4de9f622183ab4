/** Sees through the shifts and masks round a word, since a fetch argument can pick bits but not compute. */
import type { Expr } from "../../model/expression.ts";

/** `width` bits of `source`, from its bit `from`, moved to bit `at`. Below are zeros; above, zeros or the sign. */
export interface Window {
  readonly source: Expr;
  readonly from: number;
  readonly width: number;
  readonly at: number;
  readonly signed: boolean;
  /** Above are copies of the sign and then zeros, so only the bits themselves are of use. */
  readonly mixed?: boolean;
}

function shiftedDown(inner: Window, count: number, signed: boolean, mixed: boolean | undefined): Window {
  const lost = Math.max(0, count - inner.at);
  const { source, from, width, at } = inner;
  return { source, from: from + lost, width: width - lost, at: at + lost - count, signed, mixed };
}

function applied(operator: string, inner: Window, operand: bigint): Window | undefined {
  const count = Number(operand & 63n);
  const reachesTop = inner.at + inner.width === 64;
  if (operator === "shl")
    return { ...inner, at: inner.at + count, width: Math.min(inner.width, 64 - inner.at - count) };
  if (operator === "sar") return shiftedDown(inner, count, reachesTop || inner.signed, !reachesTop && inner.mixed);
  if (operator === "shr") return shiftedDown(inner, count, !reachesTop && inner.signed, !reachesTop && inner.signed);
  if (operator !== "and" || operand <= 0n || (operand & (operand + 1n)) !== 0n) return undefined;
  const kept = operand.toString(2).length - inner.at;
  return kept <= inner.width || !inner.signed
    ? { ...inner, width: Math.min(inner.width, kept), signed: false, mixed: false }
    : undefined;
}

export function windowOf(word: Expr): Window {
  if (word.op === "binary" && word.right.op === "const") {
    const window = applied(word.operator, windowOf(word.left), word.right.value);
    if (window && window.width > 0) return window;
  }
  return { source: word, from: 0, width: word.op === "load" ? word.size * 8 : 64, at: 0, signed: false };
}
