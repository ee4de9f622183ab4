/**
 * Writes records into the rings. A writer reads a lane's head, then the clock, and reserves by exchanging
 * that head, so each lane is in time order. sonde changes the head's epoch whenever it looks, which makes a
 * writer that was descheduled in between read the clock again.
 */

import { availableParallelism } from "node:os";
import { alignUp } from "../../model/address.ts";
import type { Expr } from "../../model/expression.ts";
import { PAYLOAD_LIMIT } from "../../model/payload.ts";
import type { Code, Variable } from "../ir/code.ts";
import type { Label } from "../ir/statements.ts";
import { add, and, at, below, eq, gtu, powerOfTwoFrom, shared, shl, shr, sub, type Word } from "../ir/words.ts";
import { LANES, type Layout, MESSAGE_BITS, RingHead, RingRecord, type RingRegion } from "./layout.ts";

const FEWEST_LANES = 4;

export function ringOf(layout: Layout, large = false): RingRegion {
  return layout.region("ring", () => {
    const lanes = Math.min(LANES, Math.max(FEWEST_LANES, powerOfTwoFrom(availableParallelism())));
    const capacity = (large ? layout.budget(64, 64) : layout.budget(16, 16)) / lanes;
    const stride = capacity + alignUp(RingRecord.payload + PAYLOAD_LIMIT, 4096);
    const heads = layout.allocate(lanes * RingHead.size);
    return { kind: "ring", lanes, heads, data: layout.allocate(lanes * stride), capacity, stride };
  });
}

/** A reading of the clock that a record may carry for as long as the lane's head stays the same. */
export interface Moment {
  readonly lane: Variable;
  readonly head: Variable;
  readonly time: Variable;
}

function headOf(ring: RingRegion, lane: Expr): Expr {
  return shared(ring.heads, below(lane, ring.lanes), RingHead.size);
}

export function takeMoment(code: Code, ring: RingRegion): Moment {
  const lane = code.mutable(code.call("lane"));
  const head = code.mutable(at(headOf(ring, lane), RingHead.head));
  return { lane, head, time: code.mutable(code.call("clock")) };
}

export interface Sending {
  readonly site: Expr;
  /** Among the site's messages. */
  readonly message: number;
  /** Of the payload, a multiple of 8. */
  readonly size: Word;
  /** Fills the payload, which starts as zeros. It may not jump out. */
  readonly write: (payload: Expr) => void;
  readonly moment?: Moment | undefined;
}

export function send(code: Code, ring: RingRegion, sending: Sending, full: Label): void {
  const { lane, head, time } = sending.moment ?? takeMoment(code, ring);
  const size = code.let(add(sending.size, RingRecord.payload));
  const tries = code.mutable(0);
  code.loop((reserved) => {
    const words = code.let(headOf(ring, lane));
    const next = code.let(add(head, shl(size, 32)));
    code.when(
      gtu(shr(sub(next, at(words, RingHead.tail)), 32), ring.capacity),
      () => {
        code.set(lane, add(lane, 1));
        code.set(tries, add(tries, 1));
        code.when(eq(below(tries, ring.lanes), 0), () => code.jumpIf(eq(code.call("wait"), 0), full));
      },
      () => code.jumpIf(eq(code.compareExchange(add(words, RingHead.head), head, next), head), reserved),
    );
    code.set(head, at(headOf(ring, lane), RingHead.head));
    code.set(time, code.call("clock"));
  });
  const record = code.let(
    add(shared(ring.data, below(lane, ring.lanes), ring.stride), and(shr(head, 32), ring.capacity - 8)),
  );
  code.store(record, RingRecord.size, size, 4);
  if (sending.moment) code.set(head, add(head, shl(size, 32)));
  code.call("identify", add(record, RingRecord.comm));
  sending.write(code.let(add(record, RingRecord.payload)));
  code.store(record, RingRecord.time, time);
  code.store(record, RingRecord.message, add(shl(sending.site, MESSAGE_BITS), sending.message + 1), 4);
}
