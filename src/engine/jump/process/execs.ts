/** The kernel's own account of the execs that a process and its descendants make, from perf events on them. */
import { onlineCpus, type PerfFlag } from "../../../linux/perf-event.ts";
import { CpuRings } from "../../../linux/perf-ring.ts";
import { lockedMemoryLimit } from "../../../linux/proc.ts";
import { SystemError } from "../../../linux/syscall.ts";
import { PAGE_SIZE } from "../../../model/address.ts";
import { CommRecord, ForkRecord, Misc, RecordHeader, RecordType } from "../../../model/perf-records.ts";

/** Room for 1,000 threads to start and end on a CPU between two looks. */
const RING_SIZE = 64 << 10;
/** Rings count against the locked memory of the user, which the program needs for its own perf events and io_uring. */
const LOCKED_SHARE = 1 / 8;

/** Nothing if not even a page can be spared. Each ring has one more page, for its head. */
function ringSize(): number | undefined {
  const spare = process.geteuid?.() === 0 ? Infinity : (lockedMemoryLimit() * LOCKED_SHARE) / onlineCpus().length;
  for (let size = RING_SIZE; size >= PAGE_SIZE; size /= 2) if (size + PAGE_SIZE <= spare) return size;
  return undefined;
}

export interface Replaced {
  readonly pid: number;
  /** If not, the number may be another process's by now. */
  readonly running: boolean;
}

interface Member {
  /** Those that have the events. An exec by any but the first thread ends that one, and not the process. */
  threads: number;
  /** Whether its next exec is news: it is patched, and has not told of one itself. */
  watched: boolean;
}

export class ExecLog implements Disposable {
  private rings?: CpuRings;
  private readonly members = new Map<number, Member>();
  private readonly unannounced: number[] = [];

  /**
   * Watches a stopped process: its first thread, and those that start later. The log stays empty where perf events are
   * forbidden, as in most containers, and for ordinary users on Debian and Ubuntu.
   */
  open(pid: number, descendants: boolean): void {
    const size = ringSize();
    if (size === undefined) return;
    const flags: PerfFlag[] = ["comm", "excludeKernel", "inherit"];
    if (!descendants) flags.push("inheritThread");
    try {
      this.rings = new CpuRings(flags, size, pid);
      this.members.set(pid, { threads: 1, watched: true });
    } catch (error) {
      if (!(error instanceof SystemError)) throw error;
    }
  }

  /** Its next exec is to be given, and that of each child that it forks. It may have made one already. */
  watch(pid: number): void {
    const member = this.members.get(pid);
    if (member) member.watched = true;
  }

  /** What it does from now on is no news. */
  unwatch(pid: number): void {
    this.read();
    const member = this.members.get(pid);
    if (member) member.watched = false;
  }

  /** The watched processes that have made an exec since the last call, and are no longer watched. */
  take(): Replaced[] {
    this.read();
    return this.unannounced.splice(0).map((pid) => ({ pid, running: this.members.has(pid) }));
  }

  [Symbol.dispose](): void {
    this.rings?.[Symbol.dispose]();
    this.rings = undefined;
  }

  private read(): void {
    for (const record of this.rings?.take() ?? []) {
      const type = record.readUInt32LE(RecordHeader.type);
      if (type === RecordType.fork)
        this.started(record.readInt32LE(ForkRecord.pid), record.readInt32LE(ForkRecord.parentPid));
      else if (type === RecordType.exit) this.ended(record.readInt32LE(ForkRecord.pid));
      else if (type === RecordType.comm && record.readUInt16LE(RecordHeader.misc) & Misc.commExec)
        this.replaced(record.readInt32LE(CommRecord.pid));
    }
  }

  private started(pid: number, parent: number): void {
    const member = this.members.get(parent);
    if (pid !== parent) this.members.set(pid, { threads: 1, watched: member?.watched ?? false });
    else if (member) member.threads++;
  }

  private ended(pid: number): void {
    const member = this.members.get(pid);
    if (member && --member.threads === 0) this.members.delete(pid);
  }

  private replaced(pid: number): void {
    if (this.members.get(pid)?.watched) this.unannounced.push(pid);
    this.members.set(pid, { threads: 1, watched: false });
  }
}
