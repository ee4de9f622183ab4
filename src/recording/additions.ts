/**
 * What sonde adds to perf.data. perf aborts on a record type or a feature that it does not know, but
 * ignores bytes after a FINISHED_ROUND record, so additions ride there as JSON. See docs/recording.md.
 */
import type { Field, Format } from "../model/payload.ts";
import { RecordHeader, RecordType } from "../model/perf-records.ts";
import type { FunctionImage, StackFrame, StreamHeader, Summary } from "../model/records.ts";
import { Sample } from "./layout.ts";

export const FORMAT_VERSION = 1;

/** perf needs every event to be in a group. */
export const DEFAULT_GROUP = "sonde";

/** Text too long for one record goes on in the next, and `more` says so. */
export const AdditionRecord = { magic: 8, version: 16, more: 18, length: 20, text: 24 } as const;
export const ADDITION_MAGIC = "SONDEADD";
export const ADDITION_LIMIT = 128 << 20;

/** Both sides forget every stack and frame before the tables pass these sizes. */
export const StackLimit = { entries: 1 << 20, frames: 1 << 16 } as const;

export interface StoredFormat extends Omit<Format, "fields"> {
  /** Index into `HeaderAddition.layouts`: many sites have the same fields. */
  readonly layout: number;
  /** Where the payload starts in a sample's raw data. */
  readonly shift: number;
}

/** The first record of the data. */
export interface HeaderAddition extends Omit<StreamHeader, "formats"> {
  readonly type: "header";
  readonly formats: readonly StoredFormat[];
  readonly layouts: readonly (readonly Field[])[];
}

/** Defines the next stack, counting from 1. An object defines the next frame, and a number repeats one. */
export interface StackAddition {
  readonly type: "stack";
  readonly forget?: true;
  readonly frames: readonly (StackFrame | number)[];
}

/** The function of the poke that follows. Its bytes are in base64. */
export interface FunctionAddition extends Omit<FunctionImage, "bytes"> {
  readonly type: "function";
  readonly bytes?: string;
}

/** A summary that is `cut` holds for now, and one that is not ends the recording. */
export type Addition = HeaderAddition | StackAddition | FunctionAddition | Summary;

/** What sonde's samples hold. A sample's id is its format's index plus one, and is left out if there is no choice. */
export function ownSampleType(formats: number, stacks: boolean): number {
  const always = Sample.ip | Sample.tid | Sample.time | Sample.raw;
  return always | (formats > 1 ? Sample.identifier : 0) | (stacks ? Sample.callChain : 0);
}

export function isAddition(record: Buffer): boolean {
  return (
    record.length >= AdditionRecord.text &&
    record.readUInt32LE(RecordHeader.type) === RecordType.finishedRound &&
    record.toString("latin1", AdditionRecord.magic, AdditionRecord.version) === ADDITION_MAGIC
  );
}
