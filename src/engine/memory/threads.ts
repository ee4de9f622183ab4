/** Numbers the threads that records come from. A thread that changes its name gets a new number. */
import { RingRecord } from "../../compile/memory/layout.ts";
import type { Thread } from "../../model/records.ts";
import type { SharedMemory } from "./shared.ts";

/** A name, a tid and a pid. */
const WORDS = 6;
const COMM_SIZE = RingRecord.tid - RingRecord.comm;

/** Past this many, the numbering starts again, so that a run with ever new threads holds steady memory. */
const REMEMBERED = 8192;

export class Threads {
  list: Thread[] = [];
  private identities: Uint32Array[] = [];
  private readonly byTid = new Map<number, number>();

  /** Fills `numbers` with an index into `list` for each of so many `payloads`. */
  readonly number: (length: number) => void;

  constructor(
    private readonly memory: SharedMemory,
    payloads: Uint32Array,
    numbers: Uint32Array,
  ) {
    const { words } = memory;
    const back = RingRecord.payload - RingRecord.comm;
    const last = new Uint32Array(WORDS);
    this.number = (length) => {
      if (this.list.length >= REMEMBERED) this.forget();
      let number = -1;
      for (let hit = 0; hit < length; hit++) {
        const at = (payloads[hit]! - back) >> 2;
        if (number < 0 || !matches(last, words, at)) {
          number = this.numberOf(at);
          last.set(this.identities[number]!);
        }
        numbers[hit] = number;
      }
    };
  }

  private numberOf(at: number): number {
    const { words, bytes } = this.memory;
    const wordOf = (member: number): number => words[at + (member - RingRecord.comm) / 4]!;
    const tid = wordOf(RingRecord.tid);
    const known = this.byTid.get(tid);
    if (known !== undefined && matches(this.identities[known]!, words, at)) return known;
    const [comm = ""] = bytes.toString("utf8", at * 4, at * 4 + COMM_SIZE).split("\0");
    this.byTid.set(tid, this.list.length);
    this.identities.push(words.slice(at, at + WORDS));
    return this.list.push({ pid: wordOf(RingRecord.pid), tid, comm }) - 1;
  }

  private forget(): void {
    this.list = [];
    this.identities = [];
    this.byTid.clear();
  }
}

/** Written out, since it runs for every hit. */
function matches(identity: Uint32Array, words: Uint32Array, at: number): boolean {
  return (
    identity[4] === words[at + 4] &&
    identity[5] === words[at + 5] &&
    identity[0] === words[at] &&
    identity[1] === words[at + 1] &&
    identity[2] === words[at + 2] &&
    identity[3] === words[at + 3]
  );
}
