/** Reads an ELF file's header, and its tables of sections and segments. */
import type { Address } from "../../model/address.ts";
import { SondeError } from "../../model/errors.ts";
import { Cursor } from "../cursor.ts";
import { MACHINES, SectionFlag, SectionIndex, SegmentFlag } from "./constants.ts";
import type { Elf, Section, Segment } from "./types.ts";

export type Headers = Pick<Elf, "machine" | "kind" | "entry" | "sections" | "segments">;

const KINDS: Readonly<Record<number, Elf["kind"]>> = { 1: "relocatable", 2: "executable", 3: "shared" };
const SECTION_HEADER_SIZE = 64;
/** Only the sections of single functions have longer names, and they are never looked up. */
const NAME_LIMIT = 128;
const SegmentTable = { offset: 32, count: 56 } as const;

/** Where a relocatable file's first section is put. Not 0, which marks dropped code in debug information. */
const RELOCATABLE_BASE = 0x10000;

function isElf(bytes: Buffer): boolean {
  return bytes.toString("latin1", 0, 4) === "\x7fELF";
}

export function readHeaders(bytes: Buffer, name: string, addresses?: ReadonlyMap<string, Address>): Headers {
  if (!isElf(bytes)) throw new SondeError(`${name} is not an ELF file`, "Name a compiled program or library.");
  const cursor = new Cursor(bytes, name, 4);
  const [wordClass, byteOrder] = [cursor.u8(), cursor.u8()];
  cursor.skip(10);
  const kind = KINDS[cursor.u16()];
  const machine = MACHINES[cursor.u16()];
  if (wordClass !== 2 || byteOrder !== 1 || !machine) {
    const what = wordClass === 1 ? "a 32-bit file" : "for another architecture";
    throw new SondeError(`${name} is ${what}`, "Name a 64-bit file for x86-64, arm64 or ppc64le.");
  }
  if (!kind) throw new SondeError(`${name} is not a program, a library or an object file`);
  cursor.skip(4);
  const [entry, segmentsAt, sectionsAt] = [cursor.address(), cursor.u64(), cursor.u64()];
  cursor.skip(8);
  const segmentCount = cursor.u16();
  cursor.skip(2);
  const sections = readSections(new Cursor(bytes, name, sectionsAt), cursor.u16(), cursor.u16());
  cursor.position = segmentsAt;
  const segments = Array.from({ length: segmentCount }, () => readSegment(cursor));
  return { machine, kind, entry, segments, sections: kind === "relocatable" ? laidOut(sections, addresses) : sections };
}

/** A core file, such as /proc/kcore, is read by its segments alone. */
export function readCoreSegments(start: Buffer, name: string): Segment[] {
  const cursor = new Cursor(start, name, new Cursor(start, name, SegmentTable.offset).u64());
  return Array.from({ length: new Cursor(start, name, SegmentTable.count).u16() }, () => readSegment(cursor));
}

function readSegment(cursor: Cursor): Segment {
  const [type, flags, offset, address] = [cursor.u32(), cursor.u32(), cursor.u64(), cursor.address()];
  cursor.skip(8);
  return {
    type,
    offset,
    address,
    fileSize: cursor.u64(),
    memorySize: cursor.u64(),
    align: cursor.u64(),
    readable: (flags & SegmentFlag.read) !== 0,
    writable: (flags & SegmentFlag.write) !== 0,
    executable: (flags & SegmentFlag.execute) !== 0,
  };
}

function readSection(cursor: Cursor, index: number, names: Buffer | undefined): Section {
  const [name, type, flags] = [cursor.u32(), cursor.u32(), cursor.u64()];
  const section = {
    index,
    name: names && name < names.length ? names.toString("utf8", name, name + NAME_LIMIT).split("\0", 1)[0]! : "",
    type,
    flags,
    address: cursor.address(),
    offset: cursor.u64(),
    size: cursor.u64(),
    link: cursor.u32(),
    info: cursor.u32(),
    allocated: (flags & SectionFlag.alloc) !== 0,
    writable: (flags & SectionFlag.write) !== 0,
    executable: (flags & SectionFlag.execute) !== 0,
  };
  cursor.skip(16);
  return section;
}

function readSections(cursor: Cursor, shortCount: number, shortNames: number): Section[] {
  const start = cursor.position;
  // A program runs without this table, so one that is cut off counts as none.
  if (start === 0 || start + Math.max(shortCount, 1) * SECTION_HEADER_SIZE > cursor.end) return [];
  const read = (index: number, names?: Buffer): Section => {
    cursor.position = start + index * SECTION_HEADER_SIZE;
    return readSection(cursor, index, names);
  };
  // Numbers too large for the header are in the first section's fields.
  const count = shortCount || read(0).size;
  if (start + count * SECTION_HEADER_SIZE > cursor.end) cursor.fail("too many sections");
  const table = read(shortNames === SectionIndex.extended ? read(0).link : shortNames);
  const names = cursor.bytes.subarray(table.offset, table.offset + table.size);
  return Array.from({ length: count }, (_, index) => read(index, names));
}

/** Code first, so that a file and its debug file agree even if one has lost a note. */
function laidOut(sections: readonly Section[], addresses?: ReadonlyMap<string, Address>): Section[] {
  const placed = [...sections];
  let address = RELOCATABLE_BASE;
  for (const executable of [true, false]) {
    for (const section of sections) {
      if (!section.allocated || section.executable !== executable) continue;
      placed[section.index] = { ...section, address: addresses?.get(section.name) ?? address };
      address += (Math.floor(section.size / 4096) + 1) * 4096;
    }
  }
  return placed;
}
