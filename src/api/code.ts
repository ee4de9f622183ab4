/** The code timeline in the library: what the bytes were at an address, and what it was called, at any time. */
import { type Address, addressOf } from "../model/address.ts";
import type { CodeChange, CodePlace, Instruction } from "../model/code.ts";
import { SondeError } from "../model/errors.ts";
import { nearest } from "../model/nearest.ts";
import { KERNEL_PID } from "../model/perf-records.ts";
import type { CodeSymbol, Fork, Mapping, RecordStream, StreamHeader, Summary, Time } from "../model/records.ts";
import type { Region } from "../model/regions.ts";
import { codeAt } from "../view/code/listing.ts";
import { changesOf } from "../view/code/report.ts";
import { CodeTimeline } from "../view/code/timeline.ts";
import { AddressNamer } from "./naming.ts";
import { openRecording, type RecordingOptions } from "./recording.ts";

/** A number counts from the stream's origin, as its records' times do. A `bigint` is CLOCK_MONOTONIC's, as in JSON. */
export type Moment = Time | bigint;

/** How much is shown from an address that is in no function. */
const UNNAMED_SIZE = 64;

/** Gives the first poke in each function that function's name and bytes. A recording has them already. */
export function withFunctions(live: RecordStream): RecordStream {
  const namer = new AddressNamer(undefined);
  async function* records() {
    for await (const record of live) {
      yield record.type === "hits" || record.type === "tallies" || record.type === "summary"
        ? record
        : namer.add(record);
    }
  }
  return { header: live.header, [Symbol.asyncIterator]: records };
}

export async function openCodeHistory(path: string, options: RecordingOptions = {}): Promise<CodeHistory> {
  using recording = await openRecording(path, { ...options, stacks: false });
  return await replayCode(recording, path);
}

/** Reads a stream to its end. `path` is that of the recording, if it is one. */
async function replayCode(stream: RecordStream, path?: string): Promise<CodeHistory> {
  const timeline = new CodeTimeline();
  const layout: (Mapping | Fork)[] = [];
  let summary: Summary | undefined;
  for await (const record of path === undefined ? withFunctions(stream) : stream) {
    timeline.add(record);
    if (record.type === "summary") summary = record;
    else if (record.type === "mapping" || record.type === "fork") layout.push(record);
  }
  return new CodeHistory(stream.header, summary!, timeline, layout, path);
}

/**
 * Functions that were poked are in the recording. Others are read from this machine's files, if those
 * are the builds that ran. Without a `pid`, a user address is taken in the first process that has code there.
 */
export class CodeHistory {
  private names: { readonly namer: AddressNamer; readonly records: number } | undefined;

  /** @internal */
  constructor(
    readonly header: StreamHeader,
    readonly summary: Summary,
    private readonly timeline: CodeTimeline,
    private readonly layout: readonly (Mapping | Fork)[],
    private readonly path: string | undefined,
  ) {}

  /** Every poke in time order, with its step, its probe and any gap. */
  changes(): CodeChange[] {
    return changesOf(this.timeline, this.header.formats);
  }

  symbols(): readonly CodeSymbol[] {
    return this.timeline.symbols;
  }

  /** A byte that cannot be known is `undefined`. A poke counts from its own time on. */
  bytesAt(address: Address | bigint, moment: Moment, size: number, pid?: number): (number | undefined)[] {
    const [start, time] = [plain(address), this.timeOf(moment)];
    for (let at = start; at < start + size; ) {
      const region = this.symbolAt(at, time, pid);
      at = region ? Math.max(at + 1, region.address + region.size) : at + 1;
    }
    return this.timeline.bytesAt(start, time, size, pid);
  }

  /** The function, out-of-line page or BPF program that held the address then. */
  symbolAt(address: Address | bigint, moment: Moment, pid?: number): Region | undefined {
    const [at, time] = [plain(address), this.timeOf(moment)];
    const known = this.timeline.symbolAt(at, time, pid);
    if (known) return known;
    for (const owner of at < 0 ? [undefined] : this.processes(pid)) {
      const image = this.namerAt(time).functionAt(at, owner);
      if (!image) continue;
      this.timeline.addFunction(image, time, owner);
      return this.timeline.symbolAt(at, time, owner);
    }
    return undefined;
  }

  /** From `SYMBOL`, `SYMBOL+OFFSET` or `0xADDRESS` to the end of the function, or of what was written there. */
  disassemble(where: string, moment: Moment, pid?: number): { place: CodePlace; instructions: Instruction[] } {
    const time = this.timeOf(moment);
    const { address, pid: owner = pid } = this.find(where, time, pid);
    const region = this.symbolAt(address, time, owner);
    const size = region ? region.address + region.size - address : UNNAMED_SIZE;
    const instructions = codeAt(this.timeline, address, time, size, owner);
    if (instructions.every(({ bytes }) => bytes.startsWith("??"))) {
      throw new SondeError(
        `the recording does not say what code was at ${where} at that time`,
        "`sonde code` lists the changes that it has, with their times.",
      );
    }
    return { place: this.timeline.placeAt(address, time, owner), instructions };
  }

  private find(where: string, time: Time, pid: number | undefined): CodePlace {
    if (/^(0x[\da-f]{1,16}|f{4}[\da-f]{12})$/i.test(where))
      return { address: addressOf(BigInt(where.replace(/^(0x)?/i, "0x"))) };
    const [, name = where, offset = "0"] = /^(.+)\+(\d{1,9}|0x[\da-f]{1,8})$/i.exec(where) ?? [];
    const regions = this.timeline.regions().filter((region) => pid === undefined || (region.pid ?? pid) === pid);
    const named = regions.filter((region) => region.name === name || region.name.startsWith(`${name}(`));
    const found = named.find(({ from, until }) => from <= time && time <= until);
    if (found) return { address: found.address + Number(offset), pid: found.pid };
    for (const owner of [...this.processes(pid), undefined]) {
      const image = this.namerAt(time).functionNamed(name, owner);
      if (image) return { address: image.address + Number(offset), pid: owner };
    }
    if (named.length > 0)
      throw new SondeError(`${name} was not there at that time`, "`sonde code` shows when it came and went.");
    const names = new Set(regions.map((region) => region.name));
    const offered = [...new Set([...nearest(name, names), ...names])].slice(0, 10);
    throw new SondeError(
      `the recording has no code of ${name}`,
      offered.length > 0 ? `It has ${offered.join(", ")}.` : "Record with --code.",
    );
  }

  private processes(pid: number | undefined): number[] {
    return pid === undefined
      ? [...new Set(this.layout.map((record) => record.pid))].filter((one) => one !== KERNEL_PID)
      : [pid];
  }

  private namerAt(time: Time): AddressNamer {
    const before = this.layout.filter((record) => record.time <= Math.max(0, time));
    if (this.names?.records !== before.length) {
      this.names = { namer: new AddressNamer(this.path), records: before.length };
      for (const record of before) this.names.namer.add(record);
    }
    return this.names.namer;
  }

  private timeOf(moment: Moment): Time {
    return typeof moment === "number" ? moment : Number(moment - BigInt(this.header.origin) * 1_000_000_000n);
  }
}

function plain(address: Address | bigint): Address {
  return typeof address === "number" ? address : addressOf(address);
}
