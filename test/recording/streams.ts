/** Hand-made record streams, and streams read back into plain data that tests can compare. */
import { openRecording, type RecordingOptions } from "../../src/api/recording.ts";
import { decodeValues } from "../../src/model/decode.ts";
import { Fault, type Format } from "../../src/model/payload.ts";
import type {
  HitBatch,
  RecordStream,
  SideRecord,
  Stack,
  StreamHeader,
  StreamRecord,
  Summary,
  Thread,
} from "../../src/model/records.ts";
import { absentType, S64, type ValueType } from "../../src/model/types.ts";

export interface Hit {
  format: number;
  time: number;
  thread: Thread;
  payload: Buffer;
  stack?: Stack;
}

export const MAIN: Thread = { pid: 100, tid: 100, comm: "main" };
export const WORKER: Thread = { pid: 100, tid: 101, comm: "wörker" };

export function batchOf(hits: Hit[]): HitBatch {
  const threads = [...new Set(hits.map((hit) => hit.thread))];
  const padded = hits.map(({ payload }) => Buffer.concat([payload], Math.ceil(payload.length / 4) * 4));
  const offset = new Uint32Array(hits.length);
  for (let hit = 1; hit < hits.length; hit++) offset[hit] = offset[hit - 1]! + padded[hit - 1]!.length;
  return {
    type: "hits",
    length: hits.length,
    format: Uint32Array.from(hits, (hit) => hit.format),
    time: Float64Array.from(hits, (hit) => hit.time),
    thread: Uint32Array.from(hits, (hit) => threads.indexOf(hit.thread)),
    threads,
    offset,
    size: Uint32Array.from(hits, (hit) => hit.payload.length),
    data: Buffer.concat(padded),
    ...(hits.some((hit) => hit.stack) && { stacks: hits.map((hit) => hit.stack) }),
  };
}

export function streamOf(header: StreamHeader, records: Iterable<HitBatch | SideRecord>, lost = 0): RecordStream {
  async function* all(): AsyncGenerator<StreamRecord> {
    let hits = lost;
    for (const record of records) {
      if (record.type === "hits") hits += record.length;
      yield record;
    }
    const skipped = [{ function: "tiny", reason: "it is too short" }];
    yield { type: "summary", engine: "jump", sites: header.formats.length, hits, lost, skipped };
  }
  return { header, [Symbol.asyncIterator]: all };
}

export async function collect(stream: RecordStream) {
  const hits = [];
  const side: SideRecord[] = [];
  let summary: Summary | undefined;
  for await (const record of stream) {
    if (record.type === "summary") summary = record;
    else if (record.type === "hits") {
      for (let hit = 0; hit < record.length; hit++) {
        const format = stream.header.formats[record.format[hit]!]!;
        const decoded = decodeValues(format.fields, record.data, record.offset[hit]!, record.size[hit]!);
        const thread = record.threads[record.thread[hit]!]!;
        const time = BigInt(stream.header.origin) * 1_000_000_000n + BigInt(record.time[hit]!);
        hits.push({ format, event: format.event, time, ...thread, ...decoded, stack: record.stacks?.[hit] });
      }
    } else if (record.type !== "tallies") side.push(record);
  }
  return { hits, side, summary: summary! };
}

const S32: ValueType = { kind: "int", size: 4, signed: true };
const TEXT: ValueType = { kind: "text", size: 8, pointer: 0, space: "user", extent: { kind: "terminated" } };

/** Every kind of value that perf can print from where it is. */
export const PLAIN: Format = {
  event: "plain",
  kind: "entry",
  function: "plain",
  file: "/src/a.c",
  line: 3,
  address: 0x1130,
  size: 56,
  fields: [
    { name: "n", type: S64, offset: 8 },
    { name: "p->len", type: S32, offset: 16, fault: 52 },
    { name: "colour", type: { kind: "enum", size: 4, signed: true, names: { "-1": "NONE", 2: "BLUE" } }, offset: 20 },
    { name: "name", type: TEXT, offset: 24 },
    { name: "tag", type: { kind: "chars", size: 4 }, offset: 32 },
    { name: "ok", type: { kind: "bool", size: 1 }, offset: 36 },
    { name: "small", type: { kind: "int", size: 1, signed: true }, offset: 37 },
    {
      name: "at",
      type: {
        kind: "struct",
        size: 8,
        members: [
          { name: "x", offset: 0, type: S32 },
          { name: "y", offset: 4, type: S32 },
        ],
      },
      offset: 40,
    },
    { name: "gone", type: absentType("it is optimised out"), offset: 48 },
  ],
};

/** An odd `n` has no `p->len`, and a multiple of three has a null `name`. */
export function plainPayload(n: number): Buffer {
  const name = Buffer.from(`item ${n}\0`);
  const payload = Buffer.concat([Buffer.alloc(PLAIN.size), name]);
  payload.writeBigInt64LE(BigInt(n), 8);
  payload.writeInt32LE(n * -10, 16);
  payload.writeInt32LE(n % 2 ? -1 : 2, 20);
  payload.writeUInt32LE(PLAIN.size | (name.length << 16), 24);
  payload[28] = n % 3 === 0 ? Fault.isNull : Fault.none;
  payload.write("abcd", 32);
  payload[36] = n % 2 ? 1 : 0;
  payload.writeInt8(-5, 37);
  payload.writeInt32LE(n, 40);
  payload.writeInt32LE(-n, 44);
  payload[52] = n % 2 ? Fault.nullOnTheWay : Fault.none;
  return payload;
}

/** Values that perf needs as text. */
const RICH: Format = {
  event: "rich__return",
  group: "app",
  kind: "return",
  size: 48,
  duration: 40,
  fields: [
    { name: "$retval", type: { kind: "float", size: 8 }, offset: 8 },
    { name: "pair", type: { kind: "array", size: 8, count: 2, element: S32 }, offset: 16 },
    { name: "label", type: TEXT, offset: 24 },
    { name: "big", type: { kind: "int", size: 8, signed: false }, offset: 32 },
  ],
};

function richPayload(n: number): Buffer {
  const payload = Buffer.concat([Buffer.alloc(RICH.size), Buffer.from("é\0")]);
  payload.writeDoubleLE(n + 0.25, 8);
  payload.writeInt32LE(n, 16);
  payload.writeInt32LE(7, 20);
  payload.writeUInt32LE(RICH.size | (3 << 16), 24);
  payload.writeBigUInt64LE(2n ** 64n - 1n, 32);
  payload.writeUInt32LE(1000 * n, 40);
  return payload;
}

const CALLER = { address: 0x5000_0000_2000, function: "main", file: "/src/a.c", line: 20, inlined: false };
const STACKS: Stack[] = [
  [
    { address: 0x5000_0000_1130, function: "inner", inlined: true },
    { address: 0x5000_0000_1130, function: "plain", inlined: false },
    CALLER,
  ],
  [{ address: -0x7f00_0000, function: "vfs_read", inlined: false }, CALLER],
];

/** A little of everything that a recording holds. The recording that is kept of format version 1 is of this. */
export function sampler(count = 6, stacks = true): RecordStream {
  const hits = Array.from(
    { length: count },
    (_, n): Hit => ({
      format: n % 4 === 3 ? 1 : 0,
      time: 5e9 + n * 1001,
      thread: n === 4 ? { ...MAIN, comm: "renamed" } : n % 2 ? WORKER : MAIN,
      payload: n % 4 === 3 ? richPayload(n) : plainPayload(n),
      ...(stacks && n !== 2 && { stack: STACKS[n % 2] }),
    }),
  );
  const [code, page] = [0x5000_0000_1130, 0x5000_0010_0000];
  const image = { name: "plain", address: code, size: 6, bytes: Uint8Array.of(0x55, 0x48, 0x89, 0xe5, 0x5d, 0xc3) };
  const jump = Uint8Array.of(0xe9, 0xcb, 0xee, 0x0f, 0);
  const side: SideRecord[] = [
    {
      type: "mapping",
      time: 1,
      pid: 100,
      start: code - 0x130,
      end: code + 0x1ed0,
      offset: 0x1000,
      name: "/bin/my app",
      buildId: "0123456789abcdef",
    },
    {
      type: "symbol",
      time: 2,
      pid: 100,
      name: "trampolines",
      address: page,
      size: 4096,
      kind: "ool",
      registered: true,
    },
    { type: "poke", time: 3, pid: 100, address: code, old: image.bytes.slice(0, 5), new: jump, function: image },
    { type: "poke", time: 4, address: -0x7f00_0000, old: Uint8Array.of(0x55), new: Uint8Array.of(0xcc) },
    { type: "fork", time: 5e9 + 1500, pid: 200, parent: 100 },
  ];
  // 200 days after boot, nanoseconds no longer fit in a double.
  const header = {
    formats: [PLAIN, RICH],
    origin: 200 * 86400,
    wallClock: 1.7e12,
    host: "box",
    command: ["my app"],
    probes: ["plain"],
  };
  return streamOf({ ...header, ...(stacks && { stacks }) }, [...side, batchOf(hits)], 3);
}

export async function read(path: string, options: RecordingOptions = {}) {
  using recording = await openRecording(path, options);
  return await collect(recording);
}
