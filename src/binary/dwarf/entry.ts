/** One debugging information entry. Its attributes are decoded when asked for. */
import type { Address } from "../../model/address.ts";
import type { Cursor } from "../cursor.ts";
import type { Abbreviation } from "./abbreviations.ts";
import { At, Form, Tag } from "./constants.ts";
import { blockLength, isAddressIndex, isConstant, isLocalReference, readRaw } from "./forms.ts";
import { readLocations, readRanges } from "./lists.ts";
import { parseOperations } from "./operations.ts";
import { qualifiedNameOf } from "./qualify.ts";
import { entryHolding, siblingsFrom } from "./tree.ts";
import type { Die, LocationEntry, Range } from "./types.ts";
import type { DwarfUnit } from "./unit.ts";

/** An attribute's value: the entry that holds it, its form, and a cursor at its bytes. */
export interface Stored {
  readonly owner: Entry;
  readonly form: number;
  readonly cursor: Cursor;
}

const NOT_INHERITED: ReadonlySet<number> = new Set([
  ...[At.sibling, At.declaration, At.abstract_origin, At.specification, At.signature],
  ...[At.low_pc, At.high_pc, At.ranges, At.entry_pc, At.GNU_entry_view, At.call_file, At.call_line, At.call_column],
]);

/** The longest chain of origins and specifications that is followed. */
const CHAIN_LIMIT = 16;

export class Entry implements Die {
  readonly tag: number;
  private knownParent: Entry | undefined;
  private knownChildren: Uint32Array | undefined;
  private knownRanges: readonly Range[] | undefined;
  private knownOrigin: Entry | undefined;
  private knownName: string | undefined;

  constructor(
    readonly unit: DwarfUnit,
    readonly offset: number,
    readonly abbreviation: Abbreviation,
    private readonly attributes: number,
  ) {
    this.tag = abbreviation.tag;
  }

  own(attribute: number): Stored | undefined {
    const { abbreviation, unit } = this;
    const index = abbreviation.find(attribute);
    if (index < 0) return undefined;
    const form = abbreviation.specs[index + 1]!;
    if (form === Form.implicit_const) {
      return { owner: this, form: Form.sdata, cursor: unit.file.cursor("abbrev", abbreviation.specs[index + 2]) };
    }
    const cursor = unit.cursor(this.attributes);
    abbreviation.skipTo(cursor, index);
    return { owner: this, form: form === Form.indirect ? cursor.uleb() : form, cursor };
  }

  /** The entry that this one completes or is a copy of. */
  get basis(): Entry | undefined {
    return this.reference(At.abstract_origin) ?? this.reference(At.specification) ?? this.reference(At.signature);
  }

  private find(attribute: number): Stored | undefined {
    let stored = this.own(attribute);
    if (stored || NOT_INHERITED.has(attribute)) return stored;
    for (let entry = this.basis, steps = 0; entry && steps < CHAIN_LIMIT; entry = entry.basis, steps++) {
      stored = entry.own(attribute);
      if (stored) return stored;
    }
    return undefined;
  }

  /** The last of a chain of entries. */
  follow(next: (entry: Entry) => Entry | undefined): Entry {
    let last: Entry = this;
    for (let entry = next(last), steps = 0; entry && steps < CHAIN_LIMIT; entry = next(entry), steps++) last = entry;
    return last;
  }

  has(attribute: number): boolean {
    return this.find(attribute) !== undefined;
  }

  owns(attribute: number): boolean {
    return this.abbreviation.find(attribute) >= 0;
  }

  flag(attribute: number): boolean {
    const stored = this.find(attribute);
    return stored?.form === Form.flag_present || (stored?.form === Form.flag && stored.cursor.u8() !== 0);
  }

  number(attribute: number): number | undefined {
    const stored = this.find(attribute);
    return stored && numberIn(stored);
  }

  bigint(attribute: number): bigint | undefined {
    const stored = this.find(attribute);
    if (!stored || !isConstant(stored.form)) return undefined;
    const { form, cursor } = stored;
    if (form === Form.sdata || form === Form.udata) return cursor.bigLeb(form === Form.sdata);
    return form === Form.data8 ? cursor.big() : BigInt(readRaw(cursor, form, this.unit));
  }

  /** An offset into another section, which before DWARF 4 was a constant. */
  sectionOffset(attribute: number): number | undefined {
    const stored = this.own(attribute);
    return stored?.form === Form.sec_offset
      ? readRaw(stored.cursor, stored.form, this.unit)
      : stored && numberIn(stored);
  }

  address(attribute: number): Address | undefined {
    const stored = this.find(attribute);
    if (stored?.form === Form.addr) return stored.cursor.address();
    if (!stored || !isAddressIndex(stored.form)) return undefined;
    return stored.owner.unit.addressAt(readRaw(stored.cursor, stored.form, this.unit));
  }

  string(attribute: number): string | undefined {
    const stored = this.find(attribute);
    return stored?.owner.unit.readString(stored.cursor, stored.form);
  }

  block(attribute: number): Buffer | undefined {
    const stored = this.find(attribute);
    if (!stored) return undefined;
    const length = stored.form === Form.data16 ? 16 : blockLength(stored.cursor, stored.form);
    return length < 0 ? undefined : stored.cursor.take(length);
  }

  reference(attribute: number): Entry | undefined {
    const stored = this.find(attribute);
    if (!stored) return undefined;
    const { form, cursor } = stored;
    const { unit } = stored.owner;
    if (isLocalReference(form)) return unit.entryAt(unit.offset + readRaw(cursor, form, unit));
    if (form === Form.ref_sig8) {
      const holder = unit.file.unitWithId(cursor.big());
      return holder?.typeAt === undefined ? undefined : holder.entryAt(holder.typeAt);
    }
    const elsewhere = form === Form.GNU_ref_alt || form === Form.ref_sup4 || form === Form.ref_sup8;
    if (!elsewhere && form !== Form.ref_addr) return undefined;
    return (elsewhere ? unit.dwarf.alternate : unit.file)?.sections[0]?.entryAt(readRaw(cursor, form, unit));
  }

  locations(attribute: number): readonly LocationEntry[] | undefined {
    const stored = this.find(attribute);
    if (!stored) return undefined;
    const length = blockLength(stored.cursor, stored.form);
    if (length < 0) return readLocations(stored, attribute === At.location);
    const operations = parseOperations(stored.cursor.part(length), stored.owner.unit);
    return [{ start: -Infinity, end: Infinity, startView: 0, endView: 0, operations }];
  }

  get childOffsets(): ArrayLike<number> {
    if (!this.abbreviation.hasChildren) return [];
    if (!this.knownChildren) {
      const cursor = this.unit.cursor(this.attributes);
      this.abbreviation.skipAll(cursor);
      this.knownChildren = siblingsFrom(this.unit, cursor);
    }
    return this.knownChildren;
  }

  child(index: number): Entry {
    const child = this.unit.entryAt(this.childOffsets[index]!);
    child.knownParent = this;
    return child;
  }

  get children(): readonly Entry[] {
    return Array.from(this.childOffsets, (_, index) => this.child(index));
  }

  get parent(): Entry | undefined {
    if (!this.knownParent) {
      entryHolding(this.unit, this.offset);
      this.knownParent = this.unit.entryAt(this.offset).knownParent;
    }
    return this.knownParent;
  }

  get origin(): Entry {
    this.knownOrigin ??= this.follow((entry) => entry.reference(At.abstract_origin));
    return this.knownOrigin;
  }

  get name(): string | undefined {
    if (this.knownName === undefined) {
      // Many copies share one origin, which decodes the text once.
      const holder = this.owns(At.name)
        ? this
        : this.follow((entry) => (entry.owns(At.name) ? undefined : entry.basis));
      holder.knownName ??= holder.string(At.name);
      this.knownName = holder.knownName;
    }
    return this.knownName;
  }

  get linkageName(): string | undefined {
    return this.string(At.linkage_name) ?? this.string(At.MIPS_linkage_name);
  }

  get qualifiedName(): string | undefined {
    return qualifiedNameOf(this);
  }

  get type(): Entry | undefined {
    const type = this.reference(At.type);
    return type?.reference(At.signature) ?? type;
  }

  private fileOf(attribute: number): string | undefined {
    const stored = this.find(attribute);
    return stored?.owner.unit.lines.file(numberIn(stored) ?? -1) || undefined;
  }

  get declFile(): string | undefined {
    return this.fileOf(At.decl_file);
  }

  get declLine(): number | undefined {
    return this.number(At.decl_line);
  }

  get callFile(): string | undefined {
    return this.fileOf(At.call_file);
  }

  get callLine(): number | undefined {
    return this.number(At.call_line);
  }

  /** With the empty ones. */
  private get allRanges(): readonly Range[] {
    const holder = (this.tag === Tag.compile_unit && this.unit.skeleton?.root) || this;
    this.knownRanges ??= readRanges(holder).filter(({ start }) => this.unit.dwarf.isCode(start));
    return this.knownRanges;
  }

  get ranges(): readonly Range[] {
    return this.allRanges.filter(({ start, end }) => end > start);
  }

  get entry(): Address | undefined {
    const first = this.allRanges[0]?.start;
    const stated = this.address(At.entry_pc);
    if (stated !== undefined) return this.unit.dwarf.isCode(stated) ? stated : undefined;
    return first === undefined ? undefined : first + (this.number(At.entry_pc) ?? 0);
  }

  contains(address: Address): boolean {
    return this.allRanges.some(({ start, end }) => address >= start && address < end);
  }
}

function numberIn({ form, cursor, owner }: Stored): number | undefined {
  if (!isConstant(form)) return undefined;
  return form === Form.sdata ? cursor.sleb() : readRaw(cursor, form, owner.unit);
}
