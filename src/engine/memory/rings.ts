/** Reads the rings' records in time order, where they are. `compile/memory/ring.ts` is the other side. */
import { RingRecord, type RingRegion } from "../../compile/memory/layout.ts";
import { type RecordBatch, type Run, runInto } from "./batch.ts";
import { Lane } from "./lane.ts";
import type { SharedMemory } from "./shared.ts";

/** An unfinished record holds up all later ones for this long. Its writer is then stopped or dead. */
const PATIENCE_MILLISECONDS = 1000;

const CLOCK_SLACK_NANOSECONDS = 10_000;

export class Rings {
  /** Records that were damaged, or given up on. */
  lost = 0;
  /** The time of the last record. */
  time = 0;
  /** No record that `look` found can be later. One that says so must not hold back the time of all others. */
  latest = 0;
  private readonly run: Run;
  private readonly lanes: readonly Lane[];

  constructor(
    private readonly memory: SharedMemory,
    private readonly ring: RingRegion,
    readonly originNanoseconds: number,
    private readonly batch: RecordBatch,
  ) {
    this.run = runInto(batch, memory.words, this);
    this.lanes = Array.from({ length: ring.lanes }, (_, index) => new Lane(memory, ring, index));
  }

  /** Finds out what can be read. Gives the share of the fullest lane that is waiting. */
  look(): number {
    const { lanes } = this;
    for (const lane of lanes) if (lane.repair()) this.lost++;
    for (const lane of lanes) lane.settled = lane.readHead();
    if (lanes.every((lane) => lane.settled === lane.cursor)) return 0;
    for (const lane of lanes) lane.changeEpoch();
    for (const lane of lanes) lane.head = lane.readHead();
    this.latest = Number(process.hrtime.bigint()) - this.originNanoseconds + CLOCK_SLACK_NANOSECONDS;
    return Math.max(...lanes.map((lane) => (lane.head - lane.cursor) | 0)) / this.ring.capacity;
  }

  /** Some record is reserved and not read. */
  get pending(): boolean {
    return this.lanes.some((lane) => lane.gaps.length > 0 || lane.readHead() !== lane.cursor);
  }

  get gaps(): number {
    return this.lanes.reduce((sum, lane) => sum + lane.gaps.length, 0);
  }

  /** Adds records to the batch until it is full or none is left. They stay valid until `release`. */
  read(patient: boolean): void {
    const { lanes, batch } = this;
    for (const lane of lanes) {
      if (lane.blocked && ((lane.blocked.head - lane.cursor) | 0) <= 0) lane.blocked = undefined;
      if (lane.gaps.length > 0) this.revisit(lane);
      lane.next = this.timeAt(lane);
    }
    while (!batch.full) {
      let first = lanes[0]!;
      let second = Infinity;
      let unsettled = false;
      for (const lane of lanes) {
        unsettled ||= ((lane.settled - lane.cursor) | 0) > 0;
        if (lane === first) continue;
        second = Math.min(second, Math.max(first.next, lane.next));
        if (lane.next < first.next) first = lane;
      }
      if (!unsettled || first.next === Infinity) return;
      if (first.next > -Infinity) first.cursor = this.run(first, first.cursor, first.settled, first.head, second);
      else if (patient && !this.waitedEnough(first)) return;
      else first.skip();
      first.next = this.timeAt(first);
    }
  }

  release(): void {
    for (const lane of this.lanes) lane.release();
  }

  private timeAt(lane: Lane): number {
    return ((lane.head - lane.cursor) | 0) > 0 ? this.timeOf(lane.offsetOf(lane.cursor)) : Infinity;
  }

  /** x86 keeps stores in order, so a record whose `message` is there is whole. */
  private timeOf(offset: number): number {
    const { words } = this.memory;
    if (words[(offset + RingRecord.message) >>> 2] === 0) return -Infinity;
    const time = (offset + RingRecord.time) >>> 2;
    return words[time + 1]! * 2 ** 32 - this.originNanoseconds + words[time]!;
  }

  /** All that was reserved when the wait began has had its time too, so many such records cost one wait. */
  private waitedEnough(lane: Lane): boolean {
    if (lane.writerIsGone({ from: lane.cursor, to: lane.head })) return true;
    if (!lane.blocked || ((lane.blocked.head - lane.cursor) | 0) <= 0)
      lane.blocked = { since: Date.now(), head: lane.head };
    return Date.now() - lane.blocked.since > PATIENCE_MILLISECONDS;
  }

  private revisit(lane: Lane): void {
    const { batch } = this;
    for (const gap of lane.gaps) {
      if (!batch.full && this.timeOf(lane.offsetOf(gap.from)) > -Infinity)
        gap.from = this.run(lane, gap.from, gap.to, gap.to, Infinity);
    }
    // A thread that died in a hook never ran the probed instruction, so no hit is lost with it.
    lane.gaps = lane.gaps.filter((gap) => gap.from !== gap.to && (batch.full || !lane.writerIsGone(gap)));
    if (batch.full || this.lanes.some((other) => other.gaps.length === 0)) return;
    // With a gap in every lane all writers would stop, so the oldest here is given up.
    lane.gaps.shift();
    this.lost++;
  }
}
