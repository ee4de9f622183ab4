/** Tallies the durations of recorded calls, as the probe does for a live `latency`. */
import type { StreamHeader, Tallies } from "../../model/records.ts";
import { type Group, type Grouping, Groups } from "../tally/groups.ts";
import type { CallListener } from "./pairing.ts";
import { callRoles } from "./roles.ts";

export interface Durations extends CallListener<Group> {
  gathered(): Omit<Tallies, "type">;
}

export function tallyDurations(header: StreamHeader, grouping: Grouping): Durations {
  const roleOf = callRoles(header);
  const groups = new Groups(header.formats, grouping, (format) => roleOf(format).event);
  const entries = new Map<Group, number>();
  return {
    enter(call, batch, hit) {
      call.data = groups.of(batch, hit);
      entries.set(call.data, (entries.get(call.data) ?? 0) + 1);
    },
    leave: (call, duration, batch, hit) => groups.joined(call.data!, groups.of(batch, hit)).add(duration),
    gathered() {
      const tallies = groups.tallies();
      const unfinished = new Map<string, number>();
      for (const [{ label }, count] of entries) unfinished.set(label.event, (unfinished.get(label.event) ?? 0) + count);
      for (const { event, count } of tallies) unfinished.set(event, (unfinished.get(event) ?? count) - count);
      return { tallies, unfinished };
    },
  };
}
