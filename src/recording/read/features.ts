/** Reads the features of perf's own files. One that is damaged gives what comes before the damage. */
import { BUILD_ID_LIMIT, RecordHeader, readName } from "../../model/perf-records.ts";
import { parseTraceFormat, type TraceFormat } from "../../model/trace-format.ts";
import { BUILD_ID_HAS_SIZE, BuildIdRecord, ClockFeature, Feature, readCount, TRACING_MAGIC } from "../layout.ts";
import { isDamage } from "./window.ts";

export interface Features {
  host?: string;
  arch?: string;
  /** The command that perf ran, or perf's whole line if no `--` tells where that starts. */
  command?: string[];
  /** The wall clock less the events' clock, in milliseconds. */
  clockOffset?: number;
  /** In the order of the events. */
  readonly names: string[];
  /** By the tracepoint's id. */
  readonly tracepoints: Map<number, TraceFormat & { readonly group: string }>;
  /** By file name. */
  readonly buildIds: Map<string, string>;
}

const READERS: Readonly<Record<number, (cursor: Cursor, into: Features) => void>> = {
  [Feature.hostname](cursor, into) {
    into.host = cursor.counted();
  },
  [Feature.arch](cursor, into) {
    into.arch = cursor.counted();
  },
  [Feature.commandLine](cursor, into) {
    const words: string[] = [];
    for (let count = cursor.u32(); count > 0 && words.length < 1 << 16; count--) words.push(cursor.counted());
    if (words.length > 0) into.command = words.slice(words.indexOf("--") + 1);
  },
  [Feature.clock](cursor, into) {
    const clocks = cursor.bytes(ClockFeature.end);
    into.clockOffset = (readCount(clocks, ClockFeature.wallClock) - readCount(clocks, ClockFeature.clock)) / 1e6;
  },
  [Feature.eventNames](cursor, into) {
    const [count, attrSize] = [cursor.u32(), cursor.u32()];
    while (into.names.length < Math.min(count, 1 << 16)) {
      cursor.bytes(attrSize);
      const ids = cursor.u32();
      into.names.push(cursor.counted());
      cursor.bytes(ids * 8);
    }
  },
  [Feature.buildIds](cursor, into) {
    while (cursor.rest.length > 0) {
      const record = cursor.bytes(cursor.rest.readUInt16LE(RecordHeader.size));
      const sized = record.readUInt16LE(RecordHeader.misc) & BUILD_ID_HAS_SIZE;
      const size = Math.min(sized ? record.readUInt8(BuildIdRecord.idSize) : Infinity, BUILD_ID_LIMIT);
      into.buildIds.set(
        readName(record, BuildIdRecord.name),
        record.toString("hex", BuildIdRecord.id, BuildIdRecord.id + size),
      );
    }
  },
  [Feature.tracingData](cursor, into) {
    if (cursor.bytes(TRACING_MAGIC.length).toString("latin1") !== TRACING_MAGIC) return;
    const formats = (group: string) => {
      for (let count = cursor.u32(); count > 0; count--) {
        const format = parseTraceFormat(cursor.sized().toString());
        if (format) into.tracepoints.set(format.id, { ...format, group });
      }
    };
    // The version, then the byte order, the size of a long and that of a page.
    cursor.terminated();
    cursor.bytes(1 + 1 + 4);
    for (const _ of ["header_page", "header_event"]) {
      cursor.terminated();
      cursor.sized();
    }
    formats("ftrace");
    for (let groups = cursor.u32(); groups > 0; groups--) formats(cursor.terminated());
  },
};

export function readFeatures(bodies: ReadonlyMap<number, Buffer>): Features {
  const features: Features = { names: [], tracepoints: new Map(), buildIds: new Map() };
  for (const [feature, body] of bodies) {
    try {
      READERS[feature]?.(new Cursor(body), features);
    } catch (error) {
      if (!isDamage(error)) throw error;
    }
  }
  return features;
}

class Cursor {
  constructor(public rest: Buffer) {}

  bytes(size: number): Buffer {
    if (size > this.rest.length) throw new RangeError("a feature ends early");
    const bytes = this.rest.subarray(0, size);
    this.rest = this.rest.subarray(size);
    return bytes;
  }

  u32(): number {
    return this.bytes(4).readUInt32LE();
  }

  sized(): Buffer {
    return this.bytes(readCount(this.bytes(8), 0));
  }

  counted(): string {
    return readName(this.bytes(this.u32()), 0);
  }

  terminated(): string {
    return readName(this.bytes(this.rest.indexOf(0) + 1 || Infinity), 0);
  }
}
