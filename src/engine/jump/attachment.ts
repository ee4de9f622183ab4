/** One run of the jump engine, from its first patch until the last is gone. */
import type { Program } from "../../compile/program.ts";
import { prepareTaskEvents } from "../../linux/perf-event.ts";
import { ProcessHandle } from "../../linux/pidfd.ts";
import { livingThread, readStatus } from "../../linux/proc.ts";
import { EngineRefusal, SondeError } from "../../model/errors.ts";
import type { SideRecord } from "../../model/records.ts";
import type { HeldCommand } from "../../target/command.ts";
import { holdCommand } from "../command.ts";
import type { Attachment, AttachOptions } from "../engine.ts";
import { catalogOf } from "./catalog.ts";
import { buildRuntime } from "./code/runtime.ts";
import { thisMachine } from "./features.ts";
import { Follower, refuseIfUnwatchable } from "./following.ts";
import { Images } from "./images.ts";
import { place, type Session } from "./placing.ts";
import { losesPrivileges, throughExec } from "./process/exec.ts";
import { ExecLog } from "./process/execs.ts";
import { homesIn } from "./process/home.ts";
import { forbiddenIn } from "./process/restrictions.ts";
import { isDead, pause, StoppedProcess, sleep } from "./process/stopping.ts";
import { isDenial, Visit } from "./process/visit.ts";
import { housedProcesses, mapsOfProcess, remove, removeOrphans, startTimeOf } from "./removing.ts";
import { Reports } from "./reports.ts";
import { SharedMemory } from "./shared.ts";

/** How often, and after how many milliseconds, to look again for threads to have left the trampolines. */
const DRAIN_PAUSES = [0, 1, 2, 5, 20];

export class JumpAttachment implements Attachment {
  readonly memory: ArrayBuffer;
  pid = 0;
  ended: Promise<number | undefined> = Promise.resolve(undefined);
  private readonly session: Session;
  private readonly execs = new ExecLog();
  private readonly prepared = prepareTaskEvents();
  private started = 0;
  private command?: HeldCommand;
  private watched?: ProcessHandle;
  /** The COMMAND, until `start`. */
  private held?: StoppedProcess;
  private running = false;
  private follower?: Follower;
  private detached?: Promise<void>;
  private closed?: Promise<void>;

  constructor(
    program: Program,
    /** A COMMAND's descendants are traced too, and it waits for room in a ring. */
    isCommand: boolean,
    private readonly options: AttachOptions,
  ) {
    const runtime = buildRuntime(program.routines, thisMachine(), isCommand);
    const shared = new SharedMemory(program.memorySize, { patient: isCommand, announce: options.mappings });
    this.session = {
      catalog: catalogOf(program),
      runtime,
      shared,
      reports: new Reports(options),
      images: new Images(shared, this.execs),
    };
    this.memory = shared.memory;
  }

  async launch(argv: readonly string[]): Promise<void> {
    const command = holdCommand(argv);
    [this.command, this.pid, this.ended] = [command, command.pid, command.ended];
    if (losesPrivileges(command.path))
      throw new EngineRefusal(`${command.path} would lose its privileges under ptrace`, "Run sonde as root.");
    const paused = await pause(command.pid);
    command.letGo();
    this.held = paused && (await throughExec(paused.tracee, command.pid, paused.stop, () => false));
    command.confirm();
    if (!this.held) throw new SondeError(`${command.path} ended before it could be probed`);
    this.enter(this.held, 0);
    this.execs.open(this.pid, true);
  }

  async join(pid: number): Promise<void> {
    this.pid = Number(readStatus(pid).get("Tgid") ?? pid);
    // The catalog remembers its plans, so this work is not done while the process stands still.
    this.session.catalog.loadedIn(livingThread(this.pid), mapsOfProcess(this.pid));
    await this.prepared;
    using stopped = await StoppedProcess.stop(this.pid);
    if (stopped.threads.length === 0) throw new SondeError(`there is no process ${pid}`);
    this.watched = new ProcessHandle(this.pid);
    this.ended = this.watched.ended().then(() => undefined);
    this.enter(stopped, forbiddenIn(stopped.threads));
    this.execs.open(this.pid, false);
  }

  private enter(stopped: StoppedProcess, forbidden: number): void {
    const { session } = this;
    this.started = startTimeOf(this.pid);
    try {
      using visit = new Visit(stopped);
      refuseIfUnwatchable(session, visit);
      removeOrphans(visit);
      place(session, visit, undefined, forbidden);
    } catch (error) {
      // The threads are still stopped, and must not run a part of the hooks.
      session.shared.closeGate();
      if (!isDenial(error)) throw error;
      if (isDead(stopped.tid)) throw new SondeError(`process ${this.pid} ended before it could be probed`);
      throw new EngineRefusal(`cannot patch process ${this.pid}: ${(error as Error).message}`);
    }
    this.follower = new Follower(session, this.started, this.options.notify);
  }

  start(): void {
    this.running = true;
    this.held?.[Symbol.dispose]();
  }

  sideRecords(): SideRecord[] {
    return this.session.reports.take();
  }

  missed(): number {
    return this.follower?.failures ?? 0;
  }

  detach(): Promise<void> {
    this.detached ??= this.leaveAll();
    return this.detached;
  }

  close(): Promise<void> {
    this.closed ??= this.free();
    return this.closed;
  }

  private async free(): Promise<void> {
    using _shared = this.session.shared;
    using _watched = this.watched;
    if (this.command && !this.running) await this.command.kill();
    await this.detach();
    await this.prepared;
  }

  /** A process may fork while it is being looked for, so this goes on until no new one turns up. */
  private async leaveAll(): Promise<void> {
    const { shared } = this.session;
    await this.follower?.stop();
    this.execs[Symbol.dispose]();
    shared.closeGate();
    if (this.held?.threads.length && !isDead(this.pid)) return void this.leaveStopped(this.held);
    const seen = new Set<number>();
    for (let fresh = [this.pid]; fresh.length > 0; ) {
      for (const pid of fresh) {
        seen.add(pid);
        await this.leave(pid);
      }
      // With the gate closed, the watches no longer report forks.
      const unseen = shared.forked || !isDead(this.pid);
      fresh =
        unseen && this.follower ? housedProcesses(shared.inode, this.started).filter((pid) => !seen.has(pid)) : [];
    }
  }

  private async leave(pid: number): Promise<void> {
    try {
      for (const delay of DRAIN_PAUSES) {
        if (delay > 0) await sleep(delay);
        if (!homesIn(mapsOfProcess(pid)).some(({ inode }) => inode === this.session.shared.inode)) return;
        using stopped = await StoppedProcess.stop(pid);
        if (stopped.threads.length === 0 || this.leaveStopped(stopped)) return;
      }
    } catch (error) {
      if (!isDead(pid))
        this.options.notify(`process ${pid} keeps its jumps, which now do nothing: ${(error as Error).message}`);
    }
  }

  private leaveStopped(stopped: StoppedProcess): boolean {
    using visit = new Visit(stopped);
    const home = homesIn(visit.maps).find(({ inode }) => inode === this.session.shared.inode);
    return !home || remove(visit, home, this.session.reports);
  }
}
