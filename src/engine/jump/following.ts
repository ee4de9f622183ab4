/** Answers what traced threads ask: they wait at an exec, in the loader and before a seccomp filter. */

import path from "node:path";
import { USER_CODE_SEGMENT } from "../../arch/x86/thread-state.ts";
import { Control } from "../../compile/memory/layout.ts";
import { readMaps, readStatus } from "../../linux/proc.ts";
import { ProcessMemory } from "../../linux/process-memory.ts";
import { FILTER_INSTRUCTION_SIZE, SeccompMode } from "../../linux/seccomp.ts";
import { EngineRefusal } from "../../model/errors.ts";
import type { Notify } from "../../model/request.ts";
import { CURRENT_DIRECTORY } from "./code/watching.ts";
import { Forbidden, Process, RequestKind } from "./layout.ts";
import { differences, place, type Session } from "./placing.ts";
import { losesPrivileges, throughExec } from "./process/exec.ts";
import { arenasOf, type Home, homesIn } from "./process/home.ts";
import { forbiddenBy, forbiddenIn, STRICT } from "./process/restrictions.ts";
import { isDead, pause, StoppedProcess, stateOf } from "./process/stopping.ts";
import { translate } from "./process/translation.ts";
import { Visit } from "./process/visit.ts";
import { housedProcesses } from "./removing.ts";
import type { Request } from "./shared.ts";

/** How often sonde looks for requests that came without a wake-up, and has threads read their names anew. */
const PERIOD = 100;
const PATH_LIMIT = 4096;
const NOTICE_LIMIT = 20;
/** `sock_fprog`. */
const FilterProgram = { length: 0, filter: 8 } as const;

/** Go makes its system calls without the C library, where the watches are. */
export function refuseIfUnwatchable({ catalog }: Session, { stopped, maps }: Visit): void {
  if (stateOf(stopped.threads[0]!).get("cs") !== USER_CODE_SEGMENT)
    throw new EngineRefusal(`process ${stopped.pid} runs 32-bit code`);
  const go = catalog.loadedIn(stopped.tid, maps).find(({ subject }) => subject.binary.go);
  if (go) throw new EngineRefusal(`${go.subject.binary.name} is written in Go, which the jump engine cannot follow`);
}

/** A path by which sonde finds the file that a thread is about to execute. */
function programOf({ tid, first, second }: Request): string {
  using memory = new ProcessMemory(tid);
  const name = memory.readSome(second, PATH_LIMIT).toString().split("\0")[0]!;
  const folder = name.startsWith("/") ? "root" : first === CURRENT_DIRECTORY ? "cwd/" : `fd/${first}${name && "/"}`;
  return `/proc/${tid}/${folder}${name}`;
}

/** No descriptor is held across a wait, since hundreds of requests may be under way at once. */
function inMemoryOf<T>(tid: number, read: (memory: ProcessMemory) => T): T {
  using memory = new ProcessMemory(tid);
  return read(memory);
}

export class Follower {
  /** How often code with hooks in it was left unprobed. */
  failures = 0;
  private readonly pending = new Set<Promise<void>>();
  private readonly noticed = new Set<string>();
  private readonly serving: Promise<void>;
  private stopping = false;

  /** @param started when the first traced process did, in clock ticks */
  constructor(
    private readonly session: Session,
    private readonly started: number,
    private readonly notify: Notify,
  ) {
    this.serving = this.serve();
  }

  /** Closes the gate, and settles when no thread is under ptrace any more. */
  async stop(): Promise<void> {
    this.stopping = true;
    // Once the gate is closed, every exec is unseen, and none is a loss.
    for (const { pid } of this.session.images.takeReplaced()) this.noteUnseenExec(pid);
    this.session.shared.closeGate();
    await this.serving;
    await Promise.all(this.pending);
  }

  private async serve(): Promise<void> {
    const { shared, images } = this.session;
    for (let renewed = performance.now(); !this.stopping; ) {
      const { requests, rung } = shared.takeRequests(PERIOD);
      for (const request of requests) this.begin(this.handle(request));
      await rung;
      if (performance.now() - renewed < PERIOD) continue;
      renewed = performance.now();
      shared.newEpoch();
      for (const { pid, running } of this.stopping ? [] : images.takeReplaced()) {
        this.noteUnseenExec(pid);
        if (running) this.begin(this.catchUp(pid));
      }
      if (this.stopping || !shared.repair()) continue;
      this.failures++;
      this.notice("hits may be missing, since the program has overwritten memory that belongs to sonde");
    }
  }

  private begin(work: Promise<void>): void {
    const pending: Promise<void> = work.finally(() => this.pending.delete(pending));
    this.pending.add(pending);
  }

  private noteUnseenExec(pid: number): void {
    this.failures++;
    this.notice(
      `hits may be missing in process ${pid}, which made an exec that the jump engine saw only later; --engine kernel has no such limit`,
    );
  }

  private async catchUp(pid: number): Promise<void> {
    try {
      using stopped = await StoppedProcess.stop(pid);
      if (stopped.threads.length === 0 || this.stopping) return;
      this.session.reports.exec(pid, []);
      this.enter(stopped, forbiddenIn(stopped.threads));
    } catch (error) {
      if (!isDead(pid)) this.notice(`process ${pid} runs on without probes: ${(error as Error).message}`);
    }
  }

  private enter(stopped: StoppedProcess, forbidden: number): void {
    // The exec that led here must not be taken for one of the new program's.
    this.session.images.delete(stopped.pid);
    using visit = new Visit(stopped);
    refuseIfUnwatchable(this.session, visit);
    place(this.session, visit, undefined, forbidden);
  }

  private notice(message: string): void {
    const kind = message.replace(/\d+/g, "");
    if (this.noticed.has(kind) || this.noticed.size >= NOTICE_LIMIT) return;
    this.noticed.add(kind);
    this.notify(message);
  }

  private async handle(asked: Request): Promise<void> {
    const { shared, reports, images } = this.session;
    let request = asked;
    let program: string | undefined;
    let answered = false;
    const answer = (): void => {
      if (!answered) shared.answer(request);
      answered = true;
    };
    try {
      const foreign = request.kind === RequestKind.identify && request.first !== 0;
      if (foreign) request = await translate(request, housedProcesses(shared.inode, this.started));
      // The program can name any ids, and sonde may be root: it acts only on a thread that has its home.
      if (readStatus(request.tid).get("Tgid") !== `${request.pid}`) return;
      const maps = readMaps(request.tid);
      const home = homesIn(maps).find(({ inode }) => inode === shared.inode);
      if (!home) return;
      if (request.kind === RequestKind.identify) reports.newProcess(request.pid, request.tid, maps);
      else if (request.kind === RequestKind.exec) {
        images.delete(request.pid);
        program = programOf(request);
        await this.followExec(request, program, home, answer);
      } else if (request.kind === RequestKind.loader) await this.followLoader(request, home, maps);
      else if (request.kind === RequestKind.seccomp) this.heedFilter(request, home);
    } catch (error) {
      if (isDead(request.pid) && isDead(request.tid)) return;
      if (request.kind === RequestKind.loader || (program && this.session.catalog.mayHaveHooks(program)))
        this.failures++;
      const what = request.kind === RequestKind.exec ? "the program that it starts" : "new code";
      this.notice(
        `hits may be missing in process ${request.pid}, since ${what} cannot be probed: ${(error as Error).message}`,
      );
    } finally {
      answer();
    }
  }

  private async followExec({ pid, tid }: Request, program: string, home: Home, answer: () => void): Promise<void> {
    const { forbidden, arenas } = inMemoryOf(tid, (memory) => ({
      forbidden: memory.integer(home.control + Process.forbidden, 4),
      arenas: arenasOf(memory, home),
    }));
    if (losesPrivileges(program))
      throw new EngineRefusal(`${path.basename(program)} would lose its privileges under ptrace`);
    const paused = await pause(tid);
    answer();
    using stopped = paused && (await throughExec(paused.tracee, pid, paused.stop, () => this.stopping));
    // The exec failed, or the process has ended.
    if (!stopped && !this.stopping) this.session.images.add(pid, home);
    if (!stopped || this.stopping) return;
    this.session.reports.exec(pid, arenas);
    this.enter(stopped, forbidden);
  }

  private async followLoader({ pid, tid }: Request, home: Home, maps: ReturnType<typeof readMaps>): Promise<void> {
    const { catalog, reports, shared } = this.session;
    if (reports.mappings(pid, tid, maps)) Atomics.add(new BigInt64Array(shared.memory, Control.unloads, 1), 0, 1n);
    const { missing, stale } = inMemoryOf(tid, (memory) => differences(catalog.loadedIn(tid, maps), memory, home));
    if (missing.length + stale.length === 0) return;
    using stopped = await StoppedProcess.stop(pid);
    if (stopped.threads.length === 0 || this.stopping) return;
    using visit = new Visit(stopped);
    if (!homesIn(visit.maps).some(({ control }) => control === home.control)) return;
    place(this.session, visit, home, visit.memory.integer(home.control + Process.forbidden, 4));
  }

  private heedFilter({ pid, tid, first, second }: Request, home: Home): void {
    using memory = new ProcessMemory(tid);
    let forbidden = STRICT;
    if (first !== SeccompMode.strict) {
      // Libraries pass no filter to learn whether the kernel has them.
      if (first !== SeccompMode.filter || memory.readSome(second, 16).length < 16) return;
      const size = memory.integer(second + FilterProgram.length, 2) * FILTER_INSTRUCTION_SIZE;
      const filter = memory.readSome(memory.integer(second + FilterProgram.filter, 8), size);
      forbidden = size > 0 && filter.length === size ? forbiddenBy(filter) : 0;
    }
    const word = home.control + Process.forbidden;
    memory.setInteger(word, 4, memory.integer(word, 4) | forbidden);
    if (forbidden === 0) return;
    const clock = forbidden & Forbidden.counter ? ", and times are only as fine as the kernel's tick" : "";
    this.notice(
      `process ${pid} installs a seccomp filter, so values behind pointers may be absent${clock}; --engine kernel has no such limit`,
    );
  }
}
