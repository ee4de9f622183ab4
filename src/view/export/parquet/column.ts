/** One nullable column of the row group being filled, kept in the encoding that it is written in. */
import { ByteWriter } from "../../bytes.ts";
import { writeVarint } from "./thrift.ts";

/** Parquet's `Type` and `ConvertedType` for each kind of column. */
export const COLUMN_TYPES = {
  boolean: { physical: 0, converted: undefined },
  int64: { physical: 2, converted: undefined },
  uint64: { physical: 2, converted: 14 },
  microseconds: { physical: 2, converted: 10 },
  double: { physical: 5, converted: undefined },
  text: { physical: 6, converted: 0 },
  json: { physical: 6, converted: 19 },
} as const;

export type ColumnKind = keyof typeof COLUMN_TYPES;

/** Wide enough for every row of a group to differ. */
const INDEX_BYTES = 3;

/** The run-length half of Parquet's hybrid encoding. */
class Runs {
  private readonly out = new ByteWriter();
  private value = 0;
  private length = 0;

  constructor(private readonly width: number) {}

  add(value: number, count: number): void {
    if (value !== this.value && count > 0) {
      this.endRun();
      this.value = value;
    }
    this.length += count;
  }

  take(): Buffer {
    this.endRun();
    return this.out.take();
  }

  private endRun(): void {
    if (this.length === 0) return;
    writeVarint(this.out, 2 * this.length);
    for (let byte = 0; byte < this.width; byte++) this.out.byte(this.value >> (8 * byte));
    this.length = 0;
  }
}

export interface Pages {
  readonly dictionary?: { readonly count: number; readonly bytes: Buffer };
  readonly data: Buffer;
}

/** A column takes either values or labels. Rows come in order, and those that are left out are null. */
export class Column {
  readonly values = new ByteWriter();
  private readonly levels = new Runs(1);
  private readonly indexes = new Runs(INDEX_BYTES);
  private readonly dictionary = new Map<string | number, number>();
  private lastLabel: string | number | undefined;
  private lastIndex = 0;
  private rows = 0;

  constructor(
    readonly name: string,
    readonly kind: ColumnKind,
  ) {}

  /** Gives the writer for the plain encoding of this row's value. */
  begin(row: number): ByteWriter {
    this.levels.add(0, row - this.rows);
    this.levels.add(1, 1);
    this.rows = row + 1;
    return this.values;
  }

  /** For a value that many rows share. */
  label(row: number, label: string | number | undefined): void {
    if (label === undefined) return;
    const out = this.begin(row);
    if (label !== this.lastLabel) {
      if (!this.dictionary.has(label)) {
        this.dictionary.set(label, this.dictionary.size);
        if (typeof label === "string") writeText(out, label);
        else writeInt64(out, label);
      }
      this.lastLabel = label;
      this.lastIndex = this.dictionary.get(label)!;
    }
    this.indexes.add(this.lastIndex, 1);
  }

  /** Ends the row group. */
  take(rows: number): Pages {
    this.levels.add(0, rows - this.rows);
    const levels = this.levels.take();
    const head = new ByteWriter(8);
    head.int32(levels.length);
    const values = this.kind === "boolean" ? packBits(this.values.take()) : this.values.take();
    const count = this.dictionary.size;
    const body = count > 0 ? [Buffer.of(8 * INDEX_BYTES), this.indexes.take()] : [values];
    this.dictionary.clear();
    this.lastLabel = undefined;
    this.rows = 0;
    return {
      data: Buffer.concat([head.take(), levels, ...body]),
      ...(count > 0 && { dictionary: { count, bytes: values } }),
    };
  }
}

function packBits(bytes: Buffer): Buffer {
  const bits = Buffer.alloc(Math.ceil(bytes.length / 8));
  for (let index = 0; index < bytes.length; index++) bits[index >> 3]! |= bytes[index]! << (index & 7);
  return bits;
}

export function writeText(out: ByteWriter, text: string): void {
  out.int32(Buffer.byteLength(text));
  out.text(text);
}

/** `value`, a safe integer, plus `high` times 2^32. */
export function writeInt64(out: ByteWriter, value: number, high = 0): void {
  out.int32(value);
  out.int32(high + Math.floor(value / 2 ** 32));
}
