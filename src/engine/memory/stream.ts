/** A running program as a record stream: polls the shared memory until the run ends, then reads what is left. */

import type { Compiled } from "../../compile/compile.ts";
import { Control, type RingRegion } from "../../compile/memory/layout.ts";
import { inexactEvents } from "../../model/plan.ts";
import type { RecordStream, StreamHeader, StreamRecord, Summary, Tallies } from "../../model/records.ts";
import type { Attachment, EngineName } from "../engine.ts";
import { RecordBatch } from "./batch.ts";
import { Catalogue, Collector } from "./collector.ts";
import { Rings } from "./rings.ts";
import { SharedMemory } from "./shared.ts";
import type { StackReader } from "./stacks.ts";
import { Sweeper } from "./sweep.ts";
import { TallyReader } from "./tallies.ts";

export interface StreamOptions {
  readonly engine: EngineName;
  readonly header: Omit<StreamHeader, "formats">;
  readonly makeStacks?: ((memory: SharedMemory) => StackReader) | undefined;
  /** Whether there are `Tallies`, and how many seconds apart besides those at the end. */
  readonly aggregates: boolean;
  readonly interval?: number | undefined;
  readonly duration?: number | undefined;
  readonly maxHits?: number | undefined;
}

/** Waking for each hit would double its cost, so sonde sleeps, and for longer when nothing comes. */
const LONGEST_SLEEP_MILLISECONDS = 8;
const BUSY_SHARE = 1 / 16;
/** The most of its time that sonde spends on showing the tallies so far. */
const TALLYING_SHARE = 1 / 4;
const SWEEP_MILLISECONDS = 2000;

/** After detaching, how long a thread that is still inside a hook may take to finish its record. */
const GRACE_MILLISECONDS = 250;

export class LiveStream implements RecordStream {
  readonly header: StreamHeader;
  private readonly memory: SharedMemory;
  private readonly stacks: StackReader | undefined;
  private readonly rings: Rings | undefined;
  private readonly tallies: TallyReader;
  private readonly collector: Collector;
  private readonly batch = new RecordBatch();
  private aggregated = 0;
  private records: AsyncGenerator<StreamRecord> | undefined;
  private detaching: Promise<void> | undefined;
  private last: Summary | undefined;
  private started = false;
  private stopped = false;
  private targetEnded = false;
  private wake = (): void => {};

  constructor(
    private readonly attachment: Attachment,
    private readonly compiled: Compiled,
    private readonly options: StreamOptions,
  ) {
    const catalogue = new Catalogue(compiled);
    const ring = compiled.regions.get("ring") as RingRegion | undefined;
    this.header = { ...options.header, formats: catalogue.formats };
    this.memory = new SharedMemory(attachment.memory);
    this.rings = ring && new Rings(this.memory, ring, options.header.origin * 1e9, this.batch);
    this.stacks = options.makeStacks?.(this.memory);
    this.tallies = new TallyReader(this.memory, compiled, this.stacks?.stacks);
    this.collector = new Collector(this.memory, compiled.plan.sites, catalogue, this.tallies, this.stacks, this.batch);
    const ended = (): void => {
      this.targetEnded = true;
      this.stop();
    };
    attachment.ended.then(ended, ended);
  }

  /** Detaches. The stream then ends, with all that has happened so far. */
  stop(): void {
    this.stopped = true;
    // Detaching must not wait for a reader that is slow to ask. Whoever reads on gets its error.
    if (this.started) this.detach().catch(() => {});
    this.wake();
  }

  summary(): Summary {
    if (this.last) return this.last;
    const { plan } = this.compiled;
    const { engine } = this.options;
    const unread = (this.rings?.lost ?? 0) + this.collector.lost + this.tallies.lost;
    const lost = this.memory.count(Control.lost) + this.attachment.missed() + unread;
    const hits = this.collector.hits + this.aggregated + lost;
    const { sites, skipped } = plan;
    return { type: "summary", engine, sites: sites.length, hits, lost, skipped, inexact: inexactEvents(sites) };
  }

  [Symbol.asyncIterator](): AsyncGenerator<StreamRecord> {
    this.records ??= this.run();
    return this.records;
  }

  /** After this the shared memory is not touched again. */
  async close(): Promise<void> {
    this.stop();
    await this[Symbol.asyncIterator]().return(undefined);
    this.last = this.summary();
  }

  private async *run(): AsyncGenerator<StreamRecord> {
    const { attachment, rings } = this;
    const { aggregates, duration } = this.options;
    attachment.start();
    this.started = true;
    const timer = duration === undefined ? undefined : setTimeout(() => this.stop(), duration * 1000);
    try {
      yield* this.poll();
    } finally {
      clearTimeout(timer);
      await this.detach();
    }
    const deadline = Date.now() + GRACE_MILLISECONDS;
    while (rings?.pending && !this.targetEnded && Date.now() < deadline) {
      yield* this.drain(true);
      if (rings.pending) await this.sleep(1);
    }
    yield* this.drain(false);
    if (rings && !this.targetEnded) rings.lost += rings.gaps;
    // A COMMAND that could not be executed has no results.
    if (this.targetEnded) await attachment.ended;
    if (aggregates) yield this.readTallies();
    yield this.summary();
  }

  private detach(): Promise<void> {
    this.detaching ??= this.attachment.detach();
    return this.detaching;
  }

  private async *poll(): AsyncGenerator<StreamRecord> {
    const { aggregates, interval = Infinity, maxHits = Infinity } = this.options;
    const sweeper = new Sweeper(this.memory, [...this.compiled.regions.values()]);
    let [nextTallies, nextSweep] = [Date.now() + interval * 1000, Date.now() + SWEEP_MILLISECONDS];
    let pause = 1;
    while (!this.stopped && this.memory.count(Control.taken) < maxHits) {
      const share = yield* this.drain(true);
      const now = Date.now();
      if (aggregates && now >= nextTallies) {
        yield this.readTallies();
        // The rings wait meanwhile, so with very many keys this is done less often.
        nextTallies = Math.max(now + (Date.now() - now) / TALLYING_SHARE, nextTallies + interval * 1000);
      }
      if (now >= nextSweep) {
        sweeper.sweep();
        nextSweep = Date.now() + SWEEP_MILLISECONDS;
      }
      pause = share > 0 ? 1 : Math.min(LONGEST_SLEEP_MILLISECONDS, pause + 1);
      await (share > BUSY_SHARE ? new Promise(setImmediate) : this.sleep(pause));
    }
  }

  /** Gives how full the rings were, or nearly 0 if nothing could be read. */
  private *drain(patient: boolean): Generator<StreamRecord, number> {
    const { rings, collector, batch } = this;
    const share = rings?.look() ?? 0;
    const before = rings?.time;
    collector.queue(this.attachment.sideRecords());
    for (let more = true; more; rings?.release()) {
      rings?.read(patient);
      more = batch.full;
      // With no record on its way, whatever comes next is later than every side record.
      yield* collector.collect(!more && (!patient || !rings?.pending));
    }
    return rings?.time === before ? Math.min(share, BUSY_SHARE) : share;
  }

  /** One of the counters that `countAt` keeps. */
  counter(name: string, index: number): number {
    return this.tallies.counter(name, index);
  }

  readTallies(): Tallies {
    const read = this.tallies.read();
    this.aggregated = read.tallies.reduce((sum, tally) => sum + tally.count, 0);
    return read;
  }

  private sleep(milliseconds: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, milliseconds);
      this.wake = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }
}
