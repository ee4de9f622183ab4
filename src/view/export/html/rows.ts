/** Writes hits into the page, a chunk at a time. */
import { deflateSync } from "node:zlib";
import type { HitBatch, Stack, StreamHeader, Thread, Time } from "../../../model/records.ts";
import { type ReportLane, rowColumns } from "../../../model/report.ts";
import { ByteWriter } from "../../bytes.ts";
import { escapeText } from "../../escape.ts";
import { FieldWriter } from "../../fields.ts";
import { perFormat, remembering } from "../../lines.ts";
import type { Output } from "../../output.ts";
import { plain } from "../../terminal.ts";
import { stackLines } from "../../values.ts";

/** What a browser holds with ease. */
const ROW_LIMIT = 2_500_000;
const TEXT_LIMIT = 200 << 20;
const STACK_TEXT_LIMIT = 8 << 20;

const CHUNK_ROWS = 1 << 16;
const CHUNK_TEXT = 4 << 20;

/** Where a row is drawn. */
export interface RowPlace {
  readonly lane: number;
  readonly thread: Thread;
  readonly depth: number;
}

export class RowWriter {
  readonly lanes: ReportLane[] = [];
  readonly stacks: string[] = [];
  /** How many of the rows are hits. */
  listed = 0;
  private readonly columns = rowColumns(CHUNK_ROWS);
  private readonly text = new ByteWriter();
  private readonly laneIndexes = new Map<number, number>();
  private readonly stackIndexes = new Map<string, number>();
  private readonly fieldsOf: (format: number) => FieldWriter;
  private rows = 0;
  private written = { rows: 0, text: 0, stacks: 0 };
  private goroutines = 0;
  private before: Time = 0;
  private lastThread: Thread | undefined;

  constructor(
    { formats }: StreamHeader,
    private readonly out: Output,
  ) {
    this.fieldsOf = perFormat((index) => FieldWriter.text(formats[index]!.fields, plain, " "));
  }

  /** Gives the row's number, or -1 if the page is full. Without a batch, it is a row that is no hit. */
  add(time: Time, place: RowPlace, entry: number, duration: number, batch?: HitBatch, hit = 0): number {
    if (this.written.rows >= ROW_LIMIT || this.written.text >= TEXT_LIMIT) return -1;
    const { columns, rows: row } = this;
    const stack = batch?.stacks?.[hit];
    columns.time[row] = time - this.before;
    columns.duration[row] = duration;
    columns.site[row] = batch ? batch.format[hit]! : -1;
    columns.lane[row] = this.laneOf(place);
    columns.depth[row] = place.depth;
    columns.entry[row] = entry;
    columns.stack[row] = stack ? this.stackOf(stack) : -1;
    this.before = time;
    if (batch) {
      this.fieldsOf(batch.format[hit]!).write(this.text, batch.data, batch.offset[hit]!, batch.size[hit]!);
      this.listed++;
    }
    this.text.byte(0x0a);
    const number = this.written.rows + row;
    if (++this.rows === CHUNK_ROWS || this.text.at > CHUNK_TEXT) this.flush();
    return number;
  }

  flush(): void {
    const { rows } = this;
    const text = this.text.take();
    const columns = Object.values(this.columns).map(
      (column) => new Uint8Array(column.buffer, 0, rows * column.BYTES_PER_ELEMENT),
    );
    const packed = deflateSync(Buffer.concat([...columns, text]), { level: 1 });
    this.out.line(`<script type="application/octet-stream" data-rows="${rows}">${packed.toString("base64")}</script>`);
    this.written.rows += rows;
    this.written.text += text.length;
    this.rows = 0;
  }

  private laneOf({ lane, thread }: RowPlace): number {
    let index = this.laneIndexes.get(lane);
    if (index === undefined) {
      index = this.lanes.length;
      this.laneIndexes.set(lane, index);
      if (lane < 0) this.lanes[index] = { name: escapeText(thread.comm), id: `goroutine ${++this.goroutines}` };
    }
    // A thread goes by its latest name.
    if (lane >= 0 && thread !== this.lastThread) {
      this.lanes[index] = this.describe(thread);
      this.lastThread = thread;
    }
    return index;
  }

  private readonly describe = remembering(
    ({ comm, tid }: Thread): ReportLane => ({ name: escapeText(comm), id: `${tid}` }),
  );

  private readonly stackOf = remembering((stack: Stack): number => {
    const text = stackLines(stack, plain).join("\n");
    if (!this.stackIndexes.has(text) && this.written.stacks < STACK_TEXT_LIMIT) {
      this.stackIndexes.set(text, this.stacks.push(text) - 1);
      this.written.stacks += text.length;
    }
    return this.stackIndexes.get(text) ?? -1;
  });
}
