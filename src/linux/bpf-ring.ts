/** A BPF ring buffer, through which a program wakes sonde with a small record. */
import { PAGE_SIZE } from "../model/address.ts";
import { createMap, MapType } from "./bpf.ts";
import { MapFlag, MappedMemory, Protection } from "./memory.ts";
import { foreign } from "./syscall.ts";

const SIZE = 1 << 18;
const HEADER_SIZE = 8;
const BUSY = 2 ** 31;

export function createRing(): number {
  return createMap({ type: MapType.ring, entries: SIZE });
}

export class BpfRing implements Disposable {
  private readonly consumer: MappedMemory;
  /** The producer's position, then the data twice over, so that no record wraps. */
  private readonly producer: MappedMemory;
  private readonly watcher: { close(): void };

  /**
   * @param map stays the caller's, to close after this
   * @param receive is given each record, whose size must be a multiple of 8, and may not keep it
   */
  constructor(map: number, receive: (record: Buffer) => void) {
    this.consumer = new MappedMemory(PAGE_SIZE, Protection.read | Protection.write, MapFlag.shared, map);
    this.producer = new MappedMemory(PAGE_SIZE + 2 * SIZE, Protection.read, MapFlag.shared, map, PAGE_SIZE);
    const [tail, head] = [this.consumer, this.producer].map(({ bytes }) => new BigUint64Array(bytes, 0, 1));
    const data = Buffer.from(this.producer.bytes, PAGE_SIZE);
    this.watcher = foreign().koffi.node.poll(map, { readable: true }, () => {
      while (Atomics.load(tail!, 0) < Atomics.load(head!, 0)) {
        const at = Number(Atomics.load(tail!, 0) % BigInt(SIZE));
        const size = data.readUInt32LE(at);
        if (size >= BUSY) return;
        receive(data.subarray(at + HEADER_SIZE, at + HEADER_SIZE + size));
        Atomics.add(tail!, 0, BigInt(HEADER_SIZE + size));
      }
    });
  }

  [Symbol.dispose](): void {
    this.watcher.close();
    for (const part of [this.producer, this.consumer]) part[Symbol.dispose]();
  }
}
