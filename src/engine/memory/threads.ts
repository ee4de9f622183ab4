/** Numbers the threads that records come from. A thread that changes its name gets a new number. */
import { RingRecord } from "../../compile/memory/layout.ts";
import type { Thread } from "../../model/records.ts";
import type { SharedMemory } from "./shared.ts";

const WORDS = (RingRecord.time - RingRecord.comm) / 4;
const COMM_SIZE = RingRecord.tid - RingRecord.comm;

/** Past this many, the numbering starts again, so that a run with ever new threads holds steady memory. */
const REMEMBERED = 50_000;

export class Threads {
  list: Thread[] = [];
  private identities: Uint32Array[] = [];
  private readonly byTid = new Map<number, number>();
  private last = -1;
  private lastIdentity: Uint32Array = new Uint32Array(WORDS);

  constructor(private readonly memory: SharedMemory) {}

  numberOf(record: number): number {
    const at = (record + RingRecord.comm) >>> 2;
    if (this.last >= 0 && this.matches(this.lastIdentity, at)) return this.last;
    const { words, bytes } = this.memory;
    const tid = words[(record + RingRecord.tid) >>> 2]!;
    let number = this.byTid.get(tid);
    if (number === undefined || !this.matches(this.identities[number]!, at)) {
      const [comm = ""] = bytes.toString("utf8", at * 4, at * 4 + COMM_SIZE).split("\0");
      number = this.list.push({ pid: words[(record + RingRecord.pid) >>> 2]!, tid, comm }) - 1;
      this.identities.push(words.slice(at, at + WORDS));
      this.byTid.set(tid, number);
    }
    this.last = number;
    this.lastIdentity = this.identities[number]!;
    return number;
  }

  /** Only between batches. */
  trim(): void {
    if (this.list.length < REMEMBERED) return;
    this.list = [];
    this.identities = [];
    this.byTid.clear();
    this.last = -1;
  }

  private matches(identity: Uint32Array, at: number): boolean {
    const { words } = this.memory;
    for (let word = 0; word < WORDS; word++) if (identity[word] !== words[at + word]) return false;
    return true;
  }
}
