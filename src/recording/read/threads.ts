/** Who each thread is at the point that has been read. */
import { CommRecord, ForkRecord, RecordType, readName } from "../../model/perf-records.ts";
import type { Thread } from "../../model/records.ts";
import { typeOf } from "./window.ts";

const LIST_LIMIT = 1 << 15;
/** Twice what the writer remembers: it names again any thread that it has forgotten. */
const NAME_LIMIT = 1 << 17;

export const RECENT_THREADS = 1024;

const slotOf = (tid: number): number => tid & (RECENT_THREADS - 1);

export class Threads {
  /** By a tid's low bits, the thread that was last asked for. An empty slot has a tid that belongs in another. */
  readonly recent = {
    tids: new Int32Array(RECENT_THREADS).map((_, slot) => ~slot),
    pids: new Int32Array(RECENT_THREADS),
    indexes: new Int32Array(RECENT_THREADS),
  };
  /** The threads that had hits. Batches index it. */
  list: Thread[] = [];
  private readonly indexes = new Map<number, number>();
  private readonly names = new Map<number, string>([[0, "swapper"]]);

  indexOf(pid: number, tid: number): number {
    let index = this.indexes.get(tid);
    if (index === undefined || this.list[index]!.pid !== pid) {
      index = this.list.push({ pid, tid, comm: this.names.get(tid) ?? `:${tid}` }) - 1;
      this.indexes.set(tid, index);
    }
    const slot = slotOf(tid);
    this.recent.tids[slot] = tid;
    this.recent.pids[slot] = pid;
    this.recent.indexes[slot] = index;
    return index;
  }

  /** Takes in a record that may name a thread. */
  note(record: Buffer): void {
    if (typeOf(record) === RecordType.comm)
      this.name(record.readInt32LE(CommRecord.tid), readName(record, CommRecord.name));
    else if (typeOf(record) === RecordType.fork) {
      this.name(record.readInt32LE(ForkRecord.tid), this.names.get(record.readInt32LE(ForkRecord.parentTid)));
    }
  }

  /** Starts a new list if this one has grown long. No batch may be under way. */
  trim(): void {
    if (this.list.length < LIST_LIMIT) return;
    this.list = [];
    for (const tid of this.indexes.keys()) this.forget(tid);
  }

  private forget(tid: number): void {
    this.indexes.delete(tid);
    this.recent.tids[slotOf(tid)] = ~tid;
  }

  private name(tid: number, comm: string | undefined): void {
    this.forget(tid);
    this.names.delete(tid);
    if (this.names.size >= NAME_LIMIT) this.names.delete(this.names.keys().next().value!);
    if (comm !== undefined) this.names.set(tid, comm.slice(0, 64));
  }
}
