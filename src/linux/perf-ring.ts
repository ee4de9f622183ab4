/** The ring through which a perf event hands over its records. */
import { PAGE_SIZE } from "../model/address.ts";
import { RecordHeader } from "../model/perf-records.ts";
import { MapFlag, MappedMemory, Protection } from "./memory.ts";

/** In `perf_event_mmap_page`, as indexes of 64-bit words. */
const Control = { head: 128, tail: 129 } as const;

export class PerfRing implements Disposable {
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
