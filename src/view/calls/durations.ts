/** Tallies the durations of recorded calls, as the probe does for a live `latency`. */
import type { HitBatch, StreamHeader, Tallies } from "../../model/records.ts";
import { perFormat } from "../lines.ts";
import { type Group, type Grouping, Groups } from "../tally/groups.ts";
import { callRoles } from "./roles.ts";

export interface Durations {
  /** Gives what `leave` needs for the same call. */
  enter(batch: HitBatch, hit: number): Group;
  leave(entered: Group, duration: number, batch: HitBatch, hit: number): void;
  gathered(): Omit<Tallies, "type">;
}

export function tallyDurations(header: StreamHeader, grouping: Grouping): Durations {
  const roleOf = callRoles(header);
  const groups = new Groups(header.formats, grouping, (format) => roleOf(format).event);
  /** By event. */
  const open = new Map<string, { count: number }>();
  const openOf = perFormat((format) => {
    const { event } = roleOf(format);
    if (!open.has(event)) open.set(event, { count: 0 });
    return open.get(event)!;
  });
  return {
    enter(batch, hit) {
      openOf(batch.format[hit]!).count++;
      return groups.of(batch, hit);
    },
    leave(entered, duration, batch, hit) {
      openOf(batch.format[hit]!).count--;
      if (!batch.rejected?.[hit]) groups.joined(entered, groups.of(batch, hit)).add(duration);
    },
    gathered: () => ({
      tallies: groups.tallies(),
      unfinished: new Map([...open].map(([event, { count }]) => [event, count])),
    }),
  };
}
