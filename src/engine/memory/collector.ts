/** Turns the rings' records into batches of hits, keys and stacks, with the engine's side records in between. */
import type { Compiled } from "../../compile/compile.ts";
import { type Message, SITE_EVENT } from "../../compile/hit.ts";
import { MESSAGE_BITS, RingRecord } from "../../compile/memory/layout.ts";
import { type Format, PAYLOAD_HEADER } from "../../model/payload.ts";
import type { Site } from "../../model/plan.ts";
import type { HitBatch, SideRecord } from "../../model/records.ts";
import type { Path } from "../../target/stacks.ts";
import { BATCH, type RecordBatch } from "./batch.ts";
import type { SharedMemory } from "./shared.ts";
import type { StackReader } from "./stacks.ts";
import type { TallyReader } from "./tallies.ts";
import { Threads } from "./threads.ts";

function formatOf(site: Site, object: string, message: Omit<Extract<Message, { kind: "hit" }>, "kind">): Format {
  const { group, kind, address, function: name, file, line, inexact, call } = site;
  const { stack: _, ...layout } = message;
  const event = message.event === SITE_EVENT ? site.event : message.event;
  return { group, address, function: name, file, line, inexact, tail: call?.tail, object, ...layout, kind, event };
}

/** Every site's messages in one list, and the formats of those that are hits. */
export class Catalogue {
  readonly formats: Format[] = [];
  readonly messages: Message[] = [];
  /** By site, and one more: where its messages start. */
  readonly first: Uint32Array;
  /** By message: its format, or -1. */
  readonly format: Int32Array;
  readonly size: Uint32Array;

  constructor({ plan, messages }: Compiled) {
    const formats: number[] = [];
    this.first = new Uint32Array(plan.sites.length + 1);
    const tails = new Map(plan.sites.map(({ object, call }) => [`${object} ${call?.entry.address}`, call]));
    plan.sites.forEach((site, index) => {
      const object = plan.objects[site.object]!.name;
      const call = site.kind === "entry" ? tails.get(`${site.object} ${site.address}`) : undefined;
      const { call: _, ...label } = site;
      for (const message of messages[index]!) {
        this.messages.push(message);
        formats.push(
          message.kind === "hit"
            ? this.formats.push(formatOf({ ...label, ...(call && { call }) }, object, message)) - 1
            : -1,
        );
      }
      // A site that sends no hits still has a label to show.
      if (!messages[index]!.some((message) => message.kind === "hit")) {
        this.formats.push(formatOf(label, object, { event: SITE_EVENT, fields: [], size: PAYLOAD_HEADER }));
      }
      this.first[index + 1] = this.messages.length;
    });
    this.format = Int32Array.from(formats);
    this.size = Uint32Array.from(this.messages, (message) => message.size);
  }
}

export class Collector {
  hits = 0;
  /** Records that no probe could have sent. */
  lost = 0;
  private readonly format = new Uint32Array(BATCH);
  private readonly thread = new Uint32Array(BATCH);
  private readonly paths: (Path | undefined)[] = [];
  private readonly threads: Threads;
  /** Moves the hits to the front of the batch, and gives how many there are. */
  private readonly keepHits: (length: number) => number;
  private waiting: SideRecord[] = [];
  private readonly due: SideRecord[] = [];
  private nextSide = Infinity;

  constructor(
    private readonly memory: SharedMemory,
    private readonly sites: readonly Site[],
    private readonly catalogue: Catalogue,
    private readonly tallies: TallyReader,
    private readonly stacks: StackReader | undefined,
    private readonly batch: RecordBatch,
  ) {
    this.threads = new Threads(memory, batch.offset, this.thread);
    this.keepHits = this.hitKeeper();
  }

  queue(records: readonly SideRecord[]): void {
    if (records.length === 0) return;
    this.waiting = this.waiting.concat(records);
    this.nextSide = this.waiting[0]!.time;
  }

  /** Lets the side records up to a time through. */
  private passUntil(time: number): void {
    const later = this.waiting.findIndex((record) => record.time > time);
    for (const record of this.waiting.splice(0, later < 0 ? Infinity : later)) {
      this.stacks?.note(record);
      this.due.push(record);
    }
    this.nextSide = this.waiting[0]?.time ?? Infinity;
  }

  /**
   * Empties the batch. Gives the side records that are due, then the hits, which share the batch's columns.
   * @param caughtUp all side records are due
   */
  collect(caughtUp: boolean): (SideRecord | HitBatch)[] {
    const { batch } = this;
    const length = this.keepHits(batch.length);
    if (caughtUp) this.passUntil(Infinity);
    const { format, thread, threads, stacks } = this;
    const { time, offset, size } = batch;
    const records: (SideRecord | HitBatch)[] = this.due.splice(0);
    threads.number(length);
    const columns = { format, time, thread, threads: threads.list, offset, size, data: this.memory.bytes };
    const named = stacks && { stacks: this.paths.splice(0).map((path) => path && stacks.stacks.stackOf(path)) };
    if (length > 0) records.push({ type: "hits", length, ...columns, ...named });
    this.hits += length;
    batch.length = 0;
    return records;
  }

  private hitKeeper(): (length: number) => number {
    const { offset: offsets, size: sizes, message: words, time: times } = this.batch;
    const { first, format: formats, size: smallest, messages } = this.catalogue;
    const { format: kept, stacks } = this;
    const [bits, sites] = [MESSAGE_BITS, this.sites.length];
    return (length) => {
      let hits = 0;
      for (let each = 0; each < length; each++) {
        const word = words[each]!;
        const size = sizes[each]!;
        const site = word >>> bits;
        const index = site < sites ? first[site]! + (word - (site << bits)) : -1;
        if (index < 0 || index >= first[site + 1]! || size < smallest[index]!) {
          this.lost++;
          continue;
        }
        if (times[each]! >= this.nextSide) this.passUntil(times[each]!);
        const format = formats[index]!;
        if (format < 0) {
          this.takeOther(offsets[each]!, size, site, messages[index]!);
          continue;
        }
        if (stacks) this.paths[hits] = this.pathOf(offsets[each]!, messages[index]!);
        if (hits !== each) {
          offsets[hits] = offsets[each]!;
          sizes[hits] = size;
          times[hits] = times[each]!;
        }
        kept[hits++] = format;
      }
      return hits;
    };
  }

  private pathOf(payload: number, message: Message): Path | undefined {
    if (message.kind === "stack" || message.stack === undefined) return undefined;
    return this.stacks?.pathOf(this.memory.count(payload + message.stack));
  }

  private takeOther(payload: number, size: number, site: number, message: Message): void {
    if (message.kind === "stack")
      this.stacks?.define(
        this.memory.words[(payload - RingRecord.payload + RingRecord.pid) >>> 2]!,
        this.sites[site]!,
        payload,
        size,
      );
    else if (message.kind === "key") {
      const event = message.event === SITE_EVENT ? this.sites[site]!.event : message.event;
      this.tallies.add(event, message, payload, size, this.pathOf(payload, message));
    }
  }
}
