/** Builds every record but samples. None of this is on a hot path. */
import { alignUp } from "../../model/address.ts";
import { SondeError } from "../../model/errors.ts";
import {
  BUILD_ID_LIMIT,
  CommRecord,
  ForkRecord,
  KERNEL_PID,
  LostRecord,
  LostSamplesRecord,
  Misc,
  Mmap2Record,
  PokeRecord,
  RecordHeader,
  RecordType,
  SYMBOL_UNREGISTERED,
  SymbolKind,
  SymbolRecord,
} from "../../model/perf-records.ts";
import type { CodeSymbol, Fork, Mapping, Poke, SideRecord, Thread, Time } from "../../model/records.ts";
import { ADDITION_LIMIT, ADDITION_MAGIC, type Addition, AdditionRecord, FORMAT_VERSION } from "../additions.ts";
import { RECORD_LIMIT } from "../layout.ts";

const READ_AND_EXECUTE = 5;
const MAP_PRIVATE = 2;
/** The first format's: perf wants every record to belong to an event. */
const FIRST_ID = 1;
/** Longer pokes are split, so that the old and the new bytes fit in one record. */
const POKE_LIMIT = 32000;
const NAME_LIMIT = 4095;

export function u32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32LE(value >>> 0);
  return bytes;
}

export function u64(value: number | bigint): Buffer {
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64LE(BigInt.asUintN(64, BigInt(value)));
  return bytes;
}

export function terminated(text: string): Buffer {
  return Buffer.concat([Buffer.from(text).subarray(0, NAME_LIMIT), Buffer.alloc(1)]);
}

/** A record with each part at its offset, padded to a multiple of 8, and then `trailer`. */
export function record(
  type: number,
  misc: number,
  parts: Readonly<Record<number, Uint8Array>> = {},
  trailer: Uint8Array = new Uint8Array(),
): Buffer {
  const placed = Object.entries(parts).map(([offset, part]) => ({ at: Number(offset), part }));
  const end = alignUp(Math.max(RecordHeader.end, ...placed.map(({ at, part }) => at + part.length)));
  const bytes = Buffer.alloc(end + trailer.length);
  bytes.writeUInt32LE(type, RecordHeader.type);
  bytes.writeUInt16LE(misc, RecordHeader.misc);
  bytes.writeUInt16LE(bytes.length, RecordHeader.size);
  for (const { at, part } of placed) bytes.set(part, at);
  bytes.set(trailer, end);
  return bytes;
}

function u16(value: number): Buffer {
  return u32(value).subarray(0, 2);
}

export function encodeAddition(addition: Addition): Buffer {
  const text = Buffer.from(JSON.stringify(addition));
  if (text.length > ADDITION_LIMIT) {
    throw new SondeError(
      "the types of the values are too large to record",
      "Probe fewer functions, or list the values to take.",
    );
  }
  const room = RECORD_LIMIT - AdditionRecord.text;
  const records: Buffer[] = [];
  for (let at = 0; at < text.length; at += room) {
    const part = text.subarray(at, at + room);
    records.push(
      record(RecordType.finishedRound, 0, {
        [AdditionRecord.magic]: Buffer.from(ADDITION_MAGIC),
        [AdditionRecord.version]: u16(FORMAT_VERSION),
        [AdditionRecord.more]: u16(at + room < text.length ? 1 : 0),
        [AdditionRecord.length]: u32(part.length),
        [AdditionRecord.text]: part,
      }),
    );
  }
  return Buffer.concat(records);
}

/** Records that end with a thread and a time, as `sample_id_all` has it. */
export class TimedRecords {
  constructor(
    private readonly origin: number,
    private readonly withId: boolean,
  ) {}

  comm({ pid, tid, comm }: Thread, time: Time): Buffer {
    const parts = { [CommRecord.pid]: u32(pid), [CommRecord.tid]: u32(tid), [CommRecord.name]: terminated(comm) };
    return record(RecordType.comm, Misc.user, parts, this.trailer(time, pid, tid));
  }

  lost(count: number, time: Time): Buffer {
    const parts = { [LostRecord.id]: u64(FIRST_ID), [LostRecord.count]: u64(count) };
    return record(RecordType.lost, 0, parts, this.trailer(time));
  }

  /** The total, as perf writes it at its end for `perf report`. */
  lostSamples(count: number, time: Time): Buffer {
    return record(RecordType.lostSamples, 0, { [LostSamplesRecord.count]: u64(count) }, this.trailer(time));
  }

  side(side: SideRecord): Buffer {
    switch (side.type) {
      case "mapping":
        return this.mapping(side);
      case "fork":
        return this.fork(side);
      case "poke":
        return this.poke(side);
      case "symbol":
        return this.symbol(side);
    }
  }

  private mapping({ time, pid, start, end, offset, name, buildId = "" }: Mapping): Buffer {
    const id = Buffer.from(buildId, "hex").subarray(0, BUILD_ID_LIMIT);
    const misc = (pid === KERNEL_PID ? Misc.kernel : Misc.user) | (id.length > 0 ? Misc.buildId : 0);
    const parts = {
      [Mmap2Record.pid]: u32(pid),
      [Mmap2Record.tid]: u32(pid === KERNEL_PID ? 0 : pid),
      [Mmap2Record.start]: u64(start),
      [Mmap2Record.length]: u64(end - start),
      [Mmap2Record.offset]: u64(offset),
      [Mmap2Record.buildIdSize]: u32(id.length),
      [Mmap2Record.buildId]: id,
      [Mmap2Record.protection]: u32(READ_AND_EXECUTE),
      [Mmap2Record.flags]: u32(MAP_PRIVATE),
      [Mmap2Record.name]: terminated(name),
    };
    return record(RecordType.mmap2, misc, parts, this.trailer(time, pid));
  }

  private fork({ time, pid, parent }: Fork): Buffer {
    const parts = {
      [ForkRecord.pid]: u32(pid),
      [ForkRecord.parentPid]: u32(parent),
      [ForkRecord.tid]: u32(pid),
      [ForkRecord.parentTid]: u32(parent),
      [ForkRecord.time]: this.clock(time),
    };
    return record(RecordType.fork, 0, parts, this.trailer(time, pid));
  }

  private poke(poke: Poke): Buffer {
    const records: Buffer[] = [];
    if (poke.function) {
      const { bytes, ...place } = poke.function;
      const image = bytes && { bytes: Buffer.from(bytes).toString("base64") };
      records.push(encodeAddition({ type: "function", ...place, ...image }));
    }
    for (let at = 0; at < Math.max(1, poke.old.length, poke.new.length); at += POKE_LIMIT) {
      const [before, after] = [poke.old.subarray(at, at + POKE_LIMIT), poke.new.subarray(at, at + POKE_LIMIT)];
      const parts = {
        [PokeRecord.address]: u64(poke.address + at),
        [PokeRecord.oldSize]: u16(before.length),
        [PokeRecord.newSize]: u16(after.length),
        [PokeRecord.bytes]: Buffer.concat([before, after]),
      };
      records.push(this.aboutCode(RecordType.textPoke, poke, parts));
    }
    return Buffer.concat(records);
  }

  private symbol(symbol: CodeSymbol): Buffer {
    return this.aboutCode(RecordType.ksymbol, symbol, {
      [SymbolRecord.address]: u64(symbol.address),
      [SymbolRecord.size]: u32(symbol.size),
      [SymbolRecord.kind]: u16(SymbolKind[symbol.kind]),
      [SymbolRecord.flags]: u16(symbol.registered ? 0 : SYMBOL_UNREGISTERED),
      [SymbolRecord.name]: terminated(symbol.name),
    });
  }

  private aboutCode(type: number, { pid, time }: Poke | CodeSymbol, parts: Record<number, Uint8Array>): Buffer {
    return record(type, pid === undefined ? Misc.kernel : Misc.user, parts, this.trailer(time, pid));
  }

  private trailer(time: Time, pid = 0, tid = pid): Buffer {
    return Buffer.concat([u32(pid), u32(tid), this.clock(time), ...(this.withId ? [u64(FIRST_ID)] : [])]);
  }

  private clock(time: Time): Buffer {
    return u64(BigInt(this.origin) * 1_000_000_000n + BigInt(Math.floor(time)));
  }
}
