/** `sonde export`: a recording in the format of another tool. */
import type { RecordStream, StreamHeader } from "../../model/records.ts";
import type { Output } from "../output.ts";
import { noteGaps, readStream } from "../summary.ts";
import type { Exporter, Weight } from "./exporter.ts";
import { flameGraphExporter } from "./flamegraph.ts";
import { foldedExporter } from "./folded.ts";
import { htmlExporter } from "./html/index.ts";
import { parquetExporter } from "./parquet/index.ts";
import { perfettoExporter } from "./perfetto.ts";

interface ExportFormat {
  readonly extensions: readonly string[];
  readonly open: (header: StreamHeader, out: Output, weight?: Weight) => Exporter;
}

export const EXPORT_FORMATS = {
  html: { extensions: [".html", ".htm"], open: htmlExporter },
  perfetto: { extensions: [".json", ".pftrace", ".perfetto-trace", ".perfetto", ".trace"], open: perfettoExporter },
  flamegraph: { extensions: [".svg"], open: flameGraphExporter },
  folded: { extensions: [".folded", ".collapsed", ".txt"], open: foldedExporter },
  parquet: { extensions: [".parquet"], open: parquetExporter },
} satisfies Record<string, ExportFormat>;

export type ExportName = keyof typeof EXPORT_FORMATS;

export async function exportRecording(
  stream: RecordStream,
  out: Output,
  to: ExportName,
  weight?: Weight,
): Promise<void> {
  const format: ExportFormat = EXPORT_FORMATS[to];
  const exporter = format.open(stream.header, out, weight);
  const summary = await readStream(stream, out, (record) => {
    if (record.type === "hits") exporter.take(record);
    else if (record.type !== "tallies") exporter.side?.(record);
  });
  if (!summary) return;
  exporter.finish(summary);
  out.flush();
  noteGaps(summary);
}
