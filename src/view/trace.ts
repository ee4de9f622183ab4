/** `sonde trace`: one line for each hit. */

import { readAmount } from "../model/decode.ts";
import type { Format } from "../model/payload.ts";
import type { HitBatch, RecordStream, Stack, StreamHeader } from "../model/records.ts";
import { formatDuration } from "../model/units.ts";
import { Literal } from "./bytes.ts";
import { FieldWriter, notesBytes } from "./fields.ts";
import { jsonMembers, placeFields, stackFields, toJson } from "./json.ts";
import { siteLabels } from "./labels.ts";
import { pad, widthOf } from "./layout.ts";
import { perFormat, remembering, Stamp } from "./lines.ts";
import type { Output } from "./output.ts";
import { readStream, showSummary, type ViewOptions } from "./summary.ts";
import { stackLines } from "./values.ts";

const WIDEST_LABEL = 40;
const CLOSING_BRACE = 0x7d;

/** How the hits of one format are printed. It is made at the first of them. */
interface Layout {
  readonly head: Literal;
  readonly fields: FieldWriter;
  readonly duration: number;
}

function jsonPrinter({ formats, origin }: StreamHeader, out: Output): (batch: HitBatch) => void {
  const layOut = (format: Format): Layout => ({
    head: new Literal(`{${jsonMembers({ type: "hit", event: format.event, ...placeFields(format) })},"time":`),
    fields: FieldWriter.json(format.fields),
    duration: format.duration ?? -1,
  });
  const layoutOf = perFormat((index) => layOut(formats[index]!));
  const stamp = Stamp.json(out, origin, ',"values":{');
  const durationLabel = new Literal(',"duration":');
  const stackBytes = remembering((stack: Stack) => new Literal(`,"stack":${toJson(stackFields(stack))}`));
  return ({ length, format, time, thread, threads, offset, size, data, stacks }) => {
    for (let hit = 0; hit < length; hit++) {
      const { head, fields, duration } = layoutOf(format[hit]!);
      out.put(head);
      stamp.write(time[hit]!, threads[thread[hit]!]!);
      const notes = fields.write(out, data, offset[hit]!, size[hit]!);
      out.byte(CLOSING_BRACE);
      if (notes) out.put(notesBytes(notes));
      if (duration >= 0) {
        out.put(durationLabel);
        out.integer(readAmount(data, offset[hit]! + duration));
      }
      const stack = stacks?.[hit];
      if (stack) out.put(stackBytes(stack));
      out.byte(CLOSING_BRACE);
      out.endLine();
    }
  };
}

function textPrinter({ formats, origin }: StreamHeader, out: Output): (batch: HitBatch) => void {
  const { paint } = out;
  const labelOf = siteLabels(formats, paint);
  const width = formats.reduce((widest, _, index) => Math.max(widest, widthOf(labelOf(index))), 0);
  const layoutOf = perFormat((index): Layout => {
    const { fields, duration } = formats[index]!;
    const isAll = fields.length === 0 && duration === undefined;
    return {
      head: new Literal(isAll ? labelOf(index) : `${pad(labelOf(index), Math.min(WIDEST_LABEL, width))}  `),
      fields: FieldWriter.text(fields, paint, " "),
      duration: duration ?? -1,
    };
  });
  const stamp = Stamp.text(out, origin);
  const stackBytes = remembering((stack: Stack) => new Literal(["", ...stackLines(stack, paint)].join("\n        ")));
  return ({ length, format, time, thread, threads, offset, size, data, stacks }) => {
    for (let hit = 0; hit < length; hit++) {
      const { head, fields, duration } = layoutOf(format[hit]!);
      stamp.write(time[hit]!, threads[thread[hit]!]!);
      out.put(head);
      const before = out.at;
      fields.write(out, data, offset[hit]!, size[hit]!);
      if (duration >= 0) {
        const took = paint("yellow", `took ${formatDuration(readAmount(data, offset[hit]! + duration))}`);
        out.text(out.at > before ? `  ${took}` : took);
      }
      const stack = stacks?.[hit];
      if (stack) out.put(stackBytes(stack));
      out.endLine();
    }
  };
}

/** Prints batches of hits, each at once. */
export function hitPrinter(header: StreamHeader, out: Output, { json }: ViewOptions): (batch: HitBatch) => void {
  const print = (json ? jsonPrinter : textPrinter)(header, out);
  return (batch) => {
    print(batch);
    out.flush();
  };
}

export async function showTrace(stream: RecordStream, out: Output, options: ViewOptions): Promise<void> {
  const print = hitPrinter(stream.header, out, options);
  const summary = await readStream(stream, out, (record) => {
    if (record.type === "hits") print(record);
  });
  showSummary(summary, out, options);
}
