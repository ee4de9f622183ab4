/** Who each thread is at the point that has been read. */
import { CommRecord, ForkRecord, RecordType, readName } from "../../model/perf-records.ts";
import type { Thread } from "../../model/records.ts";
import { typeOf } from "./window.ts";

const LIST_LIMIT = 1 << 15;
/** Twice what the writer remembers: it names again any thread that it has forgotten. */
const NAME_LIMIT = 1 << 17;

export class Threads {
  /** The threads that had hits. Batches index it. */
  list: Thread[] = [];
  private readonly indexes = new Map<number, number>();
  private readonly names = new Map<number, string>([[0, "swapper"]]);

  indexOf(pid: number, tid: number): number {
    const known = this.indexes.get(tid);
    if (known !== undefined && this.list[known]!.pid === pid) return known;
    this.indexes.set(tid, this.list.length);
    return this.list.push({ pid, tid, comm: this.names.get(tid) ?? `:${tid}` }) - 1;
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
    this.indexes.clear();
  }

  private name(tid: number, comm: string | undefined): void {
    this.indexes.delete(tid);
    this.names.delete(tid);
    if (this.names.size >= NAME_LIMIT) this.names.delete(this.names.keys().next().value!);
    if (comm !== undefined) this.names.set(tid, comm.slice(0, 64));
  }
}
