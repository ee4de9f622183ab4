/** Groups formats into the events that perf sees: one for each name and layout, whatever its number of sites. */
import { SondeError } from "../../model/errors.ts";
import type { Field, Format } from "../../model/payload.ts";
import type { StreamHeader } from "../../model/records.ts";
import { DEFAULT_GROUP, type HeaderAddition } from "../additions.ts";
import { DATA_LOC_SIZE, describeFields, identifier } from "./fields.ts";

export interface PerfEvent {
  /** The tracepoint's id, which each sample's raw data starts with. */
  readonly id: number;
  readonly group: string;
  readonly name: string;
  readonly text: string;
  readonly rendered: readonly Field[];
  /** Indexes into the stream's formats. */
  readonly formats: number[];
}

const EVENT_LIMIT = 0xffff;

/** The event of each format. */
export function eventsOf(formats: readonly Format[]): PerfEvent[] {
  const events = new Map<string, PerfEvent>();
  return formats.map((format, index) => {
    const [group, name] = [identifier(format.group ?? DEFAULT_GROUP), identifier(format.event)];
    const key = JSON.stringify([group, name, format.fields, format.duration]);
    let event = events.get(key);
    if (!event) {
      const id = events.size + 1;
      if (id > EVENT_LIMIT) {
        throw new SondeError(
          `a recording holds at most ${EVENT_LIMIT} events`,
          "Join probes into one with EVENT=POINT.",
        );
      }
      const { text, rendered } = describeFields(format);
      event = { id, group, name, text: `name: ${name}\nID: ${id}\n${text}`, rendered, formats: [] };
      events.set(key, event);
    }
    event.formats.push(index);
    return event;
  });
}

export function headerAddition(header: StreamHeader, events: readonly PerfEvent[]): HeaderAddition {
  const indexes = new Map<string, number>();
  const layouts: (readonly Field[])[] = [];
  const formats = header.formats.map(({ fields, ...label }, index) => {
    const key = JSON.stringify(fields);
    if (!indexes.has(key)) indexes.set(key, layouts.push(fields) - 1);
    return { ...label, layout: indexes.get(key)!, shift: events[index]!.rendered.length * DATA_LOC_SIZE };
  });
  return { ...header, type: "header", formats, layouts };
}
