/** What the loader reads: the dynamic segment, its symbols with their versions, and its relocations. */

import type { Address } from "../../model/address.ts";
import { addToGroup } from "../../model/groups.ts";
import { Cursor, stringAt } from "../cursor.ts";
import { DYNAMIC_RELOCATIONS, DynamicTag, Rela, SectionIndex, SectionType, SegmentType, Sym } from "./constants.ts";
import type { SymbolTable } from "./symbols.ts";
import type { DynamicInfo, DynamicRelocation, Elf } from "./types.ts";

const ENTRY_SIZE = 16;
const PIE_FLAG = 0x8000000;
const HIDDEN_VERSION = 0x8000;
const NOTHING = Buffer.alloc(0);

export class Dynamic implements DynamicInfo {
  readonly needed: readonly string[];
  readonly soname: string | undefined;
  readonly rpath: string | undefined;
  readonly runpath: string | undefined;
  readonly executable: boolean;
  private readonly where: string;
  private readonly values = new Map<number, number[]>();
  private readonly strings: Buffer;
  private versions: Map<number, string> | undefined;
  private undefinedNames: Set<string> | undefined;
  private byAddress: Map<Address, DynamicRelocation> | undefined;

  constructor(private readonly elf: Elf) {
    this.where = `${elf.name} (.dynamic)`;
    const segment = elf.segments.find(({ type }) => type === SegmentType.dynamic);
    const cursor = new Cursor((segment && elf.bytesAt(segment.address, segment.fileSize)) ?? NOTHING, this.where);
    while (cursor.position + ENTRY_SIZE <= cursor.end) {
      const [tag, value] = [cursor.u64(), cursor.address()];
      if (tag === 0) break;
      addToGroup(this.values, tag, value);
    }
    this.strings = this.table(DynamicTag.strings, this.value(DynamicTag.stringsSize)).bytes;
    const texts = (tag: number): string[] => (this.values.get(tag) ?? []).map((offset) => this.text(offset));
    this.needed = texts(DynamicTag.needed);
    [this.soname] = texts(DynamicTag.soname);
    [this.rpath] = texts(DynamicTag.rpath);
    [this.runpath] = texts(DynamicTag.runpath);
    const flagged = ((this.value(DynamicTag.flags1) ?? 0) & PIE_FLAG) !== 0;
    this.executable = elf.kind === "executable" || flagged || (elf.interpreter !== undefined && !this.soname);
  }

  private value(tag: number): number | undefined {
    return this.values.get(tag)?.[0];
  }

  private text(offset: number): string {
    return stringAt(this.strings, offset, this.where);
  }

  /** What a tag points to; empty without the tag. */
  private table(tag: number, size = Infinity): Cursor {
    const address = this.value(tag);
    return new Cursor((address === undefined ? undefined : this.elf.bytesAt(address, size)) ?? NOTHING, this.where);
  }

  /** .dynsym, found without section headers if need be. */
  symbolTable(): SymbolTable {
    const section = this.elf.sections.find(({ type }) => type === SectionType.dynsym);
    const entries = this.table(DynamicTag.symbols, section?.size ?? this.hashedCount() * Sym.sizeOf).bytes;
    return { elf: this.elf, entries, strings: this.strings, versionOf: (index) => this.versionOf(index) };
  }

  /** Only the hash tables tell how many symbols there are. */
  private hashedCount(): number {
    const plain = this.table(DynamicTag.hash);
    if (!plain.done) return plain.take(8).readUInt32LE(4);
    const gnu = this.table(DynamicTag.gnuHash);
    if (gnu.done) return 0;
    const [buckets, first, filterWords] = [gnu.u32(), gnu.u32(), gnu.u32()];
    gnu.skip(4 + 8 * filterWords);
    let last = 0;
    for (let bucket = 0; bucket < buckets; bucket++) last = Math.max(last, gnu.u32());
    if (last < first) return first;
    gnu.skip(4 * (last - first));
    while ((gnu.u32() & 1) === 0) last++;
    return last + 1;
  }

  private versionOf(symbol: number): { readonly version: string; readonly hidden: boolean } | undefined {
    const indexes = this.table(DynamicTag.versionIndexes);
    if (2 * symbol + 2 > indexes.end) return undefined;
    indexes.skip(2 * symbol);
    const index = indexes.u16();
    this.versions ??= this.readVersions();
    const version = this.versions.get(index & ~HIDDEN_VERSION);
    return version === undefined ? undefined : { version, hidden: (index & HIDDEN_VERSION) !== 0 };
  }

  private readVersions(): Map<number, string> {
    const versions = new Map<number, string>();
    // Both tables are lists of records that end with the distance to the next.
    const follow = (cursor: Cursor, read: (start: number) => void, linkAt: number): void => {
      for (let start = cursor.position, step = cursor.done ? 0 : 1; step > 0; start += step) {
        cursor.position = start;
        read(start);
        cursor.position = start + linkAt;
        step = cursor.u32();
      }
    };
    const defined = this.table(DynamicTag.versionsDefined);
    const readDefinition = (start: number): void => {
      defined.skip(4);
      const index = defined.u16();
      defined.skip(6);
      defined.position = start + defined.u32();
      // Index 1 names the file itself.
      if (index > 1) versions.set(index, this.text(defined.u32()));
    };
    follow(defined, readDefinition, 16);
    const needed = this.table(DynamicTag.versionsNeeded);
    let needs = 0;
    const readNeed = (): void => {
      if (++needs > HIDDEN_VERSION) needed.fail("too many versions");
      needed.skip(6);
      versions.set(needed.u16(), this.text(needed.u32()));
    };
    const readFile = (start: number): void => {
      needed.skip(8);
      needed.position = start + needed.u32();
      follow(needed, readNeed, 12);
    };
    follow(needed, readFile, 12);
    return versions;
  }

  imports(): ReadonlySet<string> {
    if (!this.undefinedNames) {
      this.undefinedNames = new Set();
      const { entries } = this.symbolTable();
      for (let at = Sym.sizeOf; at + Sym.sizeOf <= entries.length; at += Sym.sizeOf) {
        if (entries.readUInt16LE(at + Sym.section) !== SectionIndex.undefined) continue;
        this.undefinedNames.add(this.text(entries.readUInt32LE(at + Sym.name)));
      }
    }
    return this.undefinedNames;
  }

  relocations(): readonly DynamicRelocation[] {
    return [...this.relocationMap().values()];
  }

  relocationAt(address: Address): DynamicRelocation | undefined {
    return this.relocationMap().get(address);
  }

  private relocationMap(): Map<Address, DynamicRelocation> {
    if (this.byAddress) return this.byAddress;
    const found = new Map<Address, DynamicRelocation>();
    const symbols = this.table(DynamicTag.symbols);
    const kinds = DYNAMIC_RELOCATIONS[this.elf.machine];
    for (const cursor of this.relocationTables()) {
      while (cursor.position + Rela.sizeOf <= cursor.end) {
        const address = cursor.address();
        const kind = kinds[cursor.u32()] ?? "other";
        const index = cursor.u32();
        const addend = cursor.address();
        symbols.position = index * Sym.sizeOf + Sym.name;
        if (index === 0) found.set(address, { address, kind, addend });
        else
          found.set(address, {
            address,
            kind,
            addend,
            symbol: this.text(symbols.u32()),
            version: this.versionOf(index)?.version,
          });
      }
    }
    this.byAddress = found;
    return found;
  }

  private relocationTables(): Cursor[] {
    if (this.values.size > 0) {
      return [
        this.table(DynamicTag.relocations, this.value(DynamicTag.relocationsSize) ?? 0),
        this.table(DynamicTag.pltRelocations, this.value(DynamicTag.pltRelocationsSize) ?? 0),
      ];
    }
    // A static program applies its own IFUNC relocations.
    return this.elf.sections
      .filter(({ type, allocated }) => type === SectionType.rela && allocated)
      .map((section) => new Cursor(this.elf.data(section) ?? NOTHING, this.where));
  }
}
