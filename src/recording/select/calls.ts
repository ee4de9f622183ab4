/** Lets a condition at a return use the values that were recorded at the entry of the same call. */
import { readInteger } from "../../model/decode.ts";
import { entryEvent, type Format } from "../../model/payload.ts";
import type { HitBatch } from "../../model/records.ts";
import type { Operand, Scalar } from "./condition.ts";

/** Calls that never return are forgotten, the oldest first. */
const OPEN_LIMIT = 1 << 18;
const DEPTH_LIMIT = 1 << 14;

export class OpenCalls {
  /** The entry's values for the return that `leave` was last given. */
  values: readonly Scalar[] | undefined;
  private readonly open = new Map<string, Scalar[][]>();

  enter(format: Format, operands: readonly Operand[], batch: HitBatch, hit: number): void {
    const key = callKey(format, batch, hit);
    const calls = this.open.get(key) ?? [];
    if (calls.push(operands.map(({ read }) => read(batch, hit))) > DEPTH_LIMIT) calls.splice(0, DEPTH_LIMIT / 2);
    if (this.open.set(key, calls).size > OPEN_LIMIT) this.open.delete(this.open.keys().next().value!);
  }

  leave(format: Format, batch: HitBatch, hit: number): void {
    const key = callKey(format, batch, hit);
    const calls = this.open.get(key);
    this.values = calls?.pop();
    if (calls?.length === 0) this.open.delete(key);
  }
}

/** perf's files have no frames, so their calls nest by thread. */
function callKey(format: Format, batch: HitBatch, hit: number): string {
  const { pid, tid } = batch.threads[batch.thread[hit]!]!;
  if (format.frame === undefined) return `${tid} ${entryEvent(format)}`;
  return `${pid} ${readInteger(batch.data, batch.offset[hit]! + format.frame, 8, true)} ${entryEvent(format)}`;
}
