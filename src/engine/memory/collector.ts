/** Turns the rings' records into batches of hits, keys and stacks, with the engine's side records in between. */
import type { Compiled } from "../../compile/compile.ts";
import { type Message, SITE_EVENT } from "../../compile/hit.ts";
import { MESSAGE_BITS, RingRecord } from "../../compile/memory/layout.ts";
import { type Format, PAYLOAD_HEADER } from "../../model/payload.ts";
import type { Site } from "../../model/plan.ts";
import type { HitBatch, SideRecord } from "../../model/records.ts";
import type { Path } from "../../target/stacks.ts";
import type { RecordSink } from "./rings.ts";
import type { SharedMemory } from "./shared.ts";
import type { StackReader } from "./stacks.ts";
import type { TallyReader } from "./tallies.ts";
import { Threads } from "./threads.ts";

/** Few enough that a batch's records are still in the cache when a view reads them. */
const BATCH = 4096;

function formatOf(site: Site, object: string, message: Omit<Extract<Message, { kind: "hit" }>, "kind">): Format {
  const { group, kind, address, function: name, file, line, call } = site;
  const { stack: _, ...layout } = message;
  const label = Object.entries({ group, address, function: name, file, line, tail: call?.tail });
  const event = message.event === SITE_EVENT ? site.event : message.event;
  return { ...Object.fromEntries(label.filter(([, value]) => value !== undefined)), object, ...layout, kind, event };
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

export class Collector implements RecordSink {
  full = false;
  hits = 0;
  private length = 0;
  private taken = 0;
  private readonly format = new Uint32Array(BATCH);
  private readonly time = new Float64Array(BATCH);
  private readonly thread = new Uint32Array(BATCH);
  private readonly offset = new Uint32Array(BATCH);
  private readonly size = new Uint32Array(BATCH);
  private readonly paths: (Path | undefined)[] = [];
  private readonly threads: Threads;
  private waiting: SideRecord[] = [];
  private due: SideRecord[] = [];
  private nextSide = Infinity;

  constructor(
    private readonly memory: SharedMemory,
    private readonly sites: readonly Site[],
    private readonly catalogue: Catalogue,
    private readonly tallies: TallyReader,
    private readonly stacks: StackReader | undefined,
  ) {
    this.threads = new Threads(memory);
  }

  queue(records: readonly SideRecord[]): void {
    if (records.length === 0) return;
    this.waiting = this.waiting.concat(records);
    this.nextSide = this.waiting[0]!.time;
  }

  /** Lets the side records up to a time through. */
  passUntil(time: number): void {
    const later = this.waiting.findIndex((record) => record.time > time);
    for (const record of this.waiting.splice(0, later < 0 ? Infinity : later)) {
      this.stacks?.note(record);
      this.due.push(record);
    }
    this.nextSide = this.waiting[0]?.time ?? Infinity;
  }

  take(record: number, recordSize: number, word: number, time: number): boolean {
    const { catalogue } = this;
    const site = word >>> MESSAGE_BITS;
    if (site >= this.sites.length) return false;
    const index = catalogue.first[site]! + (word & ((1 << MESSAGE_BITS) - 1));
    const size = recordSize - RingRecord.payload;
    if (index >= catalogue.first[site + 1]! || size < catalogue.size[index]!) return false;
    if (time >= this.nextSide) this.passUntil(time);
    this.full = ++this.taken === BATCH;
    const format = catalogue.format[index]!;
    if (format < 0) return this.takeOther(record, size, site, catalogue.messages[index]!);
    const hit = this.length++;
    this.format[hit] = format;
    this.time[hit] = time;
    this.thread[hit] = this.threads.numberOf(record);
    this.offset[hit] = record + RingRecord.payload;
    this.size[hit] = size;
    if (this.stacks) this.paths[hit] = this.pathOf(record, catalogue.messages[index]!);
    return true;
  }

  private pathOf(record: number, message: Message): Path | undefined {
    if (message.kind === "stack" || message.stack === undefined) return undefined;
    return this.stacks?.pathOf(this.memory.count(record + RingRecord.payload + message.stack));
  }

  private takeOther(record: number, size: number, site: number, message: Message): boolean {
    const payload = record + RingRecord.payload;
    if (message.kind === "stack")
      this.stacks?.define(this.memory.words[(record + RingRecord.pid) >>> 2]!, payload, size);
    else if (message.kind === "key") {
      const event = message.event === SITE_EVENT ? this.sites[site]!.event : message.event;
      this.tallies.add(event, message, payload, size, this.pathOf(record, message));
    }
    return true;
  }

  /** What has been taken: the side records, then the hits. The next `take` reuses the batch's columns. */
  empty(): (SideRecord | HitBatch)[] {
    const { length, format, time, thread, offset, size } = this;
    const records: (SideRecord | HitBatch)[] = this.due;
    const columns = { format, time, thread, threads: this.threads.list, offset, size, data: this.memory.bytes };
    if (length > 0)
      records.push({
        type: "hits",
        length,
        ...columns,
        ...(this.stacks && { stacks: this.paths.splice(0).map((path) => path && this.stacks?.stacks.stackOf(path)) }),
      });
    this.hits += length;
    this.due = [];
    this.length = this.taken = 0;
    this.full = false;
    this.threads.trim();
    return records;
  }
}
