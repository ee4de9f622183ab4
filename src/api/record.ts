/** Supplies what the writer cannot know by itself: where sites are in their files, and values as text. */
import { decodeValues } from "../model/decode.ts";
import type { RecordStream, Summary } from "../model/records.ts";
import type { Render } from "../recording/write/samples.ts";
import { writeStream } from "../recording/write/writer.ts";
import { fieldText } from "../view/values.ts";

export function writeWithContext(stream: RecordStream, path: string): Promise<Summary> {
  const places = stream.header.formats.map(() => ({ names: [], offset: 0 }));
  return writeStream(stream, path, places, render);
}

const render: Render = (field, data, start, size) => fieldText(field, decodeValues([field], data, start, size));
