/**
 * Notices where the kernel takes a target's uprobes from it, or passes them on to others, and has that mended.
 * No task waits for it, so each lapse in which hits may have been missed counts as a lost one.
 */
import { BpfRing, createRing } from "../../linux/bpf-ring.ts";
import { SystemError } from "../../linux/syscall.ts";
import { hasKernelBtf } from "../../target/kernel/btf.ts";
import { imm, type Label } from "./link/assembler.ts";
import { CONTEXT, SCRATCH, type Writer } from "./link/conventions.ts";
import { countMiss } from "./link/program.ts";
import { currentThread, filterTask, readKernel } from "./link/task.ts";
import type { Placing } from "./placing.ts";
import { runAt, send } from "./tracepoints.ts";

const Report = { thread: 0, pid: 4, forked: 8, size: 16 } as const;
const CLONE_VM = 0x100;

/** The word before this member of `task_struct` points to the context of the task's software perf events. */
const AFTER_PERF_CONTEXT = ["task_struct", "perf_event_mutex"] as const;

/** A round of cleaning holds up the whole machine's forks for moments, so there is a pause before each. */
const CLEANING_PAUSE = 50;

export interface Mending {
  /** Places the probes in this process again. */
  restore(pid: number): void;
  /** Takes them out of the processes that have a copy of the target's memory. */
  clean?(): Promise<void>;
}

export class Lapses {
  private readonly ring: number;
  private readonly reports: BpfRing;
  private readonly mendings: Mending[] = [];
  private cleaning: Promise<void> | undefined;
  private pause: NodeJS.Timeout | undefined;
  private dirty = false;

  constructor(private readonly placing: Placing) {
    this.ring = placing.descriptors.keep(createRing());
    this.reports = new BpfRing(this.ring, (report) => this.receive(report));
  }

  add(mending: Mending): void {
    const { tasks } = this.placing;
    if (this.mendings.push(mending) > 1) return;
    if (tasks.kind === "command") this.watchPrivileges(tasks.pid);
    else this.watchProcess();
  }

  async close(): Promise<void> {
    this.reports[Symbol.dispose]();
    clearTimeout(this.pause);
    this.dirty = false;
    await this.cleaning;
  }

  /** An exec that changes a task's privileges ends its perf events, and so its descendants inherit none. */
  private watchPrivileges(root: number): void {
    const { placing } = this;
    if (!hasKernelBtf()) return;
    const map = placing.descendants(root);
    for (const tracepoint of ["sched_process_exec", "sched_process_fork"]) {
      runAt(placing, tracepoint, Report.size, (writer, done) => {
        filterTask(writer, { kind: "members", map }, done);
        writer.code.call("task");
        writer.code.memberOffset(1, ...AFTER_PERF_CONTEXT);
        writer.code.alu("add", 0, 1);
        readKernel(writer, 0, -8, 8);
        writer.code.branch("ne", 0, imm(0), done);
        this.report(writer, false);
        // The events that sonde itself opened on the first process still keep its own breakpoints in place.
        if (tracepoint === "sched_process_exec") filterTask(writer, { kind: "except", pid: root }, done);
        countMiss(writer);
      });
    }
  }

  /** The kernel finds a process's memory by one thread, which an exec from another thread ends. */
  private watchProcess(): void {
    const { placing } = this;
    const ofTarget = (tracepoint: string, body: (writer: Writer, done: Label) => void): void =>
      runAt(placing, tracepoint, Report.size, (writer, done) => {
        filterTask(writer, placing.filter, done);
        body(writer, done);
      });
    ofTarget("sched_process_exec", (writer, done) => {
      const { code } = writer;
      code.call("pidAndTgid");
      code.alu("shr", 0, imm(32));
      // The thread's id before the exec.
      code.load(8, SCRATCH, CONTEXT, 8);
      code.branch("eq", 0, SCRATCH, done);
      this.report(writer, false);
      countMiss(writer);
    });
    ofTarget("task_newtask", (writer, done) => {
      writer.code.load(8, 0, CONTEXT, 8);
      writer.code.alu("and", 0, imm(CLONE_VM));
      writer.code.branch("ne", 0, imm(0), done);
      this.report(writer, true);
    });
  }

  private report(writer: Writer, forked: boolean): void {
    const { code, frame } = writer;
    currentThread(writer);
    code.store(8, frame, Report.thread - Report.size, 0);
    code.store(8, frame, Report.forked - Report.size, imm(Number(forked)));
    send(writer, this.ring, -Report.size, Report.size);
  }

  private receive(report: Buffer): void {
    if (report[Report.forked]) this.cleanSoon();
    else for (const mending of this.mendings) unlessGone(() => mending.restore(report.readInt32LE(Report.pid)));
  }

  private cleanSoon(): void {
    this.dirty = true;
    if (this.pause) return;
    this.pause = setTimeout(() => {
      this.dirty = false;
      this.cleaning = Promise.all(this.mendings.map((mending) => unlessGone(() => mending.clean?.()))).then(() => {
        this.pause = undefined;
        if (this.dirty) this.cleanSoon();
      });
    }, CLEANING_PAUSE);
  }
}

/** The process may have ended, or descriptors run out. The lapse is counted already. */
function unlessGone<Result>(mend: () => Result): Result | undefined {
  try {
    return mend();
  } catch (error) {
    if (error instanceof SystemError) return undefined;
    throw error;
  }
}
