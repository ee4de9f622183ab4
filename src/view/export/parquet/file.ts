/**
 * The Parquet container: row groups of gzipped pages, then the footer. Field ids are those of parquet.thrift.
 * Libraries take a JavaScript value for each cell, which makes them several times slower.
 */
import { gzipSync } from "node:zlib";
import type { Output } from "../../output.ts";
import { COLUMN_TYPES, type Column } from "./column.ts";
import { type ThriftStruct, writeThrift } from "./thrift.ts";

const MAGIC = "PAR1";
const GZIP = 2;
const OPTIONAL = 1;
const Encoding = { plain: 0, runLength: 3, dictionary: 8 } as const;
const PageType = { data: 0, dictionary: 2 } as const;

const PageHeader = { type: 1, size: 2, compressedSize: 3, data: 5, dictionary: 7 } as const;
const PageDetail = { count: 1, encoding: 2, definitionEncoding: 3, repetitionEncoding: 4 } as const;
const ColumnChunk = { offset: 2, metadata: 3 } as const;
const ColumnMetadata = {
  type: 1,
  encodings: 2,
  path: 3,
  codec: 4,
  count: 5,
  size: 6,
  compressedSize: 7,
  data: 9,
  dictionary: 11,
} as const;
const RowGroup = { columns: 1, size: 2, rows: 3 } as const;
const SchemaElement = { type: 1, repetition: 3, name: 4, children: 5, converted: 6 } as const;
const KeyValue = { key: 1, value: 2 } as const;
const FileMetadata = { version: 1, schema: 2, rows: 3, groups: 4, keyValues: 5, createdBy: 6 } as const;

function struct<Name extends string>(
  ids: Record<Name, number>,
  fields: { [name in NoInfer<Name>]?: ThriftStruct[number] },
): ThriftStruct {
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [ids[name as Name], value])) as ThriftStruct;
}

export class ParquetFile {
  private readonly groups: ThriftStruct[] = [];
  private rows = 0;
  private offset = MAGIC.length;
  /** What `offset` would be without compression. */
  private plainOffset = 0;

  constructor(
    private readonly out: Output,
    private readonly columns: readonly Column[],
  ) {
    out.text(MAGIC);
  }

  /** Writes what the columns hold. */
  writeGroup(rows: number): void {
    if (rows === 0) return;
    const start = this.plainOffset;
    const columns = this.columns.map((column) => this.writeChunk(column, rows));
    this.groups.push(struct(RowGroup, { columns, size: BigInt(this.plainOffset - start), rows: BigInt(rows) }));
    this.rows += rows;
  }

  finish(keyValues: Readonly<Record<string, string>>): void {
    const { out, columns } = this;
    const leaves = columns.map(({ name, kind }) => {
      const { physical, converted } = COLUMN_TYPES[kind];
      return struct(SchemaElement, { type: physical, repetition: OPTIONAL, name, converted });
    });
    const start = out.at;
    const footer = struct(FileMetadata, {
      version: 1,
      schema: [struct(SchemaElement, { name: "hits", children: leaves.length }), ...leaves],
      rows: BigInt(this.rows),
      groups: this.groups,
      keyValues: Object.entries(keyValues).map(([key, value]) => struct(KeyValue, { key, value })),
      createdBy: "sonde",
    });
    writeThrift(out, footer);
    out.int32(out.at - start);
    out.text(MAGIC);
  }

  private writeChunk(column: Column, count: number): ThriftStruct {
    const { dictionary, data } = column.take(count);
    const [start, plainStart] = [this.offset, this.plainOffset];
    if (dictionary) {
      const detail = struct(PageDetail, { count: dictionary.count, encoding: Encoding.plain });
      this.writePage(dictionary.bytes, "dictionary", detail);
    }
    const dataStart = this.offset;
    const encoding = dictionary ? Encoding.dictionary : Encoding.plain;
    const levels = Encoding.runLength;
    this.writePage(
      data,
      "data",
      struct(PageDetail, { count, encoding, definitionEncoding: levels, repetitionEncoding: levels }),
    );
    const metadata = struct(ColumnMetadata, {
      type: COLUMN_TYPES[column.kind].physical,
      encodings: [...new Set([Encoding.plain, levels, encoding])],
      path: [column.name],
      codec: GZIP,
      count: BigInt(count),
      size: BigInt(this.plainOffset - plainStart),
      compressedSize: BigInt(this.offset - start),
      data: BigInt(dataStart),
      dictionary: dictionary && BigInt(start),
    });
    return struct(ColumnChunk, { offset: BigInt(start), metadata });
  }

  private writePage(bytes: Buffer, type: keyof typeof PageType, detail: ThriftStruct): void {
    const { out } = this;
    const packed = gzipSync(bytes, { level: 1 });
    const start = out.at;
    writeThrift(
      out,
      struct(PageHeader, { type: PageType[type], size: bytes.length, compressedSize: packed.length, [type]: detail }),
    );
    this.offset += out.at - start + packed.length;
    this.plainOffset += out.at - start + bytes.length;
    out.bytes(packed);
    out.flushIfFull();
  }
}
