/** Keeps the hits of a recording that `-e`, `--if`, `--duration` and `--max-hits` ask for. */
import { type Condition, valuesOf } from "../../model/condition.ts";
import { SondeError } from "../../model/errors.ts";
import { globMatcher } from "../../model/glob.ts";
import { requireRecorded } from "../../model/lookup.ts";
import { nearest } from "../../model/nearest.ts";
import { entryEvent, type Format } from "../../model/payload.ts";
import { inexactEvents } from "../../model/plan.ts";
import type { HitBatch, Stack, Summary } from "../../model/records.ts";
import { DEFAULT_GROUP } from "../additions.ts";
import { OpenCalls } from "./calls.ts";
import { compileCondition, UNKNOWN } from "./condition.ts";
import { recordedOperand } from "./operands.ts";

export interface Choice {
  /** EVENT or GROUP:EVENT, with globs. Without any, every event. */
  readonly events?: readonly string[];
  readonly condition?: Condition;
  /** An event brings its return along, and there the condition may use the values of the entry. */
  readonly calls?: boolean;
  /** With `calls`: only returns count as hits, and those that fail the condition stay, as `rejected`. */
  readonly wholeCalls?: boolean;
  readonly maxHits?: number;
  /** Seconds from the first hit. */
  readonly duration?: number;
}

type Test = (batch: HitBatch, hit: number) => boolean;

export class Selection {
  /** Those of the file's that are chosen. Like those, they may grow in number. */
  readonly formats: Format[] = [];
  /** A limit was reached, so the rest need not be read. */
  ended = false;
  private readonly indexes: number[] = [];
  private readonly tests: (Test | undefined)[] = [];
  private readonly matchers: ((format: Format) => boolean)[];
  private readonly calls = new OpenCalls();
  private readonly sites: number;
  private kept = 0;
  private deadline: number | undefined;

  constructor(
    private readonly recorded: readonly Format[],
    private readonly choice: Choice,
  ) {
    this.matchers = (choice.events ?? []).map((pattern) => matcher(pattern, recorded, choice.calls === true));
    this.catchUp();
    this.sites = this.formats.length;
    if (choice.condition) requireRecorded(this.formats, valuesOf(choice.condition));
  }

  /** Moves the hits that are kept to the front of the batch's own columns. */
  apply(batch: HitBatch): HitBatch {
    this.catchUp();
    const { condition, maxHits = Infinity, duration = Infinity, wholeCalls } = this.choice;
    if (!condition && !wholeCalls && this.matchers.length === 0 && maxHits === Infinity && duration === Infinity) {
      this.kept += batch.length;
      return batch;
    }
    const { indexes, tests } = this;
    const { format, time, thread, offset, size } = batch;
    const stacks = batch.stacks as (Stack | undefined)[] | undefined;
    this.deadline ??= time[0]! + duration * 1e9;
    const { deadline } = this;
    const room = maxHits - this.kept;
    const rejected = wholeCalls ? new Uint8Array(batch.length) : undefined;
    let passed = 0;
    let length = 0;
    let hit = 0;
    for (; hit < batch.length && passed < room && time[hit]! <= deadline; hit++) {
      const index = indexes[format[hit]!]!;
      if (index < 0) continue;
      if (tests[index]?.(batch, hit) !== false && (!rejected || this.formats[index]!.kind === "return")) passed++;
      else if (rejected) rejected[length] = 1;
      else continue;
      format[length] = index;
      time[length] = time[hit]!;
      thread[length] = thread[hit]!;
      offset[length] = offset[hit]!;
      size[length] = size[hit]!;
      if (stacks) stacks[length] = stacks[hit];
      length++;
    }
    this.kept += passed;
    this.ended = hit < batch.length || passed === room;
    return { ...batch, length, rejected };
  }

  /** Nothing says which event a lost hit had, or what values, so all of them still count. */
  summary(whole: Summary): Summary {
    return {
      ...whole,
      inexact: inexactEvents(this.formats),
      hits: this.kept + whole.lost,
      ...(this.matchers.length > 0 && { sites: this.sites }),
    };
  }

  private catchUp(): void {
    while (this.indexes.length < this.recorded.length) {
      const format = this.recorded[this.indexes.length]!;
      const chosen = this.matchers.length === 0 || this.matchers.some((matches) => matches(format));
      this.indexes.push(chosen ? this.formats.push(format) - 1 : -1);
      if (chosen) this.tests.push(this.choice.condition && this.test(format, this.choice.condition));
    }
  }

  private test(format: Format, condition: Condition): Test {
    const { calls } = this;
    const texts = valuesOf(condition);
    const own = (text: string) => recordedOperand(format, text) ?? UNKNOWN;
    if (!this.choice.calls || format.kind === "point") return compileCondition(condition, own);
    if (format.kind === "entry") {
      const [operands, test] = [texts.map(own), compileCondition(condition, own)];
      return (batch, hit) => {
        calls.enter(format, operands, batch, hit);
        return test(batch, hit);
      };
    }
    const entries = this.recorded.filter((other) => other.kind === "entry" && other.event === entryEvent(format));
    const entry = entries.find(({ address }) => address === format.address) ?? entries[0];
    const test = compileCondition(condition, (text) => {
      const index = texts.indexOf(text);
      const atEntry = entry && recordedOperand(entry, text);
      return recordedOperand(format, text) ?? (atEntry ? { ...atEntry, read: () => calls.values?.[index] } : UNKNOWN);
    });
    return (batch, hit) => {
      calls.leave(format, batch, hit);
      return test(batch, hit);
    };
  }
}

function matcher(pattern: string, formats: readonly Format[], calls: boolean): (format: Format) => boolean {
  const matches = globMatcher(pattern);
  const named = (group: string | undefined, event: string) =>
    event === pattern || matches(event) || matches(`${group ?? DEFAULT_GROUP}:${event}`);
  const test = (format: Format) =>
    named(format.group, format.event) || (calls && named(format.group, entryEvent(format)));
  if (formats.some(test)) return test;
  const events = [...new Set(formats.map(({ event }) => event))];
  const offered = [...new Set([...nearest(pattern.replace(/^.*:/, ""), events), ...events])].slice(0, 20);
  throw new SondeError(
    `no event ${pattern} was recorded`,
    offered.length > 0 ? `Use one of ${offered.join(", ")}.` : "Leave out -e.",
  );
}
