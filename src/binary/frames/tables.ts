/** Finds the call-frame entry for an address: by the loader's search table where there is one, or by an index. */
import type { Address } from "../../model/address.ts";
import { Cursor } from "../cursor.ts";
import { SegmentType } from "../elf/constants.ts";
import type { Elf } from "../elf/types.ts";
import { RangeIndex } from "../sorted.ts";
import { PointerEncoding, readEncoded, readPointer } from "./pointers.ts";
import { FrameSection } from "./section.ts";
import type { CallFrames, FrameEntry, FrameRow } from "./types.ts";

type Finder = (address: Address) => FrameEntry | undefined;

interface Source {
  readonly section: FrameSection;
  readonly find: Finder;
}

const PAIR_SIZE = 8;

function indexed(section: FrameSection): Source {
  const index = new RangeIndex();
  section.scan((start, end, offset) => index.add(start, end, offset));
  const find: Finder = (address) => {
    const offset = index.at(address).at(-1);
    return offset === undefined ? undefined : section.entryAt(offset);
  };
  return { section, find };
}

/** An index of a kernel's entries costs as much as this many scans. */
const SCANS = 64;

function scanned(section: FrameSection): Source {
  let [questions, index]: [number, Source | undefined] = [0, undefined];
  const find: Finder = (address) => {
    if (++questions > SCANS) index ??= indexed(section);
    return index ? index.find(address) : section.scanFor(address);
  };
  return { section, find };
}

/** .eh_frame_hdr has sorted pairs of a function's start and its entry's address, both counted from itself. */
function searched(section: FrameSection, pairs: Buffer, base: Address): Source {
  const find: Finder = (address) => {
    let low = 0;
    for (let high = pairs.length / PAIR_SIZE; low < high; ) {
      const middle = (low + high) >>> 1;
      if (base + pairs.readInt32LE(middle * PAIR_SIZE) <= address) low = middle + 1;
      else high = middle;
    }
    const entry =
      low > 0 ? section.entryAt(base + pairs.readInt32LE(low * PAIR_SIZE - 4) - section.origin!) : undefined;
    return entry && address >= entry.start && address < entry.end ? entry : undefined;
  };
  return { section, find };
}

function loadedFrames(elf: Elf): Source | undefined {
  const where = `${elf.name} (.eh_frame)`;
  const named = elf.section(".eh_frame");
  const open = (origin: Address): FrameSection | undefined => {
    const bytes = elf.bytesAt(origin, named?.address === origin ? named.size : Infinity);
    return bytes && new FrameSection(elf, bytes, where, origin);
  };
  const segment = elf.segments.find(({ type }) => type === SegmentType.ehFrame);
  const header = segment && elf.bytesAt(segment.address, segment.fileSize);
  if (!segment || !header?.length) {
    const section = named && open(named.address);
    return section && indexed(section);
  }
  const cursor = new Cursor(header, `${elf.name} (.eh_frame_hdr)`, 1);
  const [originEncoding, countEncoding, pairEncoding] = [cursor.u8(), cursor.u8(), cursor.u8()];
  const section = open(readPointer(cursor, originEncoding, segment.address));
  if (!section || pairEncoding !== PointerEncoding.tableEntry) return section && indexed(section);
  return searched(section, cursor.take(readEncoded(cursor, countEncoding) * PAIR_SIZE), segment.address);
}

export class FrameTables implements CallFrames {
  private readonly loaded: Source | undefined;
  private unloaded: { readonly source: Source | undefined } | undefined;
  private sorted: readonly FrameEntry[] | undefined;

  /** @param debugFile is asked only about code that .eh_frame leaves out */
  constructor(
    private readonly elf: Elf,
    private readonly debugFile: () => Elf | undefined,
  ) {
    this.loaded = loadedFrames(elf);
  }

  private get debug(): Source | undefined {
    if (!this.unloaded) {
      const bytes = this.elf.data(".debug_frame") ?? this.debugFile()?.data(".debug_frame");
      this.unloaded = {
        source: bytes && scanned(new FrameSection(this.elf, bytes, `${this.elf.name} (.debug_frame)`, undefined)),
      };
    }
    return this.unloaded.source;
  }

  entryAt(address: Address): FrameEntry | undefined {
    return this.loaded?.find(address) ?? this.debug?.find(address);
  }

  rowAt(address: Address): FrameRow | undefined {
    return this.entryAt(address)
      ?.rows()
      .find(({ end }) => address < end);
  }

  entries(): readonly FrameEntry[] {
    if (!this.sorted) {
      const others = this.debug?.section.entries().filter(({ start }) => !this.loaded?.find(start)) ?? [];
      this.sorted = [...(this.loaded?.section.entries() ?? []), ...others].sort((a, b) => a.start - b.start);
    }
    return this.sorted;
  }
}
