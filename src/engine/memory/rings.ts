/** Reads the rings' records in time order, where they are. `compile/memory/ring.ts` is the other side. */
import { RingRecord, type RingRegion } from "../../compile/memory/layout.ts";
import { PAYLOAD_HEADER, PAYLOAD_LIMIT } from "../../model/payload.ts";
import { Lane } from "./lane.ts";
import type { SharedMemory } from "./shared.ts";

export interface RecordSink {
  /** It wants no more until it has been emptied. */
  readonly full: boolean;
  /** `offset` is the record's. Answers false if it is no record that a probe could have sent. */
  take(offset: number, size: number, message: number, time: number): boolean;
}

/** An unfinished record holds up all later ones for this long. Its writer is then stopped or dead. */
const PATIENCE_MILLISECONDS = 1000;

const SMALLEST = RingRecord.payload + PAYLOAD_HEADER;
const LARGEST = RingRecord.payload + PAYLOAD_LIMIT;

export class Rings {
  /** Records that were damaged, or given up on. */
  lost = 0;
  /** The time of the last record. */
  time = 0;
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
    for (const lane of lanes) lane.settled = lane.readHead();
    if (lanes.every((lane) => lane.settled === lane.cursor)) return 0;
    for (const lane of lanes) lane.changeEpoch();
    for (const lane of lanes) lane.head = lane.readHead();
    return Math.max(...lanes.map((lane) => (lane.head - lane.cursor) | 0)) / this.ring.capacity;
  }

  /** Some record is reserved and not read. */
  get pending(): boolean {
    return this.lanes.some((lane) => lane.gaps.length > 0 || lane.readHead() !== lane.cursor);
  }

  get gaps(): number {
    return this.lanes.reduce((sum, lane) => sum + lane.gaps.length, 0);
  }

  /** Gives records to the sink until it is full or none is left. They stay valid until `release`. */
  read(sink: RecordSink, patient: boolean): void {
    const { lanes } = this;
    for (const lane of lanes) {
      if (lane.gaps.length > 0) this.revisit(lane, sink);
      lane.next = this.timeAt(lane);
    }
    while (!sink.full) {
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
      if (first.next > -Infinity) this.run(first, second, sink);
      else if (patient && !this.waitedEnough(first)) return;
      else {
        first.skip();
        first.next = this.timeAt(first);
      }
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

  private run(lane: Lane, until: number, sink: RecordSink): void {
    do {
      const size = this.deliver(lane.offsetOf(lane.cursor), (lane.head - lane.cursor) | 0, lane.next, sink);
      lane.cursor = (lane.cursor + size) | 0;
      lane.next = this.timeAt(lane);
    } while (lane.next <= until && lane.next > -Infinity && ((lane.settled - lane.cursor) | 0) > 0 && !sink.full);
  }

  /** Gives how many of the `room` bytes it used: all of them if the record is damaged. */
  private deliver(offset: number, room: number, time: number, sink: RecordSink): number {
    const { words } = this.memory;
    const size = words[(offset + RingRecord.size) >>> 2]!;
    const fits = size >= SMALLEST && size <= LARGEST && size <= room && (size & 7) === 0;
    // Two processors' clocks, or a record that was passed over, can be a little behind.
    const ordered = Math.max(time, this.time);
    if (fits && sink.take(offset, size, words[(offset + RingRecord.message) >>> 2]! - 1, ordered)) this.time = ordered;
    else this.lost++;
    return fits ? size : room;
  }

  private waitedEnough(lane: Lane): boolean {
    if (lane.blockedSince === undefined || lane.blockedAt !== lane.cursor) {
      lane.blockedSince = Date.now();
      lane.blockedAt = lane.cursor;
    }
    const gone = lane.writerIsGone({ from: lane.cursor, to: lane.head });
    return gone || Date.now() - lane.blockedSince > PATIENCE_MILLISECONDS;
  }

  private revisit(lane: Lane, sink: RecordSink): void {
    for (const gap of lane.gaps) {
      while (gap.from !== gap.to && !sink.full) {
        const offset = lane.offsetOf(gap.from);
        const time = this.timeOf(offset);
        if (time === -Infinity) break;
        gap.from = (gap.from + this.deliver(offset, (gap.to - gap.from) | 0, time, sink)) | 0;
      }
    }
    // A thread that died in a hook never ran the probed instruction, so no hit is lost with it.
    lane.gaps = lane.gaps.filter((gap) => gap.from !== gap.to && (sink.full || !lane.writerIsGone(gap)));
    if (sink.full || this.lanes.some((other) => other.gaps.length === 0)) return;
    // With a gap in every lane all writers would stop, so the oldest here is given up.
    lane.gaps.shift();
    this.lost++;
  }
}
