/** One ring: where reading stands, and the records that were reserved and never finished. */
import { RingHead, RingRecord, type RingRegion } from "../../compile/memory/layout.ts";
import { isAlive, type SharedMemory } from "./shared.ts";

/** Records that reading went past. Their bytes are not released while their writer may still come back. */
export interface Gap {
  from: number;
  readonly to: number;
}

/** Positions are 32-bit integers that wrap, so they are only ever compared by their difference. */
export class Lane {
  cursor = 0;
  /** The head before and after the epoch last changed. All that is reserved later is newer than all before `settled`. */
  settled = 0;
  head = 0;
  /** The time of the record at the cursor: `Infinity` for none, and `-Infinity` for one that is not finished. */
  next = Infinity;
  /** When the cursor was found at an unfinished record, and where the head was then. */
  blocked: { readonly since: number; readonly head: number } | undefined;
  gaps: Gap[] = [];
  readonly base: number;
  readonly mask: number;
  private readonly control: number;
  private released = 0;

  constructor(
    private readonly memory: SharedMemory,
    private readonly ring: RingRegion,
    index: number,
  ) {
    this.base = ring.data + index * ring.stride;
    this.mask = ring.capacity - 1;
    this.control = ring.heads + index * RingHead.size;
  }

  offsetOf(position: number): number {
    return this.base + (position & this.mask);
  }

  /** Where the head is, or the cursor if the head makes no sense. */
  readHead(): number {
    const head = this.word(RingHead.position);
    return this.isPossible(head) ? head : this.cursor;
  }

  /** Puts back the words that writers go by, lest they wait for ever. Gives whether the head was damaged. */
  repair(): boolean {
    const { words } = this.memory;
    if (this.word(RingHead.released) !== this.released || this.word(RingHead.tail) !== 0) {
      words[(this.control + RingHead.tail) >>> 2] = 0;
      words[(this.control + RingHead.released) >>> 2] = this.released;
    }
    if (this.isPossible(this.word(RingHead.position))) return false;
    words[(this.control + RingHead.position) >>> 2] = this.head = this.cursor;
    return true;
  }

  private word(member: number): number {
    return Atomics.load(this.memory.words, (this.control + member) >>> 2) | 0;
  }

  private isPossible(head: number): boolean {
    return ((head - this.cursor) | 0) >= 0 && (head - this.released) >>> 0 <= this.ring.capacity && head % 8 === 0;
  }

  changeEpoch(): void {
    Atomics.add(this.memory.words, (this.control + RingHead.epoch) >>> 2, 1);
  }

  /** Goes past the record at the cursor, or past zeros if even its size is not written yet. */
  skip(): void {
    const from = this.cursor;
    const sizeAt = (position: number): number => this.memory.words[(this.offsetOf(position) + RingRecord.size) >>> 2]!;
    const size = sizeAt(from);
    if (size !== 0) this.cursor = size % 8 === 0 && size <= ((this.head - from) | 0) ? (from + size) | 0 : this.head;
    else while (this.cursor !== this.head && sizeAt(this.cursor) === 0) this.cursor = (this.cursor + 8) | 0;
    this.gaps.push({ from, to: this.cursor });
  }

  writerIsGone({ from }: Gap): boolean {
    const tid = this.memory.words[(this.offsetOf(from) + RingRecord.tid) >>> 2]!;
    return tid !== 0 && !isAlive(tid | 0);
  }

  /** Zeroes what has been read, which is how writers expect it, and gives it back to them. */
  release(): void {
    const { capacity, stride } = this.ring;
    const { bytes, words } = this.memory;
    const to = this.gaps[0]?.from ?? this.cursor;
    if (to === this.released) return;
    const start = this.released & this.mask;
    const end = start + ((to - this.released) | 0);
    bytes.fill(0, this.base + start, this.base + Math.min(end, capacity));
    if (end >= capacity) {
      bytes.fill(0, this.base, this.base + end - capacity);
      bytes.fill(0, this.base + capacity, this.base + stride);
    }
    this.released = to;
    Atomics.store(words, (this.control + RingHead.released) >>> 2, to);
  }
}
