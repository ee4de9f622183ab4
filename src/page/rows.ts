/** Unpacks the hits that the page carries. */
import { ROW_COLUMNS, type RowColumns, rowColumns } from "../model/report.ts";

interface TextChunk {
  readonly firstRow: number;
  readonly text: string;
  /** Where each row's line starts, and where the last one ends. */
  readonly starts: Int32Array;
}

/** Here a `time` counts from the first hit. */
export interface Rows extends RowColumns {
  readonly length: number;
  readonly chunks: readonly TextChunk[];
}

async function inflate(base64: string): Promise<ArrayBuffer> {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Response(bytes).body!.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

export async function loadRows(first: number): Promise<Rows> {
  const holders = [...document.querySelectorAll<HTMLElement>("script[data-rows]")];
  const length = holders.reduce((sum, holder) => sum + Number(holder.dataset.rows), 0);
  const columns = rowColumns(length);
  const chunks: TextChunk[] = [];
  let firstRow = 0;
  for (const holder of holders) {
    const count = Number(holder.dataset.rows);
    const bytes = await inflate(holder.textContent);
    let at = 0;
    for (const [name, Type] of Object.entries(ROW_COLUMNS)) {
      columns[name as keyof RowColumns].set(new Type(bytes, at, count), firstRow);
      at += count * Type.BYTES_PER_ELEMENT;
    }
    const text = new TextDecoder().decode(new Uint8Array(bytes, at));
    const starts = new Int32Array(count + 1);
    for (let row = 0; row < count; row++) starts[row + 1] = text.indexOf("\n", starts[row]) + 1;
    chunks.push({ firstRow, text, starts });
    firstRow += count;
  }
  for (let row = 0; row < length; row++) columns.time[row]! += row > 0 ? columns.time[row - 1]! : -first;
  return { ...columns, length, chunks };
}

export function valuesOf({ chunks }: Rows, row: number): string {
  const { firstRow, text, starts } = chunks.findLast((chunk) => chunk.firstRow <= row)!;
  return text.slice(starts[row - firstRow], starts[row - firstRow + 1]! - 1);
}

/** Sets the flag of each row whose values contain a match of the pattern, which is global. */
export function markMatches({ chunks }: Rows, pattern: RegExp, flags: Uint8Array): void {
  for (const { firstRow, text, starts } of chunks) {
    let row = 0;
    pattern.lastIndex = 0;
    while (pattern.test(text)) {
      while (starts[row + 1]! < pattern.lastIndex) row++;
      flags[firstRow + row] = 1;
      pattern.lastIndex = starts[row + 1]!;
    }
  }
}

/** Seconds, to the nanosecond. */
export function formatTime(time: number): string {
  return (time / 1e9).toFixed(9).replace(/(\.\d{3})(\d{3})/, "$1 $2 ");
}
