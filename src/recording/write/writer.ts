/** Writes a record stream as perf.data, in time order, so that the file can be read at any moment. */
import { RecordType } from "../../model/perf-records.ts";
import type { HitBatch, RecordStream, SideRecord, Summary, Time } from "../../model/records.ts";
import { SiteAddresses, type SitePlace } from "./addresses.ts";
import { Container } from "./container.ts";
import { encodeAddition, record, TimedRecords } from "./encode.ts";
import { eventsOf, headerAddition } from "./events.ts";
import { type AddressOf, OutputFile } from "./output.ts";
import { type Render, SampleWriter } from "./samples.ts";

/** A side record waits for earlier hits for at most two of these, so it is in the file within a second. */
const TICK_MILLISECONDS = 400;

/** What this layer cannot know by itself. */
export interface WriteContext {
  /** Where the site of each format is. */
  readonly places: readonly SitePlace[];
  readonly render: Render;
  readonly addressOf: AddressOf;
}

export async function writeStream(
  stream: RecordStream,
  path: string,
  { places, render, addressOf }: WriteContext,
): Promise<Summary> {
  await using output = new OutputFile(path, addressOf);
  const writer = new Writer(stream, output, places, render);
  await output.settle();
  const timer = setInterval(() => writer.tick(), TICK_MILLISECONDS);
  try {
    for await (const next of stream) {
      if (next.type === "hits") await writer.hits(next);
      else if (next.type === "summary") {
        clearInterval(timer);
        return await writer.finish(next);
      } else if (next.type !== "tallies") writer.hold(next);
      if (output.congested) await output.room();
    }
    throw new Error("a record stream ended without its summary");
  } finally {
    clearInterval(timer);
  }
}

class Writer {
  private readonly container: Container;
  private readonly addresses: SiteAddresses;
  private readonly timed: TimedRecords;
  private readonly samples: SampleWriter;
  private readonly dataStart: number;
  private readonly round = record(RecordType.finishedRound, 0);
  /** Side records may come before hits that are earlier. The first `overdue` were here at the last tick. */
  private readonly held: SideRecord[] = [];
  private overdue = 0;
  private latest: Time = 0;
  private lost = 0;

  constructor(
    private readonly stream: RecordStream,
    private readonly output: OutputFile,
    places: readonly SitePlace[],
    render: Render,
  ) {
    const { header } = stream;
    const events = eventsOf(header.formats);
    const userOnly = places.length > 0 && !places.some((place) => "kernel" in place);
    this.container = new Container(header, events, userOnly);
    this.addresses = new SiteAddresses(places);
    this.timed = new TimedRecords(header.origin, events.length > 1);
    this.samples = new SampleWriter(output, header, events, this.addresses, this.timed, render);
    output.append(this.container.opening());
    this.dataStart = output.position;
    output.append(encodeAddition(headerAddition(header, events)));
    const soFar = stream.summary?.();
    if (soFar) this.account({ ...soFar, cut: true });
  }

  hold(side: SideRecord): void {
    this.held.push(side);
  }

  async hits(batch: HitBatch): Promise<void> {
    const last = batch.time[batch.length - 1] ?? -Infinity;
    const later = this.held.findIndex(({ time }) => time > last);
    const due = this.held.splice(0, later < 0 ? Infinity : later);
    this.overdue = Math.max(0, this.overdue - due.length);
    let from = 0;
    for (const side of [...due, undefined]) {
      let to = side ? from : batch.length;
      while (side && batch.time[to]! < side.time) to++;
      while (from < to) {
        if (this.output.congested) await this.output.room();
        from = this.samples.write(batch, from, to);
      }
      if (side) this.side(side);
    }
    this.latest = Math.max(this.latest, last);
    this.output.append(this.round);
  }

  tick(): void {
    for (const side of this.held.splice(0, this.overdue)) this.side(side);
    this.overdue = this.held.length;
    const soFar = this.stream.summary?.();
    if (soFar && soFar.lost > this.lost) this.account({ ...soFar, cut: true });
    this.output.flush();
  }

  async finish(summary: Summary): Promise<Summary> {
    const { output } = this;
    for (const side of this.held.splice(0)) this.side(side);
    if (summary.lost > 0) output.append(this.timed.lostSamples(summary.lost, this.latest));
    this.account(summary);
    const { tail, header } = this.container.closing(this.dataStart, output.position);
    await output.close(tail, header);
    return summary;
  }

  private side(side: SideRecord): void {
    if (side.type === "mapping") this.container.noteBuildId(side);
    if (side.type === "mapping" || side.type === "fork") {
      this.addresses.add(side);
      this.samples.mappingsChanged();
    }
    this.latest = Math.max(this.latest, side.time);
    this.output.append(this.timed.side(side));
  }

  private account(summary: Summary): void {
    if (summary.lost > this.lost) this.output.append(this.timed.lost(summary.lost - this.lost, this.latest));
    this.lost = summary.lost;
    // The header already says which sites are inexact.
    this.output.append(encodeAddition({ ...summary, inexact: undefined }));
  }
}
