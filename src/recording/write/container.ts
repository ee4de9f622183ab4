/**
 * What surrounds the data. A recording grows in the pipe form, which is whole after any record. At a
 * clean end it is turned into the file form in place, since only there can perf sort by a field.
 */

import os from "node:os";
import { alignUp, PAGE_SIZE } from "../../model/address.ts";
import {
  BUILD_ID_LIMIT,
  KERNEL_MAPPING,
  KERNEL_PID,
  Misc,
  RecordHeader,
  RecordType,
} from "../../model/perf-records.ts";
import type { Mapping, StreamHeader } from "../../model/records.ts";
import { ownSampleType } from "../additions.ts";
import {
  Attr,
  AttrFlag,
  AttrType,
  BUILD_ID_HAS_SIZE,
  BuildIdRecord,
  CLOCK_MONOTONIC,
  EVENT_UPDATE_NAME,
  EventUpdateRecord,
  Feature,
  FeatureRecord,
  FileHeader,
  MAGIC,
  RECORD_LIMIT,
  Section,
  SOFTWARE_DUMMY,
  TRACING_MAGIC,
  TracingDataRecord,
} from "../layout.ts";
import { record, terminated, u32, u64 } from "./encode.ts";
import type { PerfEvent } from "./events.ts";

const IDS_PER_RECORD = 4096;
/** The layout of an ftrace page. A recording has no such pages, but perf does not accept it empty. */
const PAGE_HEADER = Buffer.from(
  "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n" +
    "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:0;\n",
);

interface Described {
  readonly name: string;
  readonly attr: Buffer;
  readonly ids: readonly Buffer[];
}

export class Container {
  private readonly described: Described[];
  private readonly tracingData: Buffer | undefined;
  private readonly features: [number, Buffer][];
  private readonly buildIds = new Map<string, Buffer>();

  /** @param userOnly no site is in the kernel, so `perf report` need not warn that it lacks the kernel's symbols */
  constructor(header: StreamHeader, events: readonly PerfEvent[], userOnly: boolean) {
    const sampleType = ownSampleType(header.formats.length, header.stacks === true);
    const distinct = [...new Set(events)];
    this.described = distinct.flatMap(({ id, group, name, formats }) =>
      Array.from({ length: Math.ceil(formats.length / IDS_PER_RECORD) }, (_, part) => ({
        name: `${group}:${name}`,
        attr: attribute(AttrType.tracepoint, id, sampleType, userOnly),
        ids: formats.slice(part * IDS_PER_RECORD, (part + 1) * IDS_PER_RECORD).map((format) => u64(format + 1)),
      })),
    );
    if (distinct.length > 0) this.tracingData = tracingData(distinct);
    else
      this.described.push({
        name: "dummy",
        attr: attribute(AttrType.software, SOFTWARE_DUMMY, sampleType, userOnly),
        ids: [u64(1)],
      });
    const command = ["sonde", "record", ...(header.probes ?? []), ...(header.command ? ["--", ...header.command] : [])];
    this.features = [
      [Feature.hostname, counted(header.host ?? os.hostname())],
      [Feature.osRelease, counted(os.release())],
      [Feature.arch, counted(os.machine())],
      [Feature.commandLine, Buffer.concat([u32(command.length), ...command.map(counted)])],
    ];
  }

  /** Everything before the data. Its second record keeps room for the file form's longer header. */
  opening(): Buffer {
    const room = Buffer.alloc(FileHeader.end - FileHeader.pipeEnd - RecordHeader.end);
    const parts = [Buffer.from(MAGIC), u64(FileHeader.pipeEnd), record(RecordType.finishedRound, 0, {}, room)];
    for (const { attr, ids } of this.described)
      parts.push(record(RecordType.attr, 0, {}, Buffer.concat([attr, ...ids])));
    for (const [feature, body] of this.features) {
      if (FeatureRecord.body + body.length > RECORD_LIMIT) continue;
      parts.push(record(RecordType.feature, 0, { [FeatureRecord.feature]: u64(feature), [FeatureRecord.body]: body }));
    }
    if (this.tracingData) {
      const size = { [TracingDataRecord.size]: u32(this.tracingData.length) };
      parts.push(record(RecordType.tracingData, 0, size), this.tracingData);
    }
    for (const { name, ids } of this.described) {
      const update = { [EventUpdateRecord.kind]: u64(EVENT_UPDATE_NAME), [EventUpdateRecord.id]: ids[0]! };
      parts.push(record(RecordType.eventUpdate, 0, { ...update, [EventUpdateRecord.text]: terminated(name) }));
    }
    return Buffer.concat(parts);
  }

  noteBuildId({ pid, name, buildId }: Mapping): void {
    if (!buildId || this.buildIds.has(name)) return;
    const id = Buffer.from(buildId, "hex").subarray(0, BUILD_ID_LIMIT);
    const parts = {
      [BuildIdRecord.pid]: u32(KERNEL_PID),
      [BuildIdRecord.id]: id,
      [BuildIdRecord.idSize]: u32(id.length),
      [BuildIdRecord.name]: terminated(name === KERNEL_MAPPING ? name.replace("_text", "") : name),
    };
    this.buildIds.set(name, record(0, (pid === KERNEL_PID ? Misc.kernel : Misc.user) | BUILD_ID_HAS_SIZE, parts));
  }

  /** What to append to data that lies between these offsets, and then the header to write over the old one. */
  closing(dataStart: number, dataEnd: number): { readonly tail: Buffer; readonly header: Buffer } {
    const names = this.described.flatMap(({ name, attr, ids }) => [attr, u32(ids.length), counted(name), ...ids]);
    const features: [number, Buffer][] = [
      [Feature.buildIds, Buffer.concat([...this.buildIds.values()])],
      ...this.features,
      [Feature.eventNames, Buffer.concat([u32(this.described.length), u32(Attr.end), ...names])],
    ];
    if (this.tracingData) features.unshift([Feature.tracingData, this.tracingData]);

    const bodies: Buffer[] = [];
    let next = dataEnd + features.length * Section.end;
    const place = (body: Buffer): Buffer => {
      bodies.push(body);
      next += body.length;
      return Buffer.concat([u64(next - body.length), u64(body.length)]);
    };
    const header = Buffer.alloc(FileHeader.end);
    header.write(MAGIC, FileHeader.magic);
    header.set(u64(FileHeader.end), FileHeader.size);
    header.set(u64(Attr.end + Section.end), FileHeader.attrSize);
    const attrs = this.described.flatMap(({ attr, ids }) => [attr, place(Buffer.concat(ids))]);
    header.set(place(Buffer.concat(attrs)), FileHeader.attrs);
    header.set(Buffer.concat([u64(dataStart), u64(dataEnd - dataStart)]), FileHeader.data);
    header.set(u32(features.reduce((bits, [feature]) => bits | (1 << feature), 0)), FileHeader.features);
    const table = features.map(([, body]) => place(body));
    return { tail: Buffer.concat([...table, ...bodies]), header };
  }
}

function attribute(type: number, config: number, sampleType: number, userOnly: boolean): Buffer {
  const attr = Buffer.alloc(Attr.end);
  attr.writeUInt32LE(type, Attr.type);
  attr.writeUInt32LE(Attr.end, Attr.size);
  attr.writeUInt32LE(config, Attr.config);
  attr.writeUInt32LE(1, Attr.period);
  attr.writeUInt32LE(sampleType, Attr.sampleType);
  attr.writeUInt32LE(AttrFlag.sampleIdAll | AttrFlag.useClock | (userOnly ? AttrFlag.excludeKernel : 0), Attr.flags);
  attr.writeUInt32LE(CLOCK_MONOTONIC, Attr.clock);
  return attr;
}

function padded(bytes: Buffer): Buffer {
  return Buffer.concat([bytes], alignUp(bytes.length));
}

/** A string as features hold it. */
function counted(text: string): Buffer {
  const bytes = padded(terminated(text));
  return Buffer.concat([u32(bytes.length), bytes]);
}

/** Version 0.6 of trace-cmd's header. Only the events' formats matter in it. */
function tracingData(events: readonly PerfEvent[]): Buffer {
  const [littleEndian, sizeOfLong] = [0, 8];
  const parts = [
    Buffer.from(TRACING_MAGIC, "latin1"),
    terminated("0.6"),
    Buffer.of(littleEndian, sizeOfLong),
    u32(PAGE_SIZE),
  ];
  const groups = new Set(events.map(({ group }) => group));
  const noFtraceEvents = u32(0);
  parts.push(
    terminated("header_page"),
    u64(PAGE_HEADER.length),
    PAGE_HEADER,
    terminated("header_event"),
    u64(0),
    noFtraceEvents,
    u32(groups.size),
  );
  for (const group of groups) {
    const texts = events.filter((event) => event.group === group).map(({ text }) => Buffer.from(text));
    parts.push(terminated(group), u32(texts.length));
    for (const text of texts) parts.push(u64(text.length), text);
  }
  const [noSymbols, noPrintFormats, noCommands] = [u32(0), u32(0), u64(0)];
  return padded(Buffer.concat([...parts, noSymbols, noPrintFormats, noCommands]));
}
