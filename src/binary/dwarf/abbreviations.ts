/** A unit's abbreviations: the shapes of its entries. The table is parsed only as far as it is used. */
import type { Cursor } from "../cursor.ts";
import { At, Form } from "./constants.ts";
import { type Dialect, sizeOfForm, skipForm } from "./forms.ts";

/** Real ones have about twenty. The limit bounds the work for one byte of entries. */
const ATTRIBUTE_LIMIT = 128;

export class Abbreviation {
  /** Three numbers for each attribute: its name, its form, and the value of an implicit constant. */
  readonly specs: number[] = [];
  readonly tag: number;
  readonly hasChildren: boolean;
  /** Of all its attributes, or -1 if that varies. */
  readonly size: number = 0;
  /** Where a 4-byte DW_AT_sibling is among the attributes, or -1 if it has no such fixed place. */
  readonly siblingAt: number = -1;
  readonly hasCode: boolean = false;

  constructor(
    readonly code: number,
    cursor: Cursor,
    private readonly dialect: Dialect,
  ) {
    this.tag = cursor.uleb();
    this.hasChildren = cursor.u8() !== 0;
    for (;;) {
      const attribute = cursor.uleb();
      const form = cursor.uleb();
      if (attribute === 0 && form === 0) return;
      if (
        this.specs.push(attribute, form, form === Form.implicit_const ? constantAt(cursor) : 0) >
        3 * ATTRIBUTE_LIMIT
      ) {
        cursor.fail("too many attributes");
      }
      if (attribute === At.sibling && form === Form.ref4) this.siblingAt = this.size;
      else if (attribute === At.low_pc || attribute === At.ranges || attribute === At.entry_pc) this.hasCode = true;
      const size = sizeOfForm(form, dialect);
      this.size = size < 0 || this.size < 0 ? -1 : this.size + size;
    }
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

/** An implicit constant may need all 64 bits, so what is kept is where it is. */
function constantAt(cursor: Cursor): number {
  const at = cursor.position;
  cursor.uleb();
  return at;
}

/** Codes below this, which compilers give out in order, index an array. */
const DENSE = 1 << 12;

export class Abbreviations {
  private readonly list: Abbreviation[] = [];
  private readonly dense: (Abbreviation | undefined)[] = [undefined];
  private sparse: Map<number, Abbreviation> | undefined;
  private ended = false;

  constructor(
    private readonly cursor: Cursor,
    private readonly dialect: Dialect,
  ) {}

  get(code: number): Abbreviation | undefined {
    let found = code < this.dense.length ? this.dense[code] : this.sparse?.get(code);
    while (!found && !this.ended) {
      const next = this.readNext();
      if (next?.code === code) found = next;
    }
    return found;
  }

  all(): readonly Abbreviation[] {
    while (!this.ended) this.readNext();
    return this.list;
  }

  private readNext(): Abbreviation | undefined {
    const code = this.cursor.done ? 0 : this.cursor.uleb();
    this.ended = code === 0;
    if (this.ended) return undefined;
    const abbreviation = new Abbreviation(code, this.cursor, this.dialect);
    this.list.push(abbreviation);
    if (code < DENSE) {
      while (this.dense.length < code) this.dense.push(undefined);
      this.dense[code] = abbreviation;
    } else {
      this.sparse ??= new Map();
      this.sparse.set(code, abbreviation);
    }
    return abbreviation;
  }
}
