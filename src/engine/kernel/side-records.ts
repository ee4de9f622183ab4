/** Collects mappings, forks and changes to the kernel's code, from one perf ring on each CPU. */

import type { PerfFlag } from "../../linux/perf-event.ts";
import { CpuRings, timeOfRecord } from "../../linux/perf-ring.ts";
import { allProcesses, clockOffsetOf, livingThread, readMaps } from "../../linux/proc.ts";
import { PAGE_SIZE } from "../../model/address.ts";
import { decodeSideRecord, LostRecord, RecordHeader, RecordType } from "../../model/perf-records.ts";
import type { CodeSymbol, Mapping, SideRecord } from "../../model/records.ts";
import { readKernelSymbols } from "../../target/kernel/symbols.ts";
import type { AttachOptions } from "../engine.ts";
import { MappedFiles } from "./mapped-files.ts";
import type { Tasks } from "./placing.ts";
import { KprobeSlots } from "./slots.ts";

const NANOSECONDS = 1_000_000_000n;

/** Nothing is read while hooks are placed or removed, so a ring has to hold all the pokes of that. */
const RingSize = { mappings: 1 << 20, code: 8 << 20 } as const;
const OUT_OF_LINE = ["__builtin__kprobes", "__builtin__ftrace"];

/** The kernel's optimiser frees a probe's slots some time after the probe has gone. */
const QUIET_MILLISECONDS = 400;
const QUIET_ATTEMPTS = 10;
/** A slot stays for good if another tool has come to share its probe. */
const SLOT_ATTEMPTS = 50;

function mappingsOf(pid: number, files: MappedFiles): Mapping[] {
  const tid = livingThread(pid);
  try {
    const executable = readMaps(tid).filter((entry) => entry.permissions.includes("x"));
    return executable.map(({ start, end, offset, name }) =>
      files.withPath({ type: "mapping", time: 0, pid, start, end, offset, name }, tid),
    );
  } catch (error) {
    // A user may be allowed to probe a process and not to look into it.
    if ((error as NodeJS.ErrnoException).code === "EACCES") return [];
    throw error;
  }
}

function existingPages(): CodeSymbol[] {
  const symbols = readKernelSymbols();
  const pages = OUT_OF_LINE.flatMap((module) => symbols.of(module));
  const page = { type: "symbol", time: 0, size: PAGE_SIZE, kind: "ool", registered: true } as const;
  return pages.map(({ name, address }) => ({ ...page, name, address }));
}

function openRings({ mappings, code }: AttachOptions): CpuRings {
  const flags: PerfFlag[] = [];
  if (mappings) flags.push("mmap", "mmap2", "buildId", "task");
  if (code) flags.push("textPoke", "ksymbol");
  return new CpuRings(flags, code ? RingSize.code : RingSize.mappings);
}

export class SideRecords implements Disposable {
  private readonly rings?: CpuRings;
  private readonly files = new MappedFiles();
  private pending: SideRecord[] = [];
  private slots?: KprobeSlots;
  /** The processes whose records count, unless all do. */
  private readonly family?: Set<number>;
  private readonly followsForks: boolean;
  /** By the kernel's own clock. */
  private readonly origin: bigint;

  constructor(
    tasks: Tasks,
    private readonly options: AttachOptions,
  ) {
    if (tasks.kind !== "system") this.family = new Set([tasks.pid]);
    this.followsForks = tasks.kind === "command";
    this.origin = BigInt(options.origin) * NANOSECONDS - clockOffsetOf("self");
    try {
      if (options.mappings || options.code) this.rings = openRings(options);
      if (options.code) this.pending = existingPages();
      if (!options.mappings || tasks.kind === "command") return;
      const pids = tasks.kind === "system" ? allProcesses() : [tasks.pid];
      this.pending = this.pending.concat(pids.flatMap((pid) => mappingsOf(pid, this.files)));
    } catch (error) {
      this[Symbol.dispose]();
      throw error;
    }
  }

  take(): SideRecord[] {
    this.read();
    return this.pending.splice(0);
  }

  /** Call it once the hooks are placed, and before `take`. */
  noteSlots(): void {
    if (!this.options.code) return;
    this.read();
    this.slots = new KprobeSlots(this.pending);
  }

  /** Waits for the last step of this run's kprobes. For other tools' probes, only quiet tells that none is to come. */
  async settle(): Promise<void> {
    const { options, slots } = this;
    for (let attempt = 0; options.code && attempt < (slots?.remain ? SLOT_ATTEMPTS : QUIET_ATTEMPTS); attempt++) {
      this.read();
      await new Promise((resolve) => setTimeout(resolve, QUIET_MILLISECONDS));
      if (!this.read().some((record) => record.type === "poke") && !slots?.remain) return;
    }
    if (slots?.remain) options.notify("the kernel has not freed every probe's slot, so some last steps are missing");
  }

  [Symbol.dispose](): void {
    for (const part of [this.rings, this.files]) part?.[Symbol.dispose]();
  }

  private read(): SideRecord[] {
    const records = (this.rings?.take() ?? []).flatMap((record) => this.decode(record) ?? []);
    const wanted = records
      .filter((record) => this.concernsTarget(record))
      .map((record) => (record.type === "mapping" ? this.files.withPath(record) : record));
    this.slots?.follow(wanted);
    this.pending = this.pending.concat(wanted);
    return wanted;
  }

  private decode(record: Buffer): SideRecord | undefined {
    if (record.readUInt32LE(RecordHeader.type) === RecordType.lost) {
      const count = record.readBigUInt64LE(LostRecord.count);
      this.options.notify(`the kernel dropped ${count} records of mappings or code: some addresses may lack names`);
    }
    const time = timeOfRecord(record) - this.origin;
    return decodeSideRecord(record, Number(time));
  }

  private concernsTarget(record: SideRecord): boolean {
    const { family } = this;
    if (!family || record.type === "poke" || record.type === "symbol") return true;
    if (record.type === "fork" && this.followsForks && family.has(record.parent)) family.add(record.pid);
    else if (record.type === "fork") family.delete(record.pid);
    return family.has(record.pid);
  }
}
