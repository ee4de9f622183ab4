/** Reads the rings' records in time order, where they are. `compile/memory/ring.ts` is the other side. */
import { RingRecord, type RingRegion } from "../../compile/memory/layout.ts";
import { PAYLOAD_HEADER, PAYLOAD_LIMIT } from "../../model/payload.ts";
import { Lane } from "./lane.ts";
import type { SharedMemory } from "./shared.ts";

/** Few enough that a batch's records are still in the cache when a view reads them. */
export const BATCH = 4096;

/** Records whose size makes sense, as columns. `offset` and `size` are the payload's. */
export class RecordBatch {
  length = 0;
  readonly offset = new Uint32Array(BATCH);
  readonly size = new Uint32Array(BATCH);
  readonly message = new Uint32Array(BATCH);
  readonly time = new Float64Array(BATCH);

  get full(): boolean {
    return this.length === BATCH;
  }
}

/** An unfinished record holds up all later ones for this long. Its writer is then stopped or dead. */
const PATIENCE_MILLISECONDS = 1000;

const CLOCK_SLACK_NANOSECONDS = 10_000;

const SMALLEST = RingRecord.payload + PAYLOAD_HEADER;
const LARGEST = RingRecord.payload + PAYLOAD_LIMIT;

export class Rings {
  /** Records that were damaged, or given up on. */
  lost = 0;
  /** The time of the last record. */
  time = 0;
  /** No record that `look` found can be later. One that says so must not hold back the time of all others. */
  private latest = 0;
  private readonly lanes: readonly Lane[];

  constructor(
    private readonly memory: SharedMemory,
    private readonly ring: RingRegion,
    private readonly originNanoseconds: number,
  ) {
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
  read(batch: RecordBatch, patient: boolean): void {
    const { lanes } = this;
    for (const lane of lanes) {
      if (lane.blocked && ((lane.blocked.head - lane.cursor) | 0) <= 0) lane.blocked = undefined;
      if (lane.gaps.length > 0) this.revisit(lane, batch);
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
      if (first.next > -Infinity)
        first.cursor = this.run(first, first.cursor, first.settled, first.head, second, batch);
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

  /**
   * Takes the finished record at `from`, and those after it that start before `to` and are no later than `until`.
   * Gives the next position, which is `end` after a damaged record. This is the cost of reading, so it calls nothing.
   */
  private run({ base, mask }: Lane, from: number, to: number, end: number, until: number, batch: RecordBatch): number {
    const { originNanoseconds, latest } = this;
    const { words } = this.memory;
    const { offset: offsets, size: sizes, message: messages, time: times } = batch;
    // The bundle makes variables of constants, which a loop would load again and again.
    const [sizeWord, messageWord, timeWord] = [RingRecord.size >> 2, RingRecord.message >> 2, RingRecord.time >> 2];
    const [header, smallest, largest, most] = [RingRecord.payload, SMALLEST, LARGEST, BATCH];
    let { length } = batch;
    let last = this.time;
    let position = from;
    do {
      const offset = base + (position & mask);
      const at = offset >> 2;
      const message = words[at + messageWord]!;
      const time = words[at + timeWord + 1]! * 2 ** 32 - originNanoseconds + words[at + timeWord]!;
      if (position !== from && (message === 0 || time > until)) break;
      const size = words[at + sizeWord]!;
      if (size < smallest || size > largest || size > ((end - position) | 0) || (size & 7) !== 0) {
        this.lost++;
        position = end;
        break;
      }
      // Two processors' clocks, or a record that was passed over, can be a little behind.
      if (time > last) last = time < latest ? time : latest;
      offsets[length] = offset + header;
      sizes[length] = size - header;
      messages[length] = message - 1;
      times[length++] = last;
      position = (position + size) | 0;
    } while (((to - position) | 0) > 0 && length < most);
    batch.length = length;
    this.time = last;
    return position;
  }

  /** All that was reserved when the wait began has had its time too, so many such records cost one wait. */
  private waitedEnough(lane: Lane): boolean {
    if (lane.writerIsGone({ from: lane.cursor, to: lane.head })) return true;
    if (!lane.blocked || ((lane.blocked.head - lane.cursor) | 0) <= 0)
      lane.blocked = { since: Date.now(), head: lane.head };
    return Date.now() - lane.blocked.since > PATIENCE_MILLISECONDS;
  }

  private revisit(lane: Lane, batch: RecordBatch): void {
    for (const gap of lane.gaps) {
      if (!batch.full && this.timeOf(lane.offsetOf(gap.from)) > -Infinity)
        gap.from = this.run(lane, gap.from, gap.to, gap.to, Infinity, batch);
    }
    // A thread that died in a hook never ran the probed instruction, so no hit is lost with it.
    lane.gaps = lane.gaps.filter((gap) => gap.from !== gap.to && (batch.full || !lane.writerIsGone(gap)));
    if (batch.full || this.lanes.some((other) => other.gaps.length === 0)) return;
    // With a gap in every lane all writers would stop, so the oldest here is given up.
    lane.gaps.shift();
    this.lost++;
  }
}
