/** Gives each variable a place on the stack. Variables whose lives do not overlap share one. */
import { SondeError } from "../../model/errors.ts";
import { walk } from "../../model/expression.ts";
import { operandsOf, type Statement, type Storage } from "../ir/statements.ts";
import { ENGINE_STACK } from "./instructions.ts";

const FRAME_WORDS = (512 - ENGINE_STACK) / 8;

/** First and last position by variable, in the order of the first. */
function livesOf(body: readonly Statement[]): Map<number, { from: number; to: number }> {
  const lives = new Map<number, { from: number; to: number }>();
  let position = 0;
  const touch = (id: number): void => void lives.set(id, { from: lives.get(id)?.from ?? position, to: position });
  const visit = (statement: Statement): void => {
    const start = ++position;
    for (const operand of operandsOf(statement))
      walk(operand, (node) => void (node.op === "variable" && touch(node.id)));
    if (statement.op === "set" || statement.op === "call" || statement.op === "atomic") touch(statement.id);
    if (statement.op !== "loop") return;
    statement.body.forEach(visit);
    for (const life of lives.values()) if (life.from < start && life.to > start) life.to = position;
  };
  body.forEach(visit);
  return lives;
}

export interface Frame {
  /** By variable, from r10. */
  readonly offsets: ReadonlyMap<number, number>;
  readonly size: number;
}

export function layOutFrame(body: readonly Statement[], storage: readonly Storage[]): Frame {
  const busyUntil: number[] = [];
  const offsets = new Map<number, number>();
  for (const [id, { from, to }] of livesOf(body)) {
    const words = storage[id]!.size / 8;
    let first = 0;
    for (let slot = 0; slot < first + words; slot++) if ((busyUntil[slot] ?? 0) >= from) first = slot + 1;
    for (let slot = first; slot < first + words; slot++) busyUntil[slot] = to;
    offsets.set(id, -8 * (first + words));
  }
  if (busyUntil.length > FRAME_WORDS) {
    throw new SondeError(
      `a probe needs ${busyUntil.length} words of working storage at once, and the kernel allows ${FRAME_WORDS}`,
      "Use fewer variables at a time, or less deeply nested values.",
    );
  }
  return { offsets, size: busyUntil.length * 8 };
}
