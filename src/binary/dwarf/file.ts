/** The debug sections of one file: the binary's own, dwz's shared file, a .dwo or a .dwp. */
import { Allowance } from "../allowance.ts";
import { Cursor } from "../cursor.ts";
import type { Elf, Section } from "../elf/types.ts";
import { lastAtMost } from "../sorted.ts";
import { AbbreviationPool, type Abbreviations } from "./abbreviations.ts";
import type { Entry } from "./entry.ts";
import { type Dialect, readMeasured } from "./forms.ts";
import type { DwarfIndex } from "./index.ts";
import { type Contribution, readPackageIndex } from "./package.ts";
import { DwarfUnit } from "./unit.ts";

const NOTHING = Buffer.alloc(0);
const PIECE_SIZE = 1 << 22;

/** A section of units: .debug_info, or DWARF 4's .debug_types. */
export class UnitSection {
  readonly bytes: Buffer;
  readonly where: string;
  private readonly starts: number[] = [];
  private readonly made: (DwarfUnit | undefined)[];

  constructor(
    readonly file: DwarfFile,
    section: Section,
    readonly onlyTypes: boolean,
  ) {
    this.bytes = file.elf.data(section) ?? NOTHING;
    this.where = `${file.elf.name} (${section.name})`;
    for (const cursor = new Cursor(this.bytes, this.where); cursor.position + 4 <= cursor.end; ) {
      const start = cursor.position;
      if (!readMeasured(cursor).body.done) this.starts.push(start);
      file.elf.visited(cursor.position - start);
    }
    this.made = this.starts.map(() => undefined);
  }

  private unit(index: number): DwarfUnit {
    this.made[index] ??= new DwarfUnit(this, this.starts[index]!);
    return this.made[index];
  }

  units(): DwarfUnit[] {
    return this.starts.map((_, index) => this.unit(index));
  }

  /** Searches runs of whole units one after another, so that they need not all be in memory at once. */
  inPieces<Found>(search: (bytes: Buffer, start: number) => Found[]): Found[] {
    const found: Found[][] = [];
    for (let start = 0, end = 0; start < this.bytes.length; start = end) {
      end = this.starts[lastAtMost(this.starts, start + PIECE_SIZE) + 1] ?? this.bytes.length;
      found.push(search(this.bytes.subarray(start, end), start));
      this.file.elf.visited(end - start);
    }
    return found.flat();
  }

  unitHolding(offset: number): DwarfUnit | undefined {
    const index = lastAtMost(this.starts, offset);
    return index >= 0 && offset < this.unit(index).end ? this.unit(index) : undefined;
  }

  entryAt(offset: number): Entry {
    return (
      this.unitHolding(offset)?.entryAt(offset) ?? new Cursor(this.bytes, this.where, offset).fail("a stray reference")
    );
  }
}

export class DwarfFile {
  private unitSections: readonly UnitSection[] | undefined;
  private readonly named = new Map<string, { readonly bytes: Buffer; readonly where: string }>();
  private readonly pools = new Map<number, AbbreviationPool>();
  private readonly allowances = new Map<string, Allowance>();
  private signatures: Map<bigint, DwarfUnit> | undefined;
  private contributions: Map<string, Contribution> | undefined;

  constructor(
    readonly dwarf: DwarfIndex,
    readonly elf: Elf,
    readonly role: "main" | "alternate" | "split",
  ) {}

  private section(name: string): { readonly bytes: Buffer; readonly where: string } {
    let section = this.named.get(name);
    if (!section) {
      const full = `.debug_${name}${this.role === "split" ? ".dwo" : ""}`;
      section = { bytes: this.elf.data(full) ?? NOTHING, where: `${this.elf.name} (${full})` };
      this.named.set(name, section);
    }
    return section;
  }

  /** By its name without `.debug_`. A section that is missing is empty. */
  data(name: string): Buffer {
    return this.section(name).bytes;
  }

  cursor(name: string, offset = 0): Cursor {
    const { bytes, where } = this.section(name);
    return new Cursor(bytes, where, offset);
  }

  /** Counts bytes of a section whose parts are each read once, and shared by few entries or units. */
  spend({ bytes, where }: Cursor, size: number): void {
    if (!this.allowances.has(where))
      this.allowances.set(where, new Allowance(where, "its parts overlap", 16 * bytes.length));
    this.allowances.get(where)!.spend(size);
  }

  /** The largest .debug_info first. A file that was not linked has one more section for each type unit. */
  get sections(): readonly UnitSection[] {
    const pattern = this.role === "split" ? /^\.z?debug_(info|types)\.dwo$/ : /^\.z?debug_(info|types)$/;
    this.unitSections ??= this.elf.sections
      .filter(({ name }) => pattern.test(name))
      .map((section) => new UnitSection(this, section, section.name.includes("types")))
      .sort((a, b) => Number(a.onlyTypes) - Number(b.onlyTypes) || b.bytes.length - a.bytes.length);
    return this.unitSections;
  }

  units(): DwarfUnit[] {
    return this.sections.flatMap((section) => section.units());
  }

  abbreviations(offset: number, dialect: Dialect): Abbreviations {
    const { version, offsetSize } = dialect;
    const key = version * 16 + offsetSize;
    if (!this.pools.has(key)) this.pools.set(key, new AbbreviationPool(this.cursor("abbrev"), { version, offsetSize }));
    return this.pools.get(key)!.table(offset);
  }

  /** A type unit by its signature, or a split unit by its id. */
  unitWithId(id: bigint): DwarfUnit | undefined {
    this.signatures ??= new Map(
      this.units().flatMap((unit) => (unit.id === undefined ? [] : [[unit.id, unit] as const])),
    );
    return this.signatures.get(id);
  }

  /** Where a unit's parts of the other sections are, if this file is a package. */
  contributionOf(section: UnitSection, offset: number): Contribution | undefined {
    if (this.role !== "split") return undefined;
    this.contributions ??= readPackageIndex(this.elf);
    return this.contributions.get(`${section.onlyTypes ? "types" : "info"} ${offset}`);
  }
}
