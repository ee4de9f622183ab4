/** ELF notes, and the sections that point to debug files. */
import { alignUp } from "../../model/address.ts";
import { Allowance } from "../allowance.ts";
import { Cursor } from "../cursor.ts";
import { SectionType, SegmentType } from "./constants.ts";
import type { Elf, Marker, Note } from "./types.ts";

const NOTE_HEADER_SIZE = 12;
const GNU_BUILD_ID = 3;
const STAPSDT = 3;

/** Reads a run of notes, such as a section or /sys/kernel/notes, up to the first that does not fit. */
export function parseNotes(bytes: Buffer, where: string, align = 4): Note[] {
  const notes: Note[] = [];
  const cursor = new Cursor(bytes, where);
  const aligned = (offset: number): number => alignUp(offset, align);
  while (cursor.position + NOTE_HEADER_SIZE <= cursor.end) {
    const [ownerSize, size, type] = [cursor.u32(), cursor.u32(), cursor.u32()];
    const start = aligned(cursor.position + ownerSize);
    if (start + size > cursor.end) break;
    const owner = cursor.take(ownerSize).toString("latin1").split("\0", 1)[0]!;
    if (owner) notes.push({ owner, type, data: bytes.subarray(start, start + size) });
    cursor.position = aligned(start + size);
  }
  return notes;
}

export function readNotes(elf: Elf): Note[] {
  const allowance = new Allowance(elf.name, "its notes overlap", elf.bytes.length);
  const read = (offset: number, size: number, align: number): Note[] => {
    const bytes = elf.bytes.subarray(offset, offset + size);
    allowance.spend(bytes.length);
    return parseNotes(bytes, elf.name, align === 8 ? 8 : 4);
  };
  if (elf.sections.length === 0) {
    return elf.segments.flatMap((part) =>
      part.type === SegmentType.note ? read(part.offset, part.fileSize, part.align) : [],
    );
  }
  return elf.sections.flatMap((part) => (part.type === SectionType.note ? read(part.offset, part.size, 4) : []));
}

export function buildIdIn(notes: readonly Note[]): string | undefined {
  return notes.find(({ owner, type }) => owner === "GNU" && type === GNU_BUILD_ID)?.data.toString("hex") || undefined;
}

export function readMarkers(elf: Elf): Marker[] {
  const base = elf.section(".stapsdt.base");
  return elf.notes
    .filter(({ owner, type }) => owner === "stapsdt" && type === STAPSDT)
    .map(({ data }) => {
      const cursor = new Cursor(data, `${elf.name} (.note.stapsdt)`);
      const [address, notedBase, semaphore] = [cursor.address(), cursor.address(), cursor.address()];
      // Prelinking moves the code and this section, but not the note.
      const shift = base && notedBase !== 0 ? base.address - notedBase : 0;
      const marker = { provider: cursor.string(), name: cursor.string(), arguments: cursor.string() };
      return { ...marker, address: address + shift, ...(semaphore !== 0 && { semaphore: semaphore + shift }) };
    })
    .filter(({ address }) => elf.isCode(address));
}

export function readDebugLink(elf: Elf): { readonly name: string; readonly crc: number } | undefined {
  const data = elf.data(".gnu_debuglink");
  if (!data || data.length < 8) return undefined;
  return { name: new Cursor(data, `${elf.name} (.gnu_debuglink)`).string(), crc: data.readUInt32LE(data.length - 4) };
}

/** The file that dwz moved shared entries to: GNU's form, or DWARF 5's, whose checksum is no build id. */
export function readAltLink(elf: Elf): { readonly name: string; readonly id: string } | undefined {
  const gnu = elf.data(".gnu_debugaltlink");
  if (!gnu) return readSupplement(elf, false);
  const cursor = new Cursor(gnu, `${elf.name} (.gnu_debugaltlink)`);
  return { name: cursor.string(), id: gnu.toString("hex", cursor.position) };
}

/** What `readAltLink` gives as the `id` of this file. */
export function altIdOf(elf: Elf): string | undefined {
  return readSupplement(elf, true)?.id ?? elf.buildId;
}

function readSupplement(elf: Elf, supplementary: boolean): ReturnType<typeof readAltLink> {
  const data = elf.data(".debug_sup");
  if (!data) return undefined;
  const cursor = new Cursor(data, `${elf.name} (.debug_sup)`, 2);
  if ((cursor.u8() !== 0) !== supplementary) return undefined;
  return { name: cursor.string(), id: cursor.take(cursor.uleb()).toString("hex") };
}
