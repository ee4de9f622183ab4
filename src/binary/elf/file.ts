/** An ELF file's sections and segments, and the bytes behind them. */

import type { Address } from "../../model/address.ts";
import { Allowance } from "../allowance.ts";
import { type Compression, decompress, expandedLimit } from "../compression/index.ts";
import { Cursor, DamagedError, stringAt } from "../cursor.ts";
import { SectionFlag, SectionType, SegmentType } from "./constants.ts";
import { readHeaders } from "./headers.ts";
import { buildIdIn, readNotes } from "./notes.ts";
import { relocated } from "./relocate.ts";
import type { Elf, Machine, Note, Section, Segment } from "./types.ts";

/** May keep what `expand` gives, `size` bytes, for later runs. `key` is a safe file name. */
export type SectionCache = (key: string, size: number, expand: () => Buffer) => Buffer;

export interface ElfOptions {
  readonly cache?: SectionCache;
  /** Gives the pages of mapped files back to the kernel, which keeps them cached. */
  readonly release?: () => void;
  /** Where a relocatable file's sections are, by name: a loaded module's. */
  readonly sectionAddresses?: ReadonlyMap<string, Address>;
}

const COMPRESSIONS: Readonly<Record<number, Compression>> = { 1: "zlib", 2: "zstd" };

const RESIDENT_LIMIT = 48 << 20;

export class ElfFile implements Elf {
  readonly machine: Machine;
  readonly kind: Elf["kind"];
  readonly entry: Address;
  readonly sections: readonly Section[];
  readonly segments: readonly Segment[];
  readonly loads: readonly Segment[];
  readonly tls: Segment | undefined;
  readonly notes: readonly Note[];
  readonly buildId: string | undefined;
  private readonly code: readonly { readonly address: Address; readonly size: number }[];
  private readonly byName = new Map<string, Section>();
  private readonly contents = new Map<Section, Buffer>();
  private readonly stored: Allowance;
  private readonly expansion: Allowance;
  private resident = 0;

  constructor(
    readonly bytes: Buffer,
    readonly name: string,
    private readonly options: ElfOptions = {},
  ) {
    const headers = readHeaders(bytes, name, options.sectionAddresses);
    this.stored = new Allowance(name, "its sections overlap", 2 * bytes.length);
    this.expansion = new Allowance(name, "its sections expand too much", expandedLimit(bytes.length));
    this.machine = headers.machine;
    this.kind = headers.kind;
    this.entry = headers.entry;
    this.sections = headers.sections;
    this.segments = headers.segments;
    this.loads = this.segments.filter(({ type }) => type === SegmentType.load);
    this.tls = this.segments.find(({ type }) => type === SegmentType.tls);
    for (const section of this.sections.toReversed())
      this.byName.set(section.name.replace(/^\.zdebug/, ".debug"), section);
    this.code =
      this.sections.length > 0
        ? this.sections.filter((section) => section.executable && section.allocated)
        : this.loads
            .filter((load) => load.executable)
            .map(({ address, memorySize }) => ({ address, size: memorySize }));
    this.notes = readNotes(this);
    this.buildId = buildIdIn(this.notes);
  }

  get interpreter(): string | undefined {
    const segment = this.segments.find(({ type }) => type === SegmentType.interpreter);
    return segment?.fileSize ? stringAt(this.bytes, segment.offset, this.name) : undefined;
  }

  section(name: string): Section | undefined {
    return this.byName.get(name);
  }

  sectionAt(address: Address): Section | undefined {
    return this.sections.find((section) => {
      // Zeroed thread-locals take no room, and overlap what follows them.
      if (!section.allocated || (section.flags & SectionFlag.tls && section.type === SectionType.nobits)) return false;
      return address >= section.address && address < section.address + section.size;
    });
  }

  data(which: Section | string): Buffer | undefined {
    const section = typeof which === "string" ? this.section(which) : which;
    if (!section || section.type === SectionType.nobits) return undefined;
    let bytes = this.contents.get(section);
    if (!bytes) {
      bytes = this.expanded(section);
      if (this.kind === "relocatable") bytes = relocated(this, section, bytes);
      this.contents.set(section, bytes);
    }
    return bytes;
  }

  private expanded(section: Section): Buffer {
    const where = `${this.name} (${section.name})`;
    const stored = new Cursor(this.bytes, where, section.offset).take(section.size);
    const cursor = new Cursor(stored, where);
    this.stored.spend(stored.length);
    let format: Compression | undefined = "zlib";
    let size: number;
    if (section.flags & SectionFlag.compressed) {
      format = COMPRESSIONS[cursor.u32()];
      cursor.skip(4);
      size = cursor.u64();
      cursor.skip(8);
    } else if (section.name.startsWith(".zdebug")) {
      size = Number(cursor.take(12).readBigUInt64BE(4));
    } else return stored;
    if (!format) throw new DamagedError(where, "it is compressed in an unknown way");
    this.expansion.spend(size);
    const expand = (): Buffer => decompress(format, stored.subarray(cursor.position), where, size);
    const { cache } = this.options;
    if (!cache || !this.buildId) return expand();
    // Files of one build id can differ, as before and after dwz. The last bytes hold a checksum.
    const ending = stored.toString("hex", stored.length - 8);
    return cache(`${this.buildId.slice(0, 64)}-${section.index}-${section.size}-${ending}`, size, expand);
  }

  bytesAt(address: Address, size: number): Buffer | undefined {
    if (this.kind === "relocatable") {
      const section = this.sectionAt(address);
      return section && this.data(section)?.subarray(address - section.address, address - section.address + size);
    }
    const load = this.loadAt(address);
    if (!load) return undefined;
    const into = address - load.address;
    return this.bytes.subarray(load.offset + into, load.offset + Math.min(into + size, load.fileSize));
  }

  private loadAt(address: Address): Segment | undefined {
    return this.loads.find((load) => address >= load.address && address < load.address + load.fileSize);
  }

  offsetOf(address: Address): number | undefined {
    const part = this.kind === "relocatable" ? this.sectionAt(address) : this.loadAt(address);
    return part && address - part.address + part.offset;
  }

  addressOfOffset(offset: number): Address | undefined {
    const load = this.loads.find((load) => offset >= load.offset && offset < load.offset + load.fileSize);
    return load && offset - load.offset + load.address;
  }

  visited(size: number): void {
    this.resident += size;
    if (this.resident < RESIDENT_LIMIT) return;
    this.resident = 0;
    this.options.release?.();
  }

  isCode(address: Address): boolean {
    for (const part of this.code) if (address >= part.address && address < part.address + part.size) return true;
    return false;
  }
}
