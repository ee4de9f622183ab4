/** Replays pokes and symbols, to say what the code was and what it was called at any moment. */
import type { Address } from "../../model/address.ts";
import type { CodePlace } from "../../model/code.ts";
import { SondeError } from "../../model/errors.ts";
import { KERNEL_PID } from "../../model/perf-records.ts";
import type { CodeSymbol, FunctionImage, Poke, StreamRecord, Time } from "../../model/records.ts";
import type { Region } from "../../model/regions.ts";
import { type Bytes, CodeSpace } from "./space.ts";

export interface ReplayedPoke extends Poke {
  /** What earlier pokes had left here, if `old` disagrees. */
  readonly expected?: Bytes;
}

/** Turning the function tracer on and off takes about 100,000. */
const RECORD_LIMIT = 500_000;

/** Without a `pid`, a question is about the kernel for a kernel address, and else about the first process poked there. */
export class CodeTimeline {
  readonly pokes: ReplayedPoke[] = [];
  readonly symbols: CodeSymbol[] = [];
  private readonly kernel = new CodeSpace(-Infinity);
  /** By pid, each process that has had it. Only those with changed code are here. */
  private readonly processes = new Map<number, CodeSpace[]>();

  /** Takes records in time order, and ignores those that are not about code. */
  add(record: StreamRecord): void {
    if (record.type === "poke") {
      const expected = this.open(record.pid).poke(record);
      this.pokes.push(expected ? { ...record, expected } : record);
    } else if (record.type === "symbol") {
      this.open(record.pid).announce(record);
      this.symbols.push(record);
    } else if (record.type === "mapping" && record.pid !== KERNEL_PID)
      this.processes.get(record.pid)?.at(-1)?.map(record);
    else if (record.type === "fork") {
      const parent = this.processes.get(record.parent)?.at(-1);
      const earlier = this.processes.get(record.pid);
      if (parent || earlier) this.processes.set(record.pid, [...(earlier ?? []), new CodeSpace(record.time, parent)]);
    }
    if (this.pokes.length + this.symbols.length > RECORD_LIMIT) {
      throw new SondeError(
        `there are more than ${RECORD_LIMIT} changes to code`,
        "Look at a shorter run, with --duration.",
      );
    }
  }

  /** Tells of a function that no poke came with. */
  addFunction(image: FunctionImage, time: Time, pid?: number): void {
    (this.spaceOf(pid, time) ?? this.open(pid)).addFunction(image, time);
  }

  /** A poke counts from its own time on. A byte that cannot be known is `undefined`. */
  bytesAt(address: Address, time: Time, size: number, pid?: number): Bytes {
    return this.spaceAt(address, time, pid)?.bytesAt(address, time, size) ?? Array(size).fill(undefined);
  }

  /** The function, out-of-line page or BPF program that held an address. */
  symbolAt(address: Address, time: Time, pid?: number): Region | undefined {
    return this.spaceAt(address, time, pid)?.regionAt(address, time);
  }

  placeAt(address: Address, time: Time, pid?: number): CodePlace {
    const region = this.symbolAt(address, time, pid);
    return {
      ...(pid !== undefined && { pid }),
      address,
      ...(region && { symbol: region.name, offset: address - region.address }),
    };
  }

  /** Everything that has had a name, at whatever time. */
  regions(): (Region & { readonly pid?: number })[] {
    const ofProcesses = [...this.processes].flatMap(([pid, spaces]) =>
      spaces.flatMap((space) => space.regions.all.map((region) => ({ ...region, pid }))),
    );
    return [...this.kernel.regions.all, ...ofProcesses];
  }

  private open(pid: number | undefined): CodeSpace {
    if (pid === undefined) return this.kernel;
    if (!this.processes.has(pid)) this.processes.set(pid, [new CodeSpace(-Infinity)]);
    return this.processes.get(pid)!.at(-1)!;
  }

  private spaceOf(pid: number | undefined, time: Time): CodeSpace | undefined {
    if (pid === undefined) return this.kernel;
    const spaces = this.processes.get(pid);
    return spaces?.findLast(({ born }) => born <= time) ?? spaces?.[0];
  }

  private spaceAt(address: Address, time: Time, pid: number | undefined): CodeSpace | undefined {
    if (address < 0) return this.kernel;
    if (pid !== undefined) return this.spaceOf(pid, time);
    const spaces = [...this.processes.keys()].map((one) => this.spaceOf(one, time)!);
    return spaces.find((space) => space.regionAt(address, time)) ?? spaces[0] ?? this.kernel;
  }
}
