/** Sends a hit, with its values, to sonde. */
import type { Expr } from "../../model/expression.ts";
import { PAYLOAD_HEADER } from "../../model/payload.ts";
import type { Hit } from "../hit.ts";
import type { Code } from "../ir/code.ts";
import type { Label } from "../ir/statements.ts";
import { add, below, sub, type Word } from "../ir/words.ts";
import { ringOf, send } from "../memory/ring.ts";
import { withScratch } from "../memory/scratch.ts";
import { rewriteFields, shapeOf, wordOffset, writeFields } from "../values/payload.ts";
import type { Bound } from "../values/place.ts";
import { LINK_RANGE } from "../values/pointers.ts";

export function copyPayload(code: Code, to: Expr, from: Expr, size: Word): void {
  const bytes = sub(size, PAYLOAD_HEADER);
  const bounded = typeof size === "number" ? bytes : below(bytes, LINK_RANGE);
  code.call("readOwn", add(to, PAYLOAD_HEADER), bounded, add(from, PAYLOAD_HEADER));
}

export interface Recording {
  readonly event: string;
  readonly values: readonly Bound[];
  readonly stack?: Expr | undefined;
  readonly listener?: number | undefined;
}

export function record(hit: Hit, { event, values, stack, listener }: Recording, lost: Label): void {
  const { code, layout } = hit;
  const words = Object.entries({ duration: hit.duration, ...hit.call, stack }).filter(([, value]) => value);
  const shape = shapeOf(hit, values, { words: words.length });
  const offsets = Object.fromEntries(words.map(([name], index) => [name, wordOffset(index)]));
  const message = hit.declare({
    kind: "hit",
    event,
    fields: shape.fields,
    size: shape.size,
    ...offsets,
    ...(listener !== undefined && { listener }),
  });
  const deliver = (size: Word, fill: (payload: Expr) => void, full: Label): void => {
    const write = (payload: Expr): void => {
      fill(payload);
      words.forEach(([, value], index) => void code.store(payload, wordOffset(index), value!));
    };
    // A stack's own record must be older than the first hit that names it.
    send(code, ringOf(layout), { site: hit.index, message, size, write, moment: stack ? undefined : hit.moment }, full);
  };
  if (shape.limit === shape.size) deliver(shape.size, (payload) => writeFields(hit, shape, payload), lost);
  else {
    withScratch(code, layout, shape.limit, lost, (room, failed) => {
      const size = rewriteFields(hit, shape, room);
      deliver(size, (payload) => copyPayload(code, payload, room, size), failed);
    });
  }
}
