/** The rings through which perf events hand over their records. */

import { PAGE_SIZE } from "../model/address.ts";
import { RecordHeader } from "../model/perf-records.ts";
import { Descriptor } from "./descriptor.ts";
import { MapFlag, MappedMemory, Protection } from "./memory.ts";
import { DUMMY_EVENT, onlineCpus, openPerfEvent, type PerfFlag, PerfSample } from "./perf-event.ts";

/** In `perf_event_mmap_page`, as indexes of 64-bit words. */
const Control = { head: 128, tail: 129 } as const;

class PerfRing implements Disposable {
  private readonly mapped: MappedMemory;
  private readonly control: BigUint64Array;
  private readonly data: Buffer;

  /** @param size a power of two, and at least a page */
  constructor(event: number, size: number) {
    this.mapped = new MappedMemory(PAGE_SIZE + size, Protection.read | Protection.write, MapFlag.shared, event);
    this.control = new BigUint64Array(this.mapped.bytes, 0, PAGE_SIZE / 8);
    this.data = Buffer.from(this.mapped.bytes, PAGE_SIZE, size);
  }

  /** Takes copies of the records that have come since the last call, each with its header. */
  take(): Buffer[] {
    const head = Atomics.load(this.control, Control.head);
    const tail = Atomics.load(this.control, Control.tail);
    const start = Number(tail % BigInt(this.data.length));
    const bytes = Buffer.concat([this.data.subarray(start), this.data], Number(head - tail));
    Atomics.store(this.control, Control.tail, head);
    const records: Buffer[] = [];
    for (let at = 0; at < bytes.length; ) {
      const size = bytes.readUInt16LE(at + RecordHeader.size);
      records.push(bytes.subarray(at, at + size));
      at += size;
    }
    return records;
  }

  [Symbol.dispose](): void {
    this.mapped[Symbol.dispose]();
  }
}

export function timeOfRecord(record: Buffer): bigint {
  return record.readBigUInt64LE(record.length - 8);
}

/** The side records that `flags` ask for, from one ring on each CPU. It holds no descriptor. */
export class CpuRings implements Disposable {
  private readonly rings: PerfRing[] = [];

  /** @param pid without it, every task */
  constructor(flags: readonly PerfFlag[], size: number, pid?: number) {
    const options = { ...DUMMY_EVENT, pid, flags: [...flags, "sampleIdAll" as const], sampleType: PerfSample.time };
    try {
      for (const cpu of onlineCpus()) {
        using event = new Descriptor(openPerfEvent({ ...options, cpu }));
        this.rings.push(new PerfRing(event.number, size));
      }
    } catch (error) {
      this[Symbol.dispose]();
      throw error;
    }
  }

  /** The records since the last call, in time order. */
  take(): Buffer[] {
    // A record may follow from one that came on another CPU just after its ring was read: hence twice.
    const records = [...this.rings, ...this.rings].flatMap((ring) => ring.take());
    const timed = records.map((record) => ({ record, time: Number(timeOfRecord(record)) }));
    return timed.sort((a, b) => a.time - b.time).map(({ record }) => record);
  }

  [Symbol.dispose](): void {
    for (const ring of this.rings.splice(0)) ring[Symbol.dispose]();
  }
}
