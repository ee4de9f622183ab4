/** Carries the doubt about an event's count over to its tallies. */
import { inexactEvents, type SiteLabel } from "./plan.ts";
import type { Tally } from "./records.ts";

export function inexactMarker(sites: readonly SiteLabel[]): (tally: Tally) => Tally {
  const doubts = new Map(inexactEvents(sites)?.map(({ event, reason }) => [event, reason]));
  return (tally) => (doubts.has(tally.event) ? { ...tally, inexact: doubts.get(tally.event) } : tally);
}
