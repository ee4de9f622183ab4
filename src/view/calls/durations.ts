/** Tallies the durations of recorded calls, as the probe does for a live `latency`. */
import type { HitBatch, StreamHeader, Tallies } from "../../model/records.ts";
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
  const entries = new Map<Group, number>();
  return {
    enter(batch, hit) {
      const group = groups.of(batch, hit);
      entries.set(group, (entries.get(group) ?? 0) + 1);
      return group;
    },
    leave: (entered, duration, batch, hit) => groups.joined(entered, groups.of(batch, hit)).add(duration),
    gathered() {
      const tallies = groups.tallies();
      const unfinished = new Map<string, number>();
      for (const [{ label }, count] of entries) unfinished.set(label.event, (unfinished.get(label.event) ?? 0) + count);
      for (const { event, count } of tallies) unfinished.set(event, (unfinished.get(event) ?? count) - count);
      return { tallies, unfinished };
    },
  };
}
