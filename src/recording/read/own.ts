/** sonde's own files: they are in time order already, and their additions say all that perf's format cannot. */
import { SondeError } from "../../model/errors.ts";
import type { Format } from "../../model/payload.ts";
import { RecordType } from "../../model/perf-records.ts";
import type { FunctionImage, SideRecord, Stack, StackFrame, StreamHeader, Summary } from "../../model/records.ts";
import {
  ADDITION_LIMIT,
  type Addition,
  AdditionRecord,
  FORMAT_VERSION,
  type HeaderAddition,
  isAddition,
  ownSampleType,
  type StackAddition,
  StackLimit,
} from "../additions.ts";
import { RECORD_LIMIT } from "../layout.ts";
import type { Details, FoundSample } from "./hits.ts";
import type { Chunk } from "./order.ts";
import type { Dialect } from "./records.ts";
import { parseAddition } from "./schema.ts";
import { Sources, shapeOf, sourceOf } from "./shapes.ts";
import { Damage, typeOf, type Window } from "./window.ts";

const OTHER_TYPES: readonly number[] = [
  RecordType.comm,
  RecordType.lost,
  RecordType.lostSamples,
  RecordType.fork,
  RecordType.finishedRound,
];

export class OwnDialect implements Dialect {
  readonly header: StreamHeader;
  readonly sources: Sources;
  readonly details: Details;
  readonly chunks = this.read();
  private readonly parts: Buffer[] = [];
  private partsSize = 0;
  private stacks: (Stack | undefined)[] = [undefined];
  private frames: StackFrame[] = [];
  private entries = 0;
  private function: FunctionImage | undefined;
  private summary: Summary | undefined;

  constructor(
    private readonly window: Window,
    private readonly name: string,
    withStacks: boolean,
  ) {
    const { type: _, formats, layouts, stacks, ...rest } = this.readHeader();
    const shape = shapeOf(ownSampleType(formats.length, stacks === true), true);
    const sources = formats.map(({ shift, size }, index) => ({
      source: sourceOf(shape, index, { shift, leastRaw: shift + size + (stacks ? 4 : 0) }),
      ids: [index + 1],
    }));
    // A recording of code changes alone has no format, and no sample can fit this source.
    this.sources = new Sources(
      formats.length > 0 ? sources : [{ source: sourceOf(shape, 0, { leastRaw: 2 ** 16 }), ids: [] }],
    );
    const expanded = formats.map(({ layout, shift: _, ...label }): Format => {
      const words = [label.duration, label.frame, label.caller];
      if (!layouts[layout] || words.some((at) => at !== undefined && at + 8 > label.size))
        throw new Damage("a site has no valid layout");
      return { ...label, fields: layouts[layout] };
    });
    this.header = { ...rest, formats: expanded, ...(stacks && withStacks && { stacks }) };
    this.details = this.header.stacks ? { stack: (sample) => this.stackOf(sample) } : {};
  }

  other(record: Buffer): boolean {
    if (!OTHER_TYPES.includes(typeOf(record))) throw new Damage("a record has no known type");
    const addition = isAddition(record) ? this.gather(record) : undefined;
    if (addition?.type === "stack") this.define(addition);
    else if (addition?.type === "function") {
      const { type: _, bytes, ...place } = addition;
      this.function = { ...place, ...(bytes && { bytes: new Uint8Array(Buffer.from(bytes, "base64")) }) };
    } else if (addition?.type === "summary") this.summary = addition;
    return !this.summary || this.summary.cut === true;
  }

  side(side: SideRecord): SideRecord {
    const image = this.function;
    this.function = undefined;
    return image && side.type === "poke" ? { ...side, function: image } : side;
  }

  done(): number {
    return this.window.position;
  }

  ending(): ReturnType<Dialect["ending"]> {
    const { engine, sites = this.header.formats.length, lost = 0, skipped = [] } = this.summary ?? {};
    return {
      ...(engine && { engine }),
      sites,
      lost,
      skipped,
      ...((!this.summary || this.summary.cut) && { cut: true }),
    };
  }

  private *read(): Generator<Chunk, undefined, number> {
    const { window } = this;
    while (window.size() > 0) {
      window.input.release(window.position);
      window.at = yield { data: window.data, words: window.words, start: window.at, end: window.end };
    }
  }

  private readHeader(): HeaderAddition {
    for (let record = this.window.take(); record; record = this.window.take()) {
      if (!isAddition(record) || record.length % 8 !== 0)
        throw new Damage("its description of its events is not valid");
      const version = record.readUInt16LE(AdditionRecord.version);
      if (version > FORMAT_VERSION) {
        throw new SondeError(
          `${this.name} has format version ${version}, which is newer than the version ${FORMAT_VERSION} that this sonde reads`,
          "Upgrade sonde, or read the file with `perf script`.",
        );
      }
      const addition = this.gather(record);
      if (addition?.type === "header") return addition;
    }
    throw new Damage("it is cut short before its data");
  }

  private gather(record: Buffer): Addition | undefined {
    const part = record.subarray(AdditionRecord.text, AdditionRecord.text + record.readUInt32LE(AdditionRecord.length));
    this.parts.push(Buffer.from(part));
    // Every part but the last is full, so there are few of them.
    this.partsSize += record.readUInt16LE(AdditionRecord.more) ? RECORD_LIMIT - AdditionRecord.text : part.length;
    if (this.partsSize > ADDITION_LIMIT)
      throw new Damage(`one of sonde's own records is larger than ${ADDITION_LIMIT} bytes`);
    if (record.readUInt16LE(AdditionRecord.more)) return undefined;
    this.partsSize = 0;
    return parseAddition(Buffer.concat(this.parts.splice(0)).toString());
  }

  private define({ forget, frames }: StackAddition): void {
    if (!this.header.stacks) return;
    if (forget) [this.stacks, this.frames, this.entries] = [[undefined], [], 0];
    this.entries += frames.length + 1;
    const stack = frames.map((frame) => this.frames[typeof frame === "number" ? frame : this.frames.push(frame) - 1]!);
    if (this.entries > StackLimit.entries || this.frames.length > StackLimit.frames || !stack.every(Boolean)) {
      throw new Damage("a stack is not valid");
    }
    this.stacks.push(stack);
  }

  private stackOf({ chunk, rest }: FoundSample): Stack | undefined {
    return this.stacks[chunk.words[(rest >> 2) - 1]!];
  }
}
