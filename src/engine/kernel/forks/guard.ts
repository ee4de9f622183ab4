/**
 * Keeps inherited probes exact on kernels before 6.12. Their scheduler swaps the perf events of two tasks that
 * have the same ones, and the exit of either then takes the other's probes away. A task that has an event of
 * its own is like no other, and neither are its children. So each descendant waits, inside its first fork,
 * until sonde has opened one on it. Unlike ptrace or a signal, that leaves no mark, also if sonde dies.
 */
import path from "node:path";
import type { Worker } from "node:worker_threads";
import { AttachType, linkRawTracepoint, ProgramType } from "../../../linux/bpf.ts";
import { createRing } from "../../../linux/bpf-ring.ts";
import { Descriptor } from "../../../linux/descriptor.ts";
import { SystemError } from "../../../linux/syscall.ts";
import { SondeError } from "../../../model/errors.ts";
import { readKernelBtf } from "../../../target/kernel/btf.ts";
import { Assembler, imm, Label } from "../link/assembler.ts";
import { OUTER_FRAME, SCRATCH, type Writer } from "../link/conventions.ts";
import { currentThread, passKey } from "../link/task.ts";
import { load } from "../loader.ts";
import type { Placing } from "../placing.ts";
import { programOf, runAt, send } from "../tracepoints.ts";
import { Request, type Setting } from "./protocol.ts";

/** The frame holds the request, and then the deadline. */
const FRAME_SIZE = Request.size + 8;
const [REQUEST, DEADLINE] = [-FRAME_SIZE, -8];

/**
 * At a tracepoint a task holds its CPU while it waits, for at most these nanoseconds. At a security hook it lets
 * others run, and waits for all the rounds of a loop: a few seconds, or longer on a machine that is slow or busy.
 */
const HOLDING_PATIENCE = 2e7;
const SECURITY_HOOK = "bpf_lsm_task_alloc";

/** Jumps to `free` if the current task is no descendant, or if its word in the map says that it has its event. */
function checkTask(writer: Writer, members: number, free: Label): void {
  const { code } = writer;
  code.call("task");
  passKey(writer, members, 0);
  code.call("mapLookup");
  code.branch("eq", 0, imm(0), free);
  code.load(8, 0, 0, 0);
  code.branch("ne", 0, imm(0), free);
}

function ask(writer: Writer, ring: number, late: 0 | 1): void {
  writer.code.store(8, writer.frame, REQUEST + Request.late, imm(late));
  send(writer, ring, REQUEST, Request.size);
}

function waitOnce(writer: Writer, members: number, yielding: boolean): Assembler {
  const code = new Assembler();
  const stop = new Label();
  code.move(OUTER_FRAME, 2);
  checkTask({ ...writer, code, frame: OUTER_FRAME }, members, stop);
  if (yielding) {
    // Only for the lock that it takes, where the scheduler may step in.
    code.call("typedTask");
    code.move(4, 0);
    code.address(1, OUTER_FRAME, writer.slots.first);
    code.move(2, imm(1));
    for (const register of [3, 5] as const) code.move(register, imm(0));
    code.call("copyFromTask");
  } else {
    code.call("clock");
    code.load(8, SCRATCH, OUTER_FRAME, DEADLINE);
    code.branch("gtu", 0, SCRATCH, stop);
  }
  code.exit(0);
  code.place(stop);
  code.exit(1);
  return code;
}

function wait(writer: Writer, free: Label, members: number, ring: number, yielding: boolean): void {
  const { code, frame } = writer;
  checkTask(writer, members, free);
  code.call("task");
  code.store(8, frame, REQUEST + Request.task, 0);
  currentThread(writer);
  code.store(8, frame, REQUEST + Request.thread, 0);
  ask(writer, ring, 0);
  code.call("clock");
  code.alu("add", 0, imm(HOLDING_PATIENCE));
  code.store(8, frame, DEADLINE, 0);
  code.loop(waitOnce(writer, members, yielding), frame);
  if (!yielding) {
    checkTask(writer, members, free);
    ask(writer, ring, 1);
  }
}

/** The answers come from a thread of their own, since the first may be busy with debug files or a full pipe. */
export class ForkGuard {
  /** Settles when forks are answered. */
  readonly ready: Promise<unknown>;
  private readonly ring = new Descriptor(createRing());
  private readonly lateForks = new Int32Array(new SharedArrayBuffer(4));
  private readonly thread: Worker;
  private readonly ended: Promise<unknown>;

  constructor(
    root: number,
    private readonly members: number,
  ) {
    const workerData: Setting = { root, members, ring: this.ring.number, late: this.lateForks };
    const threads: typeof import("node:worker_threads") = require("node:worker_threads");
    // scripts/build-threads.mjs puts it beside the bundle.
    const file = path.join(__dirname, "fork-guard.cjs");
    this.thread = new threads.Worker(file, { workerData, trackUnmanagedFds: false, execArgv: [] });
    this.ready = new Promise((resolve, reject) => this.thread.once("message", resolve).on("error", reject));
    this.ready.catch(() => {});
    this.ended = new Promise((resolve) => this.thread.once("exit", resolve));
  }

  /** Forks that went ahead unguarded, each of which may have cost hits. */
  get late(): number {
    return Atomics.load(this.lateForks, 0);
  }

  attach(placing: Placing): void {
    const [members, ring] = [this.members, this.ring.number];
    runAt(placing, "task_newtask", FRAME_SIZE, (writer, free) => wait(writer, free, members, ring, false));
    // The security hook comes first in a fork. It is not called, or not there, unless BPF is a security module.
    const target = readKernelBtf()?.find("function", SECURITY_HOOK);
    if (target === undefined) return;
    try {
      const kind = { type: ProgramType.security, attachType: AttachType.security, sleepable: true, target };
      const code = programOf(placing, FRAME_SIZE, (writer, free) => wait(writer, free, members, ring, true));
      using yielding = new Descriptor(load(code, kind));
      placing.descriptors.keep(linkRawTracepoint(yielding.number));
    } catch (error) {
      if (!(error instanceof SondeError || error instanceof SystemError)) throw error;
    }
  }

  async close(): Promise<void> {
    this.thread.postMessage("end");
    await this.ended;
    this.ring[Symbol.dispose]();
  }
}
