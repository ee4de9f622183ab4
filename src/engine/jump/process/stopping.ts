/** Holds the threads of a process under ptrace for a moment. */
import { constants } from "node:os";
import { REGISTERS_SIZE, ThreadState } from "../../../arch/x86/thread-state.ts";
import { tryLibc } from "../../../linux/libc.ts";
import { readStatus, threadsOf } from "../../../linux/proc.ts";
import { type Stop, Tracee } from "../../../linux/ptrace.ts";
import { SystemError } from "../../../linux/syscall.ts";
import { EngineRefusal } from "../../../model/errors.ts";
import { HeldCommand } from "../../../target/command.ts";

/** Milliseconds. Another sonde lets go quickly, and a debugger does not. */
const Patience = { stop: 3000, starved: 60_000, ownTracer: 5000, otherTracer: 200, busy: 2 } as const;
const NAP_MICROSECONDS = 10;

export const sleep = (milliseconds: number): Promise<void> =>
  new Promise((resolve) => setTimeout(resolve, milliseconds));

/** A script may attach to a process that it started itself. Node would take a stop of that child for its end. */
function isNodesChild(tid: number): boolean {
  const status = readStatus(tid);
  return status.get("PPid") === `${process.pid}` && !HeldCommand.owns(Number(status.get("Tgid")));
}

/**
 * Most waits are for microseconds. Longer ones leave the event loop free, since the thread may be waiting for it.
 * @param traced a thread of the process that is under ptrace meanwhile
 */
export async function until<T>(look: (waited: number) => T | undefined, traced?: number): Promise<T> {
  for (const start = performance.now(); ; ) {
    const waited = performance.now() - start;
    const found = look(waited);
    if (found !== undefined) return found;
    if (waited < Patience.busy) tryLibc("usleep", NAP_MICROSECONDS);
    else if (traced !== undefined && isNodesChild(traced)) tryLibc("usleep", 1000);
    else await sleep(1);
  }
}

const stuck = (pid: number): EngineRefusal =>
  new EngineRefusal(`a thread of process ${pid} is stuck in the kernel`, "Try again later.");

/** One that is only waiting for a processor will stop as soon as it gets one. */
function isStuck({ tid }: Tracee, waited: number): boolean {
  return waited > Patience.stop && (waited > Patience.starved || readStatus(tid).get("State")?.[0] === "D");
}

export function stateOf(tracee: Tracee): ThreadState {
  return new ThreadState(tracee.registers(REGISTERS_SIZE));
}

/** A first thread that has exited stays as a zombie, and reports nothing, until the others have too. */
export function isDead(tid: number): boolean {
  return /^[ZX]/.test(readStatus(tid).get("State") ?? "X");
}

/** Gives nothing for a thread that has ended. */
async function seize(tid: number): Promise<Tracee | undefined> {
  let untraced = 0;
  const result = await until((waited) => {
    const tracee = Tracee.seize(tid);
    if (typeof tracee !== "number") return tracee;
    if (tracee === constants.errno.ESRCH || isDead(tid)) return "ended";
    const status = readStatus(tid);
    const tracer = Number(status.get("TracerPid") ?? 0);
    // With no tracer to be seen, one may just have left.
    if (tracer === 0 && ++untraced < 3) return undefined;
    if (tracer === 0)
      throw new EngineRefusal(
        `cannot attach to process ${tid}: ${new SystemError("ptrace", tracee).message}`,
        "Run sonde as root, or start the program with sonde.",
      );
    const patience =
      tracer === process.pid ? Patience.ownTracer : `${tracer}` === status.get("PPid") ? 0 : Patience.otherTracer;
    if (waited >= patience)
      throw new EngineRefusal(`process ${tid} is being traced by process ${tracer}`, "Detach that debugger.");
    return undefined;
  }, tid);
  return result === "ended" ? undefined : result;
}

/** Call it until it gives a stop, after `interrupt`. A signal that comes first is delivered. */
function pollPause(tracee: Tracee, waited: number): Stop | undefined {
  const stop = tracee.poll();
  if (!stop && (waited <= Patience.busy || !isDead(tracee.tid))) return undefined;
  if (!stop) {
    tracee.abandon();
    return { kind: "gone" };
  }
  if (stop.kind === "paused" || stop.kind === "suspended" || stop.kind === "gone") return stop;
  tracee.interrupt();
  tracee.resume("continue", stop);
  return undefined;
}

/** Stops one thread. Gives nothing if it has ended. */
export async function pause(tid: number): Promise<{ tracee: Tracee; stop: Stop } | undefined> {
  const tracee = await seize(tid);
  if (!tracee) return undefined;
  tracee.interrupt();
  const stop = await until(
    (waited) => pollPause(tracee, waited) ?? (isStuck(tracee, waited) ? "stuck" : undefined),
    tid,
  );
  if (stop !== "stuck") return stop.kind === "gone" ? undefined : { tracee, stop };
  void letGo(tracee);
  throw stuck(tid);
}

/** A thread cannot be let go before it has stopped. */
export async function letGo(tracee: Tracee): Promise<void> {
  tracee.interrupt();
  const stop = await until((waited) => pollPause(tracee, waited));
  if (stop.kind !== "gone") tracee.resume("detach");
}

export class StoppedProcess implements Disposable {
  constructor(
    readonly pid: number,
    readonly threads: Tracee[] = [],
  ) {}

  /** It has no threads if the process has ended. */
  static async stop(pid: number): Promise<StoppedProcess> {
    const stopped = new StoppedProcess(pid);
    const seen = new Set<number>();
    const running = new Set<Tracee>();
    try {
      for (let fresh = threadsOf(pid); fresh.length > 0; fresh = threadsOf(pid).filter((tid) => !seen.has(tid))) {
        for (const tid of fresh) {
          seen.add(tid);
          const tracee = await seize(tid);
          tracee?.interrupt();
          if (tracee) running.add(tracee);
        }
        await until((waited) => stopped.collect(running, waited), pid);
      }
      return stopped;
    } catch (error) {
      stopped[Symbol.dispose]();
      for (const tracee of running) void letGo(tracee);
      throw error;
    }
  }

  /** Any thread that is alive. /proc shows no memory for a first thread that has exited. */
  get tid(): number {
    return this.threads[0]?.tid ?? this.pid;
  }

  private collect(running: Set<Tracee>, waited: number): true | undefined {
    for (const tracee of running) {
      const stop = pollPause(tracee, waited);
      if (stop) running.delete(tracee);
      if (!stop || stop.kind === "gone") continue;
      this.threads.push(tracee);
      const repeat = stop.kind === "paused" && stateOf(tracee).uninterrupted;
      if (repeat) tracee.setRegisters(repeat.bytes);
    }
    if (running.size === 0) return true;
    if ([...running].some((tracee) => isStuck(tracee, waited))) throw stuck(this.pid);
    return undefined;
  }

  [Symbol.dispose](): void {
    for (const tracee of this.threads.splice(0)) tracee.resume("detach");
  }
}
