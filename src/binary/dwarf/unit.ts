/** One unit: its header, what its root says, and the tables that its indexed forms go through. */
import type { Address } from "../../model/address.ts";
import { Cursor } from "../cursor.ts";
import type { Abbreviation, Abbreviations } from "./abbreviations.ts";
import { At, Form, Tag } from "./constants.ts";
import { Entry } from "./entry.ts";
import type { DwarfFile, UnitSection } from "./file.ts";
import { type Dialect, isStringIndex, readMeasured, readRaw } from "./forms.ts";
import type { DwarfIndex } from "./index.ts";
import { Lines } from "./lines.ts";
import type { Contribution } from "./package.ts";
import type { Language, Unit } from "./types.ts";

const UnitType = { compile: 1, type: 2, skeleton: 4, splitCompile: 5, splitType: 6 } as const;

const LANGUAGES: readonly (readonly [Language, readonly number[]])[] = [
  ["c", [0x01, 0x02, 0x0c, 0x1d, 0x2c, 0x3e]],
  ["c++", [0x04, 0x19, 0x1a, 0x21, 0x2a, 0x2b, 0x3a]],
  ["go", [0x16]],
  ["rust", [0x1c]],
  ["assembly", [0x31, 0x8001]],
];

export class DwarfUnit implements Unit {
  readonly dwarf: DwarfIndex;
  readonly file: DwarfFile;
  readonly version: number;
  readonly offsetSize: 4 | 8;
  /** Where its first entry is, and where it ends. */
  readonly first: number;
  readonly end: number;
  readonly abbreviationsAt: number;
  /** In a type unit: where its type is. */
  readonly typeAt: number | undefined;
  /** Of a split unit: its stand-in in the binary, which has its addresses and lines. */
  skeleton: DwarfUnit | undefined;
  private readonly type: number;
  private readonly headerId: bigint | undefined;
  private readonly contribution: Contribution | undefined;
  private table: Abbreviations | undefined;
  private entries: Map<number, Entry> | undefined;
  private bases: Map<number, number | undefined> | undefined;
  private lineTable: Lines | undefined;

  constructor(
    readonly section: UnitSection,
    readonly offset: number,
  ) {
    this.file = section.file;
    this.dwarf = this.file.dwarf;
    const { body, offsetSize } = readMeasured(new Cursor(section.bytes, section.where, offset));
    this.offsetSize = offsetSize;
    this.end = body.end;
    this.version = body.u16();
    if (this.version < 2 || this.version > 5) body.fail(`a unit of DWARF version ${this.version}`);
    this.contribution = this.file.contributionOf(section, offset);
    this.type = this.version === 5 ? body.u16() & 0xff : section.onlyTypes ? UnitType.type : UnitType.compile;
    this.abbreviationsAt = body.unsigned(offsetSize) + this.startOf("abbrev");
    if (this.version < 5) body.skip(1);
    const holdsType = this.type === UnitType.type || this.type === UnitType.splitType;
    if (holdsType || this.type === UnitType.skeleton || this.type === UnitType.splitCompile) this.headerId = body.big();
    if (holdsType) this.typeAt = offset + body.unsigned(offsetSize);
    this.first = body.position;
    this.file.elf.visited(this.end - offset);
  }

  get abbreviations(): Abbreviations {
    this.table ??= this.file.abbreviations(this.abbreviationsAt, this);
    return this.table;
  }

  cursor(position: number): Cursor {
    return new Cursor(this.section.bytes, this.section.where, position, this.end);
  }

  /** Reads the code that starts an entry. Nothing is the end of a list of children. */
  readAbbreviation(cursor: Cursor): Abbreviation | undefined {
    const code = cursor.uleb();
    return code === 0 ? undefined : (this.abbreviations.get(code) ?? cursor.fail(`unknown abbreviation ${code}`));
  }

  entryAt(offset: number): Entry {
    if (!this.entries) this.file.elf.visited(this.end - this.offset);
    this.entries ??= new Map();
    let entry = this.entries.get(offset);
    if (!entry) {
      const cursor = this.cursor(offset);
      const abbreviation = (offset >= this.first && this.readAbbreviation(cursor)) || cursor.fail("a stray reference");
      entry = new Entry(this, offset, abbreviation, cursor.position);
      this.entries.set(offset, entry);
    }
    return entry;
  }

  get root(): Entry {
    return this.entryAt(this.first);
  }

  /** A type unit's signature, or what ties a skeleton to its split unit. */
  get id(): bigint | undefined {
    const inRoot = this.version < 5 && this.typeAt === undefined && (this.file.role === "split" || this.isSkeleton);
    return inRoot ? this.root.bigint(At.GNU_dwo_id) : this.headerId;
  }

  get isSkeleton(): boolean {
    if (this.version === 5) return this.type === UnitType.skeleton;
    return this.file.role === "main" && this.file.data("addr").length > 0 && this.root.owns(At.GNU_dwo_name);
  }

  /** The unit that speaks for this one, since dwz leaves its partial units without a language. */
  private get speaker(): DwarfUnit {
    return (this.root.tag === Tag.partial_unit && this.dwarf.importerOf(this)) || this;
  }

  get language(): Language {
    const code = this.speaker.root.number(At.language) ?? 0;
    return LANGUAGES.find(([, codes]) => codes.includes(code))?.[0] ?? "other";
  }

  get producer(): string {
    return this.speaker.root.string(At.producer) ?? "";
  }

  get name(): string {
    return this.root.name ?? "";
  }

  get directory(): string {
    return this.root.string(At.comp_dir) ?? this.skeleton?.directory ?? "";
  }

  get lines(): Lines {
    if (this.skeleton) return this.skeleton.lines;
    this.lineTable ??= new Lines(this, this.linesAt);
    return this.lineTable;
  }

  get linesAt(): number | undefined {
    const offset = this.rootOffset(At.stmt_list);
    return offset === undefined ? undefined : offset + this.startOf("line");
  }

  /** Where this unit's part of a section starts. */
  startOf(section: string): number {
    return this.contribution?.[section] ?? 0;
  }

  rootOffset(attribute: number): number | undefined {
    this.bases ??= new Map();
    if (!this.bases.has(attribute)) this.bases.set(attribute, this.root.sectionOffset(attribute));
    return this.bases.get(attribute);
  }

  /** What the offsets in range and location lists count from. */
  get baseAddress(): Address {
    return (this.skeleton ?? this).root.address(At.low_pc) ?? 0;
  }

  addressAt(index: number): Address {
    const owner = this.skeleton ?? this;
    const base = owner.rootOffset(At.addr_base) ?? owner.rootOffset(At.GNU_addr_base) ?? 0;
    return owner.file.cursor("addr", base + 8 * index).address();
  }

  /** Where its table in .debug_str_offsets starts. A split unit's follows the header, if there is one. */
  get stringsBase(): number | undefined {
    if (this.file.role !== "split") return this.version === 5 ? this.rootOffset(At.str_offsets_base) : undefined;
    return this.startOf("str_offsets") + (this.version === 5 ? 2 * this.offsetSize : 0);
  }

  /** Reads a value of any string form. */
  readString(cursor: Cursor, form: number, dialect: Dialect = this): string | undefined {
    if (form === Form.string) return cursor.string();
    const table = (file: DwarfFile, name: string): string => file.cursor(name, readRaw(cursor, form, dialect)).string();
    if (form === Form.strp) return table(this.file, "str");
    if (form === Form.line_strp) return table(this.file, "line_str");
    if (form === Form.GNU_strp_alt || form === Form.strp_sup)
      return table(this.dwarf.alternate ?? cursor.fail("a stray string"), "str");
    if (!isStringIndex(form)) return undefined;
    const slot = (this.stringsBase ?? 0) + readRaw(cursor, form, this) * this.offsetSize;
    return this.file.cursor("str", this.file.cursor("str_offsets", slot).unsigned(this.offsetSize)).string();
  }
}
