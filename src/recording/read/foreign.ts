/** perf's own files: formats come from the tracing data, and addresses are named from this machine's files. */
import type { Address } from "../../model/address.ts";
import { SondeError } from "../../model/errors.ts";
import { entryEvent, type Format } from "../../model/payload.ts";
import {
  KERNEL_MAPPING,
  LostRecord,
  LostSamplesRecord,
  RecordHeader,
  RecordType,
  readAddress,
} from "../../model/perf-records.ts";
import type { SideRecord, StreamHeader } from "../../model/records.ts";
import { Attr, AttrFlag, AttrType, readCount, Sample, SOFTWARE_DUMMY } from "../layout.ts";
import { type Namer, rawStack } from "./chains.ts";
import { type Features, readFeatures } from "./features.ts";
import type { Details, FoundSample } from "./hits.ts";
import { type Chunk, TimeOrder } from "./order.ts";
import type { EventAttr, Preamble } from "./preamble.ts";
import type { Dialect } from "./records.ts";
import { type Source, Sources, shapeOf, sourceOf } from "./shapes.ts";
import { Damage, typeOf, type Window } from "./window.ts";

export interface ForeignOptions {
  /** Without one, hits have neither stacks nor places. */
  readonly namer: Namer | undefined;
  /** Unset: only for a profile, or if the samples have call chains. A sample without one has its own address as its stack. */
  readonly stacks: boolean | undefined;
  /** Give each site of a probe a format of its own, with its address, function and line. */
  readonly places: boolean;
}

/** The kernel's own fields in a probe's record: the site, or for a return probe the function and its caller. */
const PROBE_FIELDS = ["__probe_ip", "__probe_func", "__probe_ret_ip"];
/** A LOST_SAMPLES record with this flag counts what a filter left out on purpose. */
const FILTERED = 1 << 15;
const PLACE_LIMIT = 1 << 16;

const isOnlyCounted = ({ attr }: EventAttr): boolean => readCount(attr, Attr.period) === 0;

export class ForeignDialect implements Dialect, Disposable {
  readonly header: StreamHeader;
  readonly sources: Sources;
  readonly details: Details;
  readonly chunks: Iterator<Chunk, undefined, number>;
  private readonly features: Features;
  private readonly order: TimeOrder;
  private readonly formats: Format[] = [];
  private readonly events: number;
  /** Formats of sites: by what they say, and by event, process and address since the last change of mappings. */
  private readonly labelled = new Map<string, number>();
  private placed: Map<number, Map<Address, number>>[] = [];
  /** By event: its last site, which is mostly its next. */
  private lastPlaced: { pid: number; low: number; high: number; format: number }[] = [];
  private lost = 0;
  private lostSamples = 0;

  constructor(
    private readonly preamble: Preamble,
    windows: readonly Window[],
    private readonly options: ForeignOptions,
  ) {
    if (preamble.events.length === 0) throw new Damage("it lists no events");
    this.features = readFeatures(preamble.features);
    const sources = preamble.events.map((event, index) => ({ source: this.addEvent(event, index), ids: event.ids }));
    this.sources = new Sources(sources);
    this.events = this.formats.length;
    if (preamble.events.every(isOnlyCounted))
      throw new SondeError(
        "the file has totals and no hits, as from `perf stat record`",
        "Read it with `perf stat report`, or use `perf record`.",
      );
    const returning = new Set(this.formats.filter(({ kind }) => kind === "return").map(entryEvent));
    for (const [index, format] of this.formats.entries()) {
      if (format.kind === "point" && returning.has(format.event)) this.formats[index] = { ...format, kind: "entry" };
    }
    const { namer, places } = options;
    const hasPart = (part: number): boolean => sources.some(({ source }) => source.sampleType & part);
    const isProfile = this.events > 0 && hasPart(Sample.ip) && !hasPart(Sample.raw);
    const stacks = namer && (options.stacks ?? (hasPart(Sample.callChain) || isProfile));
    const unwindable = (this.features.arch ?? "x86_64") === "x86_64";
    this.details = {
      ...(stacks && { stack: (sample) => namer.stack(rawStack(sample, unwindable)) }),
      ...(places && sources.some(({ source }) => source.probe > 0) && { format: (sample) => this.formatAt(sample) }),
    };

    this.order = new TimeOrder(this.sources);
    const chunks = this.order.chunks(windows);
    // The origin is known only once the first chunk is ready.
    const waiting = [chunks.next(0)];
    const { origin } = this.order;
    this.chunks = { next: (at: number) => waiting.pop() ?? chunks.next(at) };
    const { host, command, clockOffset } = this.features;
    const wallClock = clockOffset === undefined ? NaN : Math.round(origin * 1000 + clockOffset);
    this.header = {
      formats: this.formats,
      origin,
      ...(Math.abs(wallClock) < 8e15 && { wallClock }),
      ...(host && { host }),
      ...(command && { command }),
      ...(stacks && { stacks }),
    };
  }

  other(record: Buffer): boolean {
    if (typeOf(record) === RecordType.lost) this.lost += readCount(record, LostRecord.count);
    else if (typeOf(record) === RecordType.lostSamples && !(record.readUInt16LE(RecordHeader.misc) & FILTERED)) {
      this.lostSamples += readCount(record, LostSamplesRecord.count);
    }
    return true;
  }

  side(given: SideRecord): SideRecord {
    let side = given;
    if (side.type === "mapping") {
      const buildId =
        side.buildId ?? this.features.buildIds.get(side.name === KERNEL_MAPPING ? "[kernel.kallsyms]" : side.name);
      if (buildId) side = { ...side, buildId };
    }
    if (side.type !== "poke") [this.placed, this.lastPlaced] = [[], []];
    return this.options.namer?.add(side) ?? side;
  }

  done(): number {
    return this.order.done;
  }

  ending(): ReturnType<Dialect["ending"]> {
    const { fault } = this.order;
    return {
      sites: this.events,
      // At its end, perf writes the same losses again as LOST_SAMPLES, with those that no LOST record came for.
      lost: Math.min(Math.max(this.lost, this.lostSamples), 2 ** 52),
      skipped: [],
      ...((fault || this.preamble.unfinished) && { cut: true }),
      ...(fault instanceof Error && { damage: fault }),
    };
  }

  [Symbol.dispose](): void {
    this.order[Symbol.dispose]();
  }

  private addEvent(event: EventAttr, index: number): Source {
    const { attr, name: given } = event;
    const word = (at: number) => attr.readUInt32LE(at);
    const [type, config, sampleType] = [word(Attr.type), word(Attr.config), word(Attr.sampleType)];
    const shape = shapeOf(sampleType, (word(Attr.flags) & AttrFlag.sampleIdAll) !== 0);
    // No sample may fit perf's own event for side records, or a member of a group that only its leader samples.
    const isDummy = type === AttrType.software && config === SOFTWARE_DUMMY;
    if (isDummy || isOnlyCounted(event)) return sourceOf(shape, 0, { leastRaw: 2 ** 16 });
    const tracepoint = type === AttrType.tracepoint ? this.features.tracepoints.get(config) : undefined;
    const name =
      given ??
      this.features.names[index] ??
      `${type === AttrType.tracepoint ? "tracepoint" : `event_${type}`}_${config}`;
    const label = tracepoint ? { group: tracepoint.group, event: tracepoint.name } : { event: name };
    const { fields = [], size = 0 } = (sampleType & Sample.raw && tracepoint) || {};
    const probe = fields.find((field) => PROBE_FIELDS.includes(field.name) && field.type.size === 8);
    const kind = probe?.name === "__probe_func" ? "return" : "point";
    this.formats.push({ ...label, kind, fields: fields.filter((field) => !PROBE_FIELDS.includes(field.name)), size });
    const mask = attr.readBigUInt64LE(Attr.userRegisters);
    return sourceOf(shape, this.formats.length - 1, {
      leastRaw: size,
      probe: probe?.offset ?? 0,
      readFormat: word(Attr.readFormat),
      branchType: word(Attr.branchType),
      registers: [...mask.toString(2)].reverse().flatMap((bit, number) => (bit === "1" ? [number] : [])),
    });
  }

  private formatAt({ source, pid, chunk, raw }: FoundSample): number {
    if (source.probe === 0) return source.format;
    const at = raw + source.probe;
    const low = chunk.words[at >> 2]!;
    const high = chunk.words[(at >> 2) + 1]!;
    const last = this.lastPlaced[source.format];
    if (last !== undefined && last.low === low && last.high === high && last.pid === pid) return last.format;
    const format = this.place(source, pid, readAddress(chunk.data, at));
    this.lastPlaced[source.format] = { pid, low, high, format };
    return format;
  }

  private place(source: Source, pid: number, address: Address): number {
    const known = this.placed[source.format]?.get(pid)?.get(address);
    if (known !== undefined) return known;
    if (this.formats.length >= PLACE_LIMIT) return source.format;
    const place = this.options.namer?.place(pid, address);
    const key = JSON.stringify([source.format, place]);
    if (!this.labelled.has(key))
      this.labelled.set(key, this.formats.push({ ...this.formats[source.format]!, ...place }) - 1);
    const format = this.labelled.get(key)!;
    this.placed[source.format] ??= new Map();
    const processes = this.placed[source.format]!;
    const sites = processes.get(pid) ?? new Map<Address, number>();
    if (processes.size < PLACE_LIMIT && sites.size < PLACE_LIMIT) processes.set(pid, sites.set(address, format));
    return format;
  }
}
