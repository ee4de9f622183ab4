/** What each export format provides. It writes as it reads, so that its memory does not grow with the hits. */
import type { HitBatch, SideRecord, Summary } from "../../model/records.ts";

export interface Exporter {
  take(batch: HitBatch): void;
  side?(record: SideRecord): void;
  finish(summary: Summary): void;
}

/** `hits`, `time`, or the name of a recorded integer. */
export type Weight = string;
