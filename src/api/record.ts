/** Supplies what the writer cannot know by itself: where sites are, the kernel's mappings, and values as text. */
import { addressOfBuffer } from "../linux/syscall.ts";
import type { Format } from "../model/payload.ts";
import type { PlanObject } from "../model/plan.ts";
import type { RecordStream, SideRecord, StreamRecord, Summary } from "../model/records.ts";
import type { SitePlace } from "../recording/write/addresses.ts";
import type { Render } from "../recording/write/samples.ts";
import { writeStream } from "../recording/write/writer.ts";
import { openBinary } from "../target/binaries.ts";
import { ifReadable } from "../target/files.ts";
import { ByteWriter } from "../view/bytes.ts";
import { FieldWriter } from "../view/fields.ts";
import { remembering } from "../view/lines.ts";
import { AddressNamer } from "./naming.ts";

export function writeWithContext(stream: RecordStream, path: string): Promise<Summary> {
  const { header, summary } = stream;
  // Only a live stream has a summary so far, and only it is about the kernel that runs here.
  const namer = summary && new AddressNamer(undefined);
  const objects = new Map(header.objects?.map((object) => [object.name, object]));
  const places = header.formats.map((format) => placeOf(format, objects.get(format.object ?? ""), namer));
  const context = { places, render: renderer(), addressOf: addressOfBuffer };
  if (!namer) return writeStream(stream, path, context);
  const completed = {
    header,
    summary: summary.bind(stream),
    [Symbol.asyncIterator]: () => complete(stream, objects, namer),
  };
  return writeStream(completed, path, context);
}

function renderer(): Render {
  const writerOf = remembering(FieldWriter.bare);
  const out = new ByteWriter();
  return (field, data, start, size) => {
    out.at = 0;
    writerOf(field).write(out, data, start, size);
    return out.buffer.toString("utf8", 0, out.at);
  };
}

function placeOf({ address = 0 }: Format, object: PlanObject | undefined, namer: AddressNamer | undefined): SitePlace {
  switch (object?.kind) {
    case "file": {
      const binary = ifReadable(() => openBinary(object.path, object.name));
      const offset = binary?.buildId === object.buildId ? binary?.elf.offsetOf(address) : undefined;
      return {
        names: offset === undefined ? [] : [object.name, object.path, object.buildId ?? object.name],
        offset: offset ?? 0,
      };
    }
    case "kernel": {
      const start = namer?.kernel?.start;
      return { kernel: start === undefined ? 0 : start + (address - object.text) };
    }
    case "module":
    case "tracepoint":
      return { kernel: address };
    case undefined:
      return { names: [], offset: 0 };
  }
}

/** Adds the kernel's mappings once its addresses appear, build ids, the functions of pokes and the names of passing code. */
async function* complete(
  stream: RecordStream,
  objects: ReadonlyMap<string, PlanObject>,
  namer: AddressNamer,
): AsyncGenerator<StreamRecord> {
  const inKernel = ({ kind }: PlanObject) =>
    kind === "kernel" || kind === "module" || (kind === "tracepoint" && stream.header.stacks);
  let kernelTold = [...objects.values()].some(inKernel);
  if (kernelTold) yield* namer.kernel?.mappings(0) ?? [];
  for await (const record of stream) {
    if (record.type === "hits" && record.stacks && kernelTold) {
      yield { ...record, stacks: record.stacks.slice(0, record.length).map((stack) => stack && namer.named(stack)) };
    } else if (record.type === "hits" || record.type === "tallies" || record.type === "summary") yield record;
    else {
      if (!kernelTold && record.pid === undefined) yield* namer.kernel?.mappings(record.time) ?? [];
      kernelTold ||= record.pid === undefined;
      yield namer.add(withBuildId(record, objects));
    }
  }
}

function withBuildId(side: SideRecord, objects: ReadonlyMap<string, PlanObject>): SideRecord {
  const object = side.type === "mapping" && !side.buildId ? objects.get(side.name) : undefined;
  return side.type === "mapping" && object?.kind === "file" && object.buildId
    ? { ...side, buildId: object.buildId }
    : side;
}
