/** A running script: its listeners, timers and aggregates, between a session and whoever reads it. */
import { type Handlers, located } from "../handlers/job.ts";
import type { Bundle } from "../handlers/script/bundle.ts";
import type { Aggregate, Script } from "../handlers/script/script.ts";
import type { Row } from "../handlers/script/types.ts";
import { COUNTERS, SURPLUS } from "../handlers/state/ledger.ts";
import { hitReader } from "../model/hits.ts";
import type { HitBatch, RecordStream, StreamHeader, StreamRecord, Summary, Tallies, Tally } from "../model/records.ts";
import { plural } from "../model/units.ts";
import { bucketRanges, percentiles } from "../view/tally/distribution.ts";
import { figureOf, sortTallies } from "../view/tally/table.ts";
import type { RunRequest, Session } from "./session.ts";

function rowOf(tally: Tally): Row {
  const { key, stack, count, amounts, shows } = tally;
  const row = { key, ...(stack && { stack }), count, value: Number(figureOf(tally)) };
  if (!amounts || shows !== "histogram") return row;
  const [total, min, max] = [Number(amounts.total), Number(amounts.min), Number(amounts.max)];
  return { ...row, distribution: { total, min, ...percentiles(amounts), max, buckets: bucketRanges(amounts) } };
}

function slice(batch: HitBatch, from: number, to: number): HitBatch {
  const { format, time, thread, offset, size, stacks } = batch;
  const part = <Column extends Uint32Array | Float64Array>(column: Column): Column =>
    column.subarray(from, to) as Column;
  const columns = {
    format: part(format),
    time: part(time),
    thread: part(thread),
    offset: part(offset),
    size: part(size),
  };
  return { ...batch, ...columns, length: to - from, stacks: stacks?.slice(from, to) };
}

/** The records that no listener takes, and the aggregates that are to be printed. Callbacks run while it is read. */
export class ScriptSession implements RecordStream, AsyncDisposable {
  readonly header: StreamHeader;
  readonly pid: number | undefined;
  readonly ended: Promise<number | undefined>;
  private failure: { readonly thrown: unknown } | undefined;
  private final: readonly Tally[] | undefined;

  /** @internal */
  constructor(
    private readonly session: Session,
    private readonly script: Script,
    private readonly bundle: Bundle,
    private readonly handlers: Handlers,
    private readonly notify: RunRequest["notify"],
  ) {
    this.header = session.header;
    this.pid = session.pid;
    this.ended = session.ended;
    script.running = { rows: (aggregate) => this.rowsOf(aggregate), stop: () => session.stop() };
  }

  get closed(): boolean {
    return this.session.closed;
  }

  stop(): void {
    this.session.stop();
  }

  close(): Promise<void> {
    this.final ??= this.withCounters(this.session.stream.readTallies());
    return this.session.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<StreamRecord> {
    const { script } = this;
    const timers = script.timers.map(({ seconds, callback }) => setInterval(() => this.call(callback), seconds * 1000));
    const printed = new Set(
      [...script.state.values()].flatMap((one) => (one.kind === "aggregate" && one.print ? one.name : [])),
    );
    const route = script.listeners.length > 0 ? this.router() : undefined;
    let last: Tallies | undefined;
    try {
      for await (const record of this.session) {
        if (record.type === "hits" && route) yield* route(record);
        else if (record.type === "tallies") {
          last = record;
          yield { ...record, tallies: this.withCounters(record).filter(({ event }) => printed.has(event)) };
        } else if (record.type !== "summary") yield record;
        else {
          timers.forEach(clearInterval);
          this.final = this.withCounters(last!);
          for (const ender of script.enders) await this.call(ender);
          if (this.failure) throw this.bundle.explain(this.failure.thrown);
          yield this.account(record);
        }
      }
    } finally {
      timers.forEach(clearInterval);
    }
  }

  /** @internal The first thing that the script throws ends the run. */
  readonly fail = (thrown: unknown): void => {
    this.failure ??= { thrown };
    this.stop();
  };

  private call<Operands extends unknown[]>(
    callback: (...operands: Operands) => unknown,
    ...operands: Operands
  ): Promise<void> | undefined {
    const { fail } = this;
    try {
      const result = this.failure ? undefined : callback(...operands);
      return result instanceof Promise ? result.then(() => {}, fail) : undefined;
    } catch (thrown) {
      return void fail(thrown);
    }
  }

  /** Keeps the order of what is printed and what listeners get. A listener's promise holds the rest back. */
  private router(): (batch: HitBatch) => AsyncGenerator<HitBatch> {
    const read = hitReader(this.header);
    const listeners = this.header.formats.map(({ listener = -1 }) => this.script.listeners[listener]);
    const call = this.call.bind(this);
    return async function* (batch) {
      let from = 0;
      for (let index = 0; index < batch.length; index++) {
        const listener = listeners[batch.format[index]!];
        if (!listener) continue;
        if (index > from) yield slice(batch, from, index);
        from = index + 1;
        const pending = call(listener, read(batch, index));
        if (pending) await pending;
      }
      if (from < batch.length) yield slice(batch, from, batch.length);
    };
  }

  private *counted() {
    for (const [index, account] of this.handlers.ledger.accounts) {
      const count = this.session.stream.counter(COUNTERS.name, index);
      if (count > 0) yield { ...account, count };
    }
  }

  private withCounters({ tallies }: Tallies): Tally[] {
    const counts = [...this.counted()].flatMap((one) =>
      one.kind === "count" ? { event: one.name, key: [], keyTypes: [], count: one.count } : [],
    );
    return [...counts, ...tallies.filter(({ shows, amounts }) => shows !== "sum" || amounts?.total !== 0n)];
  }

  private rowsOf({ name }: Aggregate): Row[] {
    const tallies = this.final ?? this.withCounters(this.session.stream.readTallies());
    return sortTallies(
      tallies.filter(({ event }) => event === name),
      figureOf,
    ).map(rowOf);
  }

  private account(summary: Summary): Summary {
    let { hits, lost } = summary;
    for (const one of this.counted()) {
      hits += one.count;
      if (one.kind !== "trouble") continue;
      lost += one.count;
      this.notify?.(located(one.place ? [one.place] : [], `${plural(one.count, "time")}, ${one.reason}`).message);
    }
    return { ...summary, hits: Math.max(lost, hits - this.session.stream.counter(COUNTERS.name, SURPLUS)), lost };
  }
}
