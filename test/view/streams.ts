/** Record streams made by hand, and what the views print for them. */
import fs from "node:fs";
import path from "node:path";
import type { Field, Format } from "../../src/model/payload.ts";
import type {
  HitBatch,
  RecordStream,
  Stack,
  StreamHeader,
  StreamRecord,
  Summary,
  Thread,
} from "../../src/model/records.ts";
import { S64, type ValueType } from "../../src/model/types.ts";
import { type Output, openOutput } from "../../src/view/output.ts";
import { scratch } from "../support/run.ts";

export const TEXT: ValueType = { kind: "text", size: 8, pointer: 0, space: "user", extent: { kind: "terminated" } };
export const MAIN: Thread = { pid: 100, tid: 100, comm: "prog" };
export const WORKER: Thread = { pid: 100, tid: 101, comm: "worker" };
export const HOSTILE = `</script><img src=x onerror=alert(1)> & "q" 'r' \x1b[2J`;

const [FRAME, EXTRA, FIELDS] = [8, 16, 24];

/** Each field gets 8 bytes, and a fault byte in the 8 after. */
export function point(event: string, types: Record<string, ValueType> = {}, more: Partial<Format> = {}): Format {
  const fields = Object.entries(types).map(
    ([name, type], index): Field => ({ name, type, offset: FIELDS + 16 * index, fault: FIELDS + 16 * index + 8 }),
  );
  return {
    event,
    kind: "point",
    function: event,
    file: "/src/prog.c",
    line: 7,
    address: 0x1000,
    object: "prog",
    fields,
    size: FIELDS + 16 * fields.length,
    ...more,
  };
}

/** The entry of the Nth function is format 2N, with `n`, and its return is 2N + 1, with `$retval`. */
export function functions(names: readonly string[], more: Partial<Format> = {}): Format[] {
  return names.flatMap((name, index) => {
    const site = { function: name, address: 0x1000 + 16 * index, frame: FRAME };
    const event = name.replace(/\W+/g, "_");
    return [
      point(event, { n: S64 }, { ...site, kind: "entry", caller: EXTRA, ...more }),
      point(`${event}__return`, { $retval: S64 }, { ...site, kind: "return", duration: EXTRA, ...more }),
    ];
  });
}

export interface Hit {
  readonly format: number;
  readonly time: number;
  readonly thread?: Thread;
  /** Null is a value whose memory could not be read. */
  readonly values?: readonly (number | bigint | string | Buffer | null)[];
  readonly frame?: number | bigint;
  readonly caller?: number;
  readonly duration?: number;
  readonly stack?: Stack;
}

function payloadOf(format: Format, { values = [], frame = 0, caller = 0, duration }: Hit): Buffer {
  const texts = values.map((value) => (typeof value === "string" ? Buffer.byteLength(value) + 1 : 0));
  const bytes = Buffer.alloc((texts.reduce((sum, size) => sum + size, format.size) + 7) & ~7);
  bytes.writeBigUInt64LE(BigInt(frame), FRAME);
  bytes.writeBigUInt64LE(BigInt(duration ?? caller), EXTRA);
  let end = format.size;
  for (const [index, value] of values.entries()) {
    const { offset, fault, type } = format.fields[index]!;
    if (value === null) bytes[fault!] = 3;
    else if (typeof value === "object") value.copy(bytes, offset);
    else if (typeof value === "string") {
      bytes.writeUInt32LE(end + texts[index]! * 0x10000, offset);
      end += bytes.write(value, end) + 1;
    } else if (type.kind === "float") bytes.writeDoubleLE(Number(value), offset);
    else bytes.writeBigInt64LE(BigInt.asIntN(64, BigInt(value)), offset);
  }
  return bytes;
}

export function batchOf(formats: readonly Format[], hits: readonly Hit[]): HitBatch {
  const payloads = hits.map((hit) => payloadOf(formats[hit.format]!, hit));
  const threads = [...new Set(hits.map((hit) => hit.thread ?? MAIN))];
  let end = 0;
  return {
    type: "hits",
    length: hits.length,
    format: Uint32Array.from(hits, (hit) => hit.format),
    time: Float64Array.from(hits, (hit) => hit.time),
    thread: Uint32Array.from(hits, (hit) => threads.indexOf(hit.thread ?? MAIN)),
    threads,
    offset: Uint32Array.from(payloads, ({ length }) => {
      end += length;
      return end - length;
    }),
    size: Uint32Array.from(payloads, ({ length }) => length),
    data: Buffer.concat(payloads),
    ...(hits.some((hit) => hit.stack) && { stacks: hits.map((hit) => hit.stack) }),
  };
}

export function streamOf(
  formats: readonly Format[],
  records: Iterable<StreamRecord>,
  header: Partial<StreamHeader> = {},
  summary: Partial<Summary> = {},
): RecordStream {
  return {
    header: { formats, origin: 1000, ...header },
    async *[Symbol.asyncIterator]() {
      let hits = summary.lost ?? 0;
      for (const record of records) {
        if (record.type === "hits") hits += record.length;
        yield record;
      }
      yield { type: "summary", engine: "jump", sites: formats.length, hits, lost: 0, skipped: [], ...summary };
    },
  };
}

export function hitStream(
  formats: readonly Format[],
  hits: readonly Hit[],
  header?: Partial<StreamHeader>,
): RecordStream {
  return streamOf(formats, [batchOf(formats, hits)], header);
}

export async function printed(show: (out: Output) => Promise<void> | void): Promise<string> {
  const file = path.join(scratch(), "out");
  {
    using out = openOutput(file);
    await show(out);
  }
  return fs.readFileSync(file, "utf8");
}

/**
 * Hits for `functions(names)` from words such as `f@90`, an entry with that frame, and `/f@90`, a return.
 * `f@90:2` has another return address, and a `'` at the end puts a hit in the worker. They are 10 ns apart.
 */
export function script(names: readonly string[], text: string): Hit[] {
  const open = new Map<string, number[]>();
  return text.split(" ").map((word, index) => {
    const [, slash, name = "", frame = "0", caller = "0", worker] = /^(\/?)([^@']+)(?:@(\d+))?(?::(\d+))?(')?$/.exec(
      word,
    )!;
    const key = `${name} ${frame}`;
    const hit = { time: 10 * index, frame: BigInt(frame), thread: worker ? WORKER : MAIN, values: [index] };
    if (slash)
      return {
        ...hit,
        format: 2 * names.indexOf(name) + 1,
        duration: hit.time - (open.get(key)?.pop() ?? hit.time - 5),
      };
    open.set(key, [...(open.get(key) ?? []), hit.time]);
    return { ...hit, format: 2 * names.indexOf(name), caller: Number(caller) };
  });
}
