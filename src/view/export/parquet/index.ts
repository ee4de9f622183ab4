/** `--to parquet`: a row for each hit, and a typed column for each value. */
import { formatAddress } from "../../../model/address.ts";
import { type Notes, readAmount } from "../../../model/decode.ts";
import type { HitBatch, Stack, StreamHeader } from "../../../model/records.ts";
import { stackFields, toJson } from "../../json.ts";
import { perFormat, remembering } from "../../lines.ts";
import type { Output } from "../../output.ts";
import { FieldDecoder } from "../../recurring.ts";
import type { Exporter } from "../exporter.ts";
import { Column, type ColumnKind, writeInt64 } from "./column.ts";
import { ParquetFile } from "./file.ts";
import { putValue, valueColumns } from "./values.ts";

const GROUP_ROWS = 1 << 17;
const GROUP_BYTES = 16 << 20;
const ROWS_BETWEEN_WEIGHINGS = 256;

const BEFORE_VALUES = {
  time: "int64",
  event: "text",
  function: "text",
  file: "text",
  line: "int64",
  address: "text",
  pid: "int64",
  tid: "int64",
  comm: "text",
  duration: "int64",
} as const;
const AFTER_VALUES = {
  absent: "json",
  truncated: "json",
  stack: "json",
  host: "text",
  origin: "microseconds",
  timestamp: "microseconds",
} as const;

function columnsOf<Name extends string>(kinds: Record<Name, ColumnKind>): Record<Name, Column> {
  const entries = Object.entries<ColumnKind>(kinds).map(([name, kind]) => [name, new Column(name, kind)]);
  return Object.fromEntries(entries);
}

export function parquetExporter(header: StreamHeader, out: Output): Exporter {
  const { formats, origin, wallClock, host } = header;
  const [before, after] = [columnsOf(BEFORE_VALUES), columnsOf(AFTER_VALUES)];
  const values = valueColumns(formats, Object.keys({ ...before, ...after }));
  const columns = [...Object.values(before), ...values.values(), ...Object.values(after)];
  const file = new ParquetFile(out, columns);
  const siteOf = perFormat((index) => {
    const { event, function: name, file, line, address, duration, fields } = formats[index]!;
    const targets = fields.map((field) => values.get(field.name)!);
    return {
      event,
      name,
      file,
      line,
      address: address === undefined ? undefined : formatAddress(address),
      duration,
      decoders: fields.map((field) => new FieldDecoder(field)),
      targets,
    };
  });
  const stackText = remembering((stack: Stack) => toJson(stackFields(stack)));
  const notesText = remembering<object, string>(toJson);
  const base = BigInt(origin) * 1_000_000_000n;
  const [baseLow, baseHigh] = [Number(base & 0xffffffffn), Number(base >> 32n)];
  const wallMicroseconds = wallClock === undefined ? undefined : Math.round(wallClock * 1000);
  const wallAtZero = wallMicroseconds === undefined ? undefined : wallMicroseconds - origin * 1e6;
  let row = 0;

  const put = ({ format, time, thread, threads, data, offset, size, stacks }: HitBatch, hit: number): void => {
    const site = siteOf(format[hit]!);
    const { pid, tid, comm } = threads[thread[hit]!]!;
    writeInt64(before.time.begin(row), baseLow + time[hit]!, baseHigh);
    before.event.label(row, site.event);
    before.function.label(row, site.name);
    before.file.label(row, site.file);
    before.line.label(row, site.line);
    before.address.label(row, site.address);
    before.pid.label(row, pid);
    before.tid.label(row, tid);
    before.comm.label(row, comm);
    if (site.duration !== undefined)
      writeInt64(before.duration.begin(row), readAmount(data, offset[hit]! + site.duration));
    let notes: Notes | undefined;
    for (let index = 0; index < site.decoders.length; index++) {
      const decoder = site.decoders[index]!;
      const decoded = putValue(site.targets[index]!, row, decoder, data, offset[hit]!, size[hit]!);
      if (decoded) notes = decoder.addNotes(notes, decoded);
    }
    after.absent.label(row, notes?.absent && notesText(notes.absent));
    after.truncated.label(row, notes?.truncated && toJson(notes.truncated));
    after.stack.label(row, stacks?.[hit] && stackText(stacks[hit]));
    after.host.label(row, host);
    after.origin.label(row, wallAtZero);
    if (wallMicroseconds !== undefined)
      writeInt64(after.timestamp.begin(row), wallMicroseconds + Math.floor(time[hit]! / 1000));
  };
  const isFull = (): boolean =>
    row === GROUP_ROWS || columns.reduce((sum, { values }) => sum + values.at, 0) > GROUP_BYTES;

  return {
    take(batch) {
      for (let hit = 0; hit < batch.length; hit++) {
        put(batch, hit);
        if (++row % ROWS_BETWEEN_WEIGHINGS !== 0 || !isFull()) continue;
        file.writeGroup(row);
        row = 0;
      }
    },
    finish(summary) {
      file.writeGroup(row);
      file.finish({
        ...(host !== undefined && { host }),
        ...(wallAtZero !== undefined && { origin: new Date(wallAtZero / 1000).toISOString() }),
        sonde: toJson({ command: header.command, probes: header.probes, ...summary, type: undefined }),
      });
    },
  };
}
