/** The perf.data container, in its two forms. The records inside it are in model/perf-records.ts. */

export const MAGIC = "PERFILE2";

/** The pipe form has only `magic` and `size`; all else comes as records. */
export const FileHeader = {
  magic: 0,
  size: 8,
  pipeEnd: 16,
  attrSize: 16,
  attrs: 24,
  data: 40,
  features: 72,
  end: 104,
} as const;

/** Names a part of the file. The features' sections are listed right after the data, in the order of their bits. */
export const Section = { offset: 0, size: 8, end: 16 } as const;

export const Feature = {
  tracingData: 1,
  buildIds: 2,
  hostname: 3,
  osRelease: 4,
  arch: 6,
  commandLine: 11,
  eventNames: 12,
  directory: 24,
  clock: 29,
} as const;
export const FEATURE_BITS = 256;

/** `perf_event_attr`. Older files have a shorter one. */
export const Attr = {
  type: 0,
  size: 4,
  config: 8,
  period: 16,
  sampleType: 24,
  readFormat: 32,
  flags: 40,
  shortestEnd: 64,
  branchType: 72,
  userRegisters: 80,
  clock: 92,
  end: 128,
} as const;
export const AttrType = { software: 1, tracepoint: 2 } as const;
export const AttrFlag = { excludeKernel: 1 << 5, sampleIdAll: 1 << 18, useClock: 1 << 25 } as const;
export const SOFTWARE_DUMMY = 9;
export const CLOCK_MONOTONIC = 1;

/** The parts of a sample, in the order in which it holds them. */
export const Sample = {
  identifier: 1 << 16,
  ip: 1 << 0,
  tid: 1 << 1,
  time: 1 << 2,
  address: 1 << 3,
  id: 1 << 6,
  streamId: 1 << 9,
  cpu: 1 << 7,
  period: 1 << 8,
  read: 1 << 4,
  callChain: 1 << 5,
  raw: 1 << 10,
  branches: 1 << 11,
  userRegisters: 1 << 12,
  userStack: 1 << 13,
} as const;
export const ReadFormat = { enabled: 1, running: 2, id: 4, group: 8, lost: 16 } as const;
export const BRANCH_INDEX = 1 << 17;

/** Entries of a call chain that say whose addresses follow. No address is above `last`. */
export const ChainContext = { kernel: -128, user: -512, last: -4095 } as const;

export const FeatureRecord = { feature: 8, body: 16 } as const;
/** These two are followed by `size` bytes that the record's own size leaves out. */
export const TracingDataRecord = { size: 8, end: 16 } as const;
export const AuxtraceRecord = { size: 8, end: 16 } as const;
export const BuildIdRecord = { pid: 8, id: 12, idSize: 32, name: 36 } as const;
export const BUILD_ID_HAS_SIZE = 1 << 15;
export const EventUpdateRecord = { kind: 8, id: 16, text: 24 } as const;
export const EVENT_UPDATE_NAME = 2;
export const Compressed2Record = { size: 8, data: 16 } as const;
export const ClockFeature = { wallClock: 8, clock: 16, end: 24 } as const;

export const TRACING_MAGIC = "\x17\x08\x44tracing";

/** The largest multiple of 8 that a record's 16-bit size can hold. */
export const RECORD_LIMIT = 0xfff8;

export const WORD = 2 ** 32;

/** Up to this many words, a loop copies faster than a call does. */
export const LOOP_WORDS = 48;

/** Exact below 2^53, which sizes, offsets and counts are unless the file is damaged. */
export function readCount(data: Buffer, at: number): number {
  return data.readUInt32LE(at + 4) * WORD + data.readUInt32LE(at);
}

/** The two unsigned halves of a whole number of seconds, in nanoseconds. */
export function halvesOfSeconds(seconds: number): { readonly low: number; readonly high: number } {
  const nanoseconds = BigInt(seconds) * 1_000_000_000n;
  return { low: Number(BigInt.asUintN(32, nanoseconds)), high: Number(nanoseconds >> 32n) };
}

/** One buffer, seen two ways. The kernel's records have sizes that are multiples of 4, so hot loops read words. */
export interface Memory {
  readonly data: Buffer;
  readonly words: Int32Array;
}

export function allocate(size: number): Memory {
  const words = new Int32Array(Math.ceil(size / 4));
  return { data: Buffer.from(words.buffer), words };
}
