/** The records of a perf event ring, which are also those of perf.data: their layouts and their meaning. */
import { type Address, addressFromHalves } from "./address.ts";
import type { SideRecord, Time } from "./records.ts";

/** Types from `attr` on are the perf tool's, and have no time. */
export const RecordType = {
  mmap: 1,
  lost: 2,
  comm: 3,
  exit: 4,
  fork: 7,
  sample: 9,
  mmap2: 10,
  lostSamples: 13,
  ksymbol: 17,
  textPoke: 20,
  attr: 64,
  tracingData: 66,
  buildId: 67,
  finishedRound: 68,
  auxtrace: 71,
  eventUpdate: 78,
  feature: 80,
  compressed: 81,
  compressed2: 83,
} as const;

/** The low three bits are the processor's mode. What the high ones mean depends on the record's type. */
export const Misc = { mode: 7, kernel: 1, user: 2, mmapData: 1 << 13, commExec: 1 << 13, buildId: 1 << 14 } as const;

/** Offsets count from the first byte of a record's header. */
export const RecordHeader = { type: 0, misc: 4, size: 6, end: 8 } as const;
const MmapRecord = { pid: 8, tid: 12, start: 16, length: 24, offset: 32, name: 40 } as const;
export const Mmap2Record = {
  ...MmapRecord,
  buildIdSize: 40,
  buildId: 44,
  protection: 64,
  flags: 68,
  name: 72,
} as const;
export const CommRecord = { pid: 8, tid: 12, name: 16 } as const;
export const ForkRecord = { pid: 8, parentPid: 12, tid: 16, parentTid: 20, time: 24, end: 32 } as const;
export const LostRecord = { id: 8, count: 16, end: 24 } as const;
export const LostSamplesRecord = { count: 8, end: 16 } as const;
export const SymbolRecord = { address: 8, size: 16, kind: 20, flags: 22, name: 24 } as const;
export const PokeRecord = { address: 8, oldSize: 16, newSize: 18, bytes: 20 } as const;

export const SymbolKind = { bpf: 1, ool: 2 } as const;
export const SYMBOL_UNREGISTERED = 1;
export const BUILD_ID_LIMIT = 20;

/** The pid of the kernel's own mappings. The `offset` of the one for its text is the address of `_text`. */
export const KERNEL_PID = -1;
export const KERNEL_MAPPING = "[kernel.kallsyms]_text";

export function readAddress(data: Buffer, at: number): Address {
  return addressFromHalves(data.readUInt32LE(at), data.readUInt32LE(at + 4));
}

/** Text up to its NUL, or to the end of `data`. */
export function readName(data: Buffer, at: number): string {
  const end = data.indexOf(0, at);
  return data.toString("utf8", at, end < 0 ? data.length : end);
}

/**
 * What a record says about mappings, processes or code, if anything. `record` is exactly one record.
 * @param pid whose code a poke or a symbol is about, if the record's mode is `user`
 * @throws RangeError if the record is too short for its type
 */
export function decodeSideRecord(record: Buffer, time: Time, pid?: number): SideRecord | undefined {
  const type = record.readUInt32LE(RecordHeader.type);
  const misc = record.readUInt16LE(RecordHeader.misc);
  const owner = (misc & Misc.mode) === Misc.user && pid !== undefined ? { pid } : {};
  switch (type) {
    case RecordType.mmap:
    case RecordType.mmap2: {
      if (misc & Misc.mmapData) return undefined;
      const start = readAddress(record, MmapRecord.start);
      const idSize = type === RecordType.mmap2 && misc & Misc.buildId ? record.readUInt8(Mmap2Record.buildIdSize) : 0;
      const idEnd = Mmap2Record.buildId + Math.min(idSize, BUILD_ID_LIMIT);
      return {
        type: "mapping",
        time,
        pid: record.readInt32LE(MmapRecord.pid),
        start,
        end: start + readAddress(record, MmapRecord.length),
        offset: readAddress(record, MmapRecord.offset),
        name: readName(record, type === RecordType.mmap ? MmapRecord.name : Mmap2Record.name),
        ...(idSize > 0 && { buildId: record.toString("hex", Mmap2Record.buildId, idEnd) }),
      };
    }
    case RecordType.fork: {
      const [child, parent] = [record.readInt32LE(ForkRecord.pid), record.readInt32LE(ForkRecord.parentPid)];
      return child === parent ? undefined : { type: "fork", time, pid: child, parent };
    }
    case RecordType.ksymbol:
      return {
        type: "symbol",
        time,
        ...owner,
        name: readName(record, SymbolRecord.name),
        address: readAddress(record, SymbolRecord.address),
        size: record.readUInt32LE(SymbolRecord.size),
        kind: record.readUInt16LE(SymbolRecord.kind) === SymbolKind.bpf ? "bpf" : "ool",
        registered: (record.readUInt16LE(SymbolRecord.flags) & SYMBOL_UNREGISTERED) === 0,
      };
    case RecordType.textPoke: {
      const middle = PokeRecord.bytes + record.readUInt16LE(PokeRecord.oldSize);
      const end = middle + record.readUInt16LE(PokeRecord.newSize);
      if (end > record.length) throw new RangeError("a text poke is longer than its record");
      return {
        type: "poke",
        time,
        ...owner,
        address: readAddress(record, PokeRecord.address),
        old: new Uint8Array(record.subarray(PokeRecord.bytes, middle)),
        new: new Uint8Array(record.subarray(middle, end)),
      };
    }
    default:
      return undefined;
  }
}
