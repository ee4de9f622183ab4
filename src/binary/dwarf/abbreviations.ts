/** Abbreviations: the shapes of entries. A table is parsed only as far as it is used, and units share equal shapes. */
import { Allowance } from "../allowance.ts";
import { Cursor } from "../cursor.ts";
import { At, Form } from "./constants.ts";
import { type Dialect, isLocalReference, sizeOfForm, skipForm } from "./forms.ts";

/** Real ones have about twenty. The limit bounds the work for one byte of entries. */
const ATTRIBUTE_LIMIT = 128;

export class Abbreviation {
  /** Three numbers for each attribute: its name, its form, and where in .debug_abbrev an implicit constant is. */
  readonly specs: number[] = [];
  readonly tag: number;
  readonly hasChildren: boolean;
  /** Of all its attributes, or -1 if that varies. */
  readonly size: number = 0;
  /** Where a 4-byte DW_AT_sibling is among the attributes, or -1 if it has no such fixed place. */
  readonly siblingAt: number = -1;
  readonly hasCode: boolean = false;
  /** Whether it names its origin or specification within the unit, in other than 4 bytes. */
  readonly hasShortLink: boolean = false;
  /** Its own bytes in .debug_abbrev. */
  readonly start: number;
  readonly end: number;

  constructor(
    cursor: Cursor,
    private readonly dialect: Dialect,
  ) {
    this.start = cursor.position;
    this.tag = cursor.uleb();
    this.hasChildren = cursor.u8() !== 0;
    for (
      let attribute = cursor.uleb(), form = cursor.uleb();
      attribute !== 0 || form !== 0;
      attribute = cursor.uleb(), form = cursor.uleb()
    ) {
      if (this.specs.push(attribute, form, cursor.position) > 3 * ATTRIBUTE_LIMIT) cursor.fail("too many attributes");
      if (form === Form.implicit_const) cursor.uleb();
      if (attribute === At.sibling && form === Form.ref4) this.siblingAt = this.size;
      else if (attribute === At.low_pc || attribute === At.ranges || attribute === At.entry_pc) this.hasCode = true;
      else if (attribute === At.abstract_origin || attribute === At.specification) {
        this.hasShortLink ||= isLocalReference(form) && form !== Form.ref4;
      }
      const size = sizeOfForm(form, dialect);
      this.size = size < 0 || this.size < 0 ? -1 : this.size + size;
    }
    this.end = cursor.position;
  }

  /** An attribute's index in `specs`, or -1. */
  find(attribute: number): number {
    const { specs } = this;
    for (let index = 0; index < specs.length; index += 3) if (specs[index] === attribute) return index;
    return -1;
  }

  /** Steps over the attributes before an index. */
  skipTo(cursor: Cursor, end: number): void {
    for (let index = 1; index < end; index += 3) skipForm(cursor, this.specs[index]!, this.dialect);
  }

  skipAll(cursor: Cursor): void {
    if (this.size >= 0) cursor.skip(this.size);
    else this.skipTo(cursor, this.specs.length);
  }

  /** The size of the attributes before an index, or -1 if that varies. */
  sizeBefore(end: number): number {
    let total = 0;
    for (let index = 1; index < end; index += 3) {
      const size = sizeOfForm(this.specs[index]!, this.dialect);
      if (size < 0) return -1;
      total += size;
    }
    return total;
  }
}

/** One file's abbreviations in one dialect. Thousands of units repeat the same few thousand shapes. */
export class AbbreviationPool {
  private readonly shapes = new Map<number, Abbreviation>();
  private readonly tables = new Map<number, Abbreviations>();
  private readonly allowance: Allowance;

  constructor(
    private readonly section: Cursor,
    private readonly dialect: Dialect,
  ) {
    this.allowance = new Allowance(section.where, "its tables overlap", 8 * section.end);
  }

  table(offset: number): Abbreviations {
    let table = this.tables.get(offset);
    if (!table) {
      table = new Abbreviations(new Cursor(this.section.bytes, this.section.where, offset), this);
      this.tables.set(offset, table);
    }
    return table;
  }

  read(cursor: Cursor): Abbreviation {
    const { bytes, position: start } = cursor;
    // Up to the first two zeros after the tag, which nearly always end it. Equal bytes are an equal shape in any case.
    let hash = bytes[start]! * 2 + bytes[start + 1]!;
    for (let at = start + 2; at + 1 < bytes.length && (bytes[at] !== 0 || bytes[at + 1] !== 0); at++) {
      hash = (Math.imul(hash, 0x01000193) ^ bytes[at]!) & 0x3fffffff;
    }
    let shape = this.shapes.get(hash);
    if (shape && repeats(bytes, shape, start)) cursor.position += shape.end - shape.start;
    else {
      shape = new Abbreviation(cursor, this.dialect);
      this.shapes.set(hash, shape);
    }
    this.allowance.spend(cursor.position - start);
    return shape;
  }
}

function repeats(bytes: Buffer, { start, end }: Abbreviation, at: number): boolean {
  for (let from = start, to = at; from < end; from++, to++) if (bytes[from] !== bytes[to]) return false;
  return true;
}

export class Abbreviations {
  /** In the order of the table. Compilers number them from 1 in that order. */
  private readonly list: Abbreviation[] = [];
  /** From the first that is numbered otherwise: each one's code by its place in the list, and the reverse. */
  private unordered: { readonly codes: Map<number, number>; readonly shapes: Map<number, Abbreviation> } | undefined;
  private ordered = 0;
  private ended = false;

  constructor(
    private readonly cursor: Cursor,
    private readonly pool: AbbreviationPool,
  ) {}

  /** @param code from 1 */
  get(code: number): Abbreviation | undefined {
    while (code > this.ordered) {
      const found = this.unordered?.shapes.get(code);
      if (found || this.ended) return found;
      this.readNext();
    }
    return this.list[code - 1];
  }

  all(): readonly Abbreviation[] {
    while (!this.ended) this.readNext();
    return this.list;
  }

  /** The code of an item of `all`. */
  codeAt(index: number): number {
    return this.unordered?.codes.get(index) ?? index + 1;
  }

  private readNext(): void {
    const code = this.cursor.done ? 0 : this.cursor.uleb();
    this.ended = code === 0;
    if (this.ended) return;
    const shape = this.pool.read(this.cursor);
    if (this.list.push(shape) === code && !this.unordered) this.ordered = code;
    else {
      this.unordered ??= { codes: new Map(), shapes: new Map() };
      this.unordered.codes.set(this.list.length - 1, code);
      this.unordered.shapes.set(code, shape);
    }
  }
}
