/** Where the parts of each event's records are, which follows from its `sample_type`. */
import { RecordHeader, RecordType } from "../../model/perf-records.ts";
import { Sample } from "../layout.ts";

/** Offsets count from a record's start, or for `…FromEnd` back from its end. 0 is a part that is not there. */
export interface Shape {
  readonly sampleType: number;
  readonly id: number;
  readonly ip: number;
  readonly thread: number;
  readonly time: number;
  /** Where the parts start that vary in size. */
  readonly tail: number;
  /** Of the trailer that every other record has. */
  readonly idFromEnd: number;
  readonly threadFromEnd: number;
  readonly timeFromEnd: number;
}

/** An event, or for sonde's own files one site of an event. */
export interface Source extends Shape {
  /** Index into the header's formats. */
  readonly format: number;
  /** Where the payload starts in the raw data, and the least size that the raw data has. */
  readonly shift: number;
  readonly leastRaw: number;
  /** Offset in the raw data of the probe's address, if the event has one. */
  readonly probe: number;
  readonly readFormat: number;
  readonly branchType: number;
  /** The user registers that are sampled, by perf's numbers. */
  readonly registers: readonly number[];
}

const { identifier, ip, tid, time, address, id, streamId, cpu, period } = Sample;
const HEAD = [identifier, ip, tid, time, address, id, streamId, cpu, period];
const TRAILER = [tid, time, id, streamId, cpu, identifier];

export function shapeOf(sampleType: number, hasTrailer: boolean): Shape {
  const head = HEAD.filter((part) => sampleType & part);
  const trailer = hasTrailer ? TRAILER.filter((part) => sampleType & part) : [];
  const at = (part: number) => (head.includes(part) ? RecordHeader.end + head.indexOf(part) * 8 : 0);
  const fromEnd = (part: number) => (trailer.includes(part) ? (trailer.length - trailer.indexOf(part)) * 8 : 0);
  return {
    sampleType,
    id: at(identifier) || at(id),
    ip: at(ip),
    thread: at(tid),
    time: at(time),
    tail: RecordHeader.end + head.length * 8,
    idFromEnd: fromEnd(identifier) || fromEnd(id),
    threadFromEnd: fromEnd(tid),
    timeFromEnd: fromEnd(time),
  };
}

/** Builds every source with its properties in one order, so that the hot loops see one kind of object. */
export function sourceOf(shape: Shape, format: number, rest: Partial<Omit<Source, keyof Shape | "format">>): Source {
  const { shift = 0, leastRaw = 0, probe = 0, readFormat = 0, branchType = 0, registers = [] } = rest;
  return { ...shape, format, shift, leastRaw, probe, readFormat, branchType, registers };
}

/** Finds a record's source by its id, which perf keeps at the same place for every event of a file. */
export class Sources {
  readonly first: Source;
  /** Ids are handed out in sequence, so they index an array from the lowest. */
  readonly byId: (Source | undefined)[] = [];
  readonly lowest: number;
  /** Where a sample has its id, or 0 if there is no need of one. */
  readonly id: number;

  constructor(sources: readonly { readonly source: Source; readonly ids: readonly number[] }[]) {
    this.first = sources[0]!.source;
    this.id = sources.length > 1 ? this.first.id : 0;
    this.lowest = sources.reduce((least, { ids }) => ids.reduce((a, b) => Math.min(a, b), least), 2 ** 32) | 0;
    for (const { source, ids } of sources) for (const one of ids) this.byId[one - (this.lowest >>> 0)] = source;
  }

  /** Nothing if the sample is too short for its source, or has none. */
  ofSample(words: Int32Array, at: number, size: number): Source | undefined {
    if (size < this.id + 8) return undefined;
    const source = this.id === 0 ? this.first : this.byId[(words[(at + this.id) >> 2]! - this.lowest) | 0];
    return source !== undefined && size >= source.tail ? source : undefined;
  }

  /** The records that perf makes up itself have no id. */
  ofOther(words: Int32Array, at: number, size: number): Source {
    const back = this.first.idFromEnd;
    if (this.id === 0 || back === 0 || back > size) return this.first;
    return this.byId[(words[(at + size - back) >> 2]! - this.lowest) | 0] ?? this.first;
  }

  /** The offset of a kernel record's time, or 0. */
  timeAt(words: Int32Array, at: number, size: number): number {
    if (words[at >> 2] === RecordType.sample) return this.ofSample(words, at, size)?.time ?? 0;
    const back = this.ofOther(words, at, size).timeFromEnd;
    return back > 0 && back + RecordHeader.end <= size ? size - back : 0;
  }
}
