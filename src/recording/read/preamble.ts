/** Reads what a perf.data says before its data, in either form: its events and its features. */
import { SondeError } from "../../model/errors.ts";
import { RecordHeader, RecordType, readName } from "../../model/perf-records.ts";
import { isAddition } from "../additions.ts";
import {
  Attr,
  EVENT_UPDATE_NAME,
  EventUpdateRecord,
  FEATURE_BITS,
  Feature,
  FeatureRecord,
  FileHeader,
  MAGIC,
  readCount,
  Section,
} from "../layout.ts";
import { isCompressed } from "./compressed.ts";
import { type Input, readBytes } from "./input.ts";
import { bytesBeyond, Damage, typeOf, Window } from "./window.ts";

export interface EventAttr {
  /** Padded with zeros to `Attr.end`. */
  readonly attr: Buffer;
  /** The low halves of the ids that its samples have. */
  readonly ids: readonly number[];
  name?: string;
}

export interface Preamble {
  /** At the first record of the data. */
  readonly window: Window;
  /** The data starts with an addition of sonde's, and nothing else was read. */
  readonly own: boolean;
  readonly events: readonly EventAttr[];
  readonly features: ReadonlyMap<number, Buffer>;
  /** perf was killed before it finished the file. */
  readonly unfinished: boolean;
}

const PREAMBLE_LIMIT = 64 << 20;
const EVENT_LIMIT = 1 << 16;
const ID_LIMIT = 1 << 21;
const WANTED: readonly number[] = Object.values(Feature);

export function readPreamble(input: Input, name: string): Preamble {
  const header = readBytes(input, 0, FileHeader.end);
  const magic = header.toString("latin1", FileHeader.magic, FileHeader.size);
  if (magic === [...MAGIC].reverse().join("")) {
    throw new SondeError(`${name} was recorded on a big-endian machine`, "Read it with perf.");
  }
  if (magic !== MAGIC) {
    const what = header.length === 0 ? "is empty" : "is not a recording: it does not start as a perf.data file does";
    throw new SondeError(`${name} ${what}`, "Give -i a file that `sonde record` or `perf record` wrote.");
  }
  if (header.length < FileHeader.pipeEnd) throw new Damage("it is cut short inside its header");
  if (readCount(header, FileHeader.size) === FileHeader.pipeEnd) return readPipeForm(input);
  if (header.length < FileHeader.end) throw new Damage("it is cut short inside its header");
  return readFileForm(input, header, name);
}

function readFileForm(input: Input, header: Buffer, name: string): Preamble {
  const start = readCount(header, FileHeader.data + Section.offset);
  const size = readCount(header, FileHeader.data + Section.size);
  if (!Number.isSafeInteger(start + size)) throw new Damage("its header is not valid");
  const unfinished = size === 0;
  const window = new Window(input, start, unfinished ? Infinity : start + size);
  const features = new Map<number, Buffer>();
  if (start <= (input.size ?? PREAMBLE_LIMIT) && isAddition(peek(window))) {
    return { window, own: true, events: [], features, unfinished };
  }
  if (input.size === undefined) {
    throw new SondeError(
      `${name} has its description at its end, so it cannot be read from a pipe`,
      "Give -i the file's name, or use `perf record -o -`.",
    );
  }
  let allowed = PREAMBLE_LIMIT;
  /** Nothing if the file does not hold all of it. */
  const section = (table: Buffer, at: number): Buffer | undefined => {
    if (at + Section.end > table.length) return undefined;
    const [offset, length] = [readCount(table, at + Section.offset), readCount(table, at + Section.size)];
    if (length > allowed || offset + length > input.size!) return undefined;
    allowed -= length;
    return readBytes(input, offset, length);
  };
  const attrs = section(header, FileHeader.attrs);
  const step = readCount(header, FileHeader.attrSize);
  if (!attrs || step < Attr.shortestEnd + Section.end) throw new Damage("its list of events is missing or cut short");
  const events = new EventList();
  for (let at = 0; at + step <= attrs.length; at += step) {
    const ids = at + step - Section.end;
    events.add(attrs.subarray(at, ids), section(attrs, ids) ?? Buffer.alloc(0));
  }
  const table = unfinished ? Buffer.alloc(0) : readBytes(input, start + size, FEATURE_BITS * Section.end);
  let missing = false;
  for (let bit = 0, index = 0; bit < FEATURE_BITS; bit++) {
    if (!(header.readUInt8(FileHeader.features + (bit >> 3)) & (1 << (bit & 7)))) continue;
    const at = index++ * Section.end;
    if (!WANTED.includes(bit)) continue;
    const body = section(table, at);
    if (body) features.set(bit, body);
    else missing = true;
  }
  return { window, own: false, events: events.all, features, unfinished: unfinished || missing };
}

function readPipeForm(input: Input): Preamble {
  const window = new Window(input, FileHeader.pipeEnd);
  const events = new EventList();
  const features = new Map<number, Buffer>();
  const found = (own: boolean) => ({ window, own, events: events.all, features, unfinished: false });
  for (let record = peek(window); record.length > 0; record = peek(window)) {
    const type = typeOf(record);
    if (isAddition(record)) return found(true);
    if (type < RecordType.attr || isCompressed(type)) return found(false);
    const size = bytesBeyond(record);
    if (window.position + size > PREAMBLE_LIMIT) throw new Damage("its description of its events does not end");
    if (type === RecordType.attr) {
      const body = record.subarray(RecordHeader.end);
      const end = body.readUInt32LE(Attr.size) || Attr.shortestEnd;
      events.add(body.subarray(0, end), body.subarray(end));
    } else if (type === RecordType.tracingData) {
      const body = readBytes(input, window.position + record.length, size);
      if (body.length < size) break;
      features.set(Feature.tracingData, body);
    } else if (type === RecordType.feature) {
      features.set(readCount(record, FeatureRecord.feature), Buffer.from(record.subarray(FeatureRecord.body)));
    } else if (type === RecordType.eventUpdate && readCount(record, EventUpdateRecord.kind) === EVENT_UPDATE_NAME) {
      const event = events.all.find(({ ids }) => ids.includes(record.readUInt32LE(EventUpdateRecord.id)));
      if (event) event.name = readName(record, EventUpdateRecord.text);
    }
    window.take();
  }
  throw new Damage("it is cut short before its data");
}

/** The current record, or no bytes at the end. */
function peek(window: Window): Buffer {
  const size = window.size();
  return window.data.subarray(window.at, window.at + size);
}

class EventList {
  readonly all: EventAttr[] = [];
  private ids = 0;

  add(attr: Buffer, ids: Buffer): void {
    const count = ids.length >> 3;
    this.ids += count;
    if (this.all.length >= EVENT_LIMIT || this.ids > ID_LIMIT) {
      throw new Damage(`it has more than ${EVENT_LIMIT} events or ${ID_LIMIT} ids`);
    }
    this.all.push({
      attr: Buffer.concat([attr], Attr.end),
      ids: Array.from({ length: count }, (_, index) => ids.readUInt32LE(index * 8)),
    });
  }
}
