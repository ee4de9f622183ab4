/** Sorts recorded hits into the tallies that the probe would have kept: by event, `--by` values and stack. */
import { type Decoded, decodeValues, findText } from "../../model/decode.ts";
import { SondeError } from "../../model/errors.ts";
import { bucketOf } from "../../model/histogram.ts";
import { nearest } from "../../model/nearest.ts";
import { Fault, type Field, type Format } from "../../model/payload.ts";
import type { HitBatch, Stack, Tally, Thread } from "../../model/records.ts";
import { absentType, U64, type ValueType } from "../../model/types.ts";
import { escapeText } from "../escape.ts";
import { toJson } from "../json.ts";
import { remembering } from "../lines.ts";
import { KeyTable } from "./keys.ts";

export interface Grouping {
  /** The VALUEs of `--by`, as typed. */
  readonly by?: readonly string[];
  readonly stack?: boolean;
}

type Part = Field | keyof Thread | undefined;

const THREAD_VALUES: ReadonlyMap<string, keyof Thread> = new Map([
  ["$pid", "pid"],
  ["$tid", "tid"],
  ["$comm", "comm"],
]);
const COMM: ValueType = { kind: "chars", size: 16 };
const NOT_RECORDED = absentType("it was not recorded");
const SCALARS: ReadonlySet<ValueType["kind"]> = new Set(["int", "bool", "enum", "pointer", "float", "bits"]);

function partOf(format: Format, name: string): Part {
  if (name === "$duration" && format.duration !== undefined) return { name, type: U64, offset: format.duration };
  return format.fields.find((field) => field.name === name) ?? THREAD_VALUES.get(name);
}

/** Refuses a name that no format has. */
export function checkRecorded(formats: readonly Format[], names: readonly string[]): void {
  const missing = names.find((name) => !formats.some((format) => partOf(format, name)));
  if (missing === undefined) return;
  const known = [...new Set(formats.flatMap((format) => format.fields.map((field) => field.name)))];
  const [guess] = nearest(missing, known, 1);
  const offer = `it has ${escapeText([...known.slice(0, 30), ...THREAD_VALUES.keys()].join(", "))}`;
  throw new SondeError(
    `the recording has no value named ${missing}`,
    `${guess ? `did you mean ${escapeText(guess)}? ` : ""}${offer}; to use another, list it in the probe and record again`,
  );
}

/** A tally that is still being added to. */
export class Group {
  count = 0;
  private total = 0;
  /** What was moved out of `total` to keep it exact. */
  private carried = 0n;
  private min = Infinity;
  private max = 0;
  private buckets: number[] | undefined;

  constructor(private readonly label: Pick<Tally, "event" | "key" | "keyTypes" | "stack">) {}

  add(amount: number): void {
    this.count++;
    this.total += amount;
    if (this.total > 2 ** 52) [this.carried, this.total] = [this.carried + BigInt(this.total), 0];
    if (amount < this.min) this.min = amount;
    if (amount > this.max) this.max = amount;
    const bucket = bucketOf(amount);
    this.buckets ??= [];
    this.buckets[bucket] = (this.buckets[bucket] ?? 0) + 1;
  }

  tally(): Tally {
    if (!this.buckets) return { ...this.label, count: this.count };
    const buckets = new Map(Object.entries(this.buckets).map(([bucket, count]) => [Number(bucket), count]));
    const amounts = { total: this.carried + BigInt(this.total), min: BigInt(this.min), max: BigInt(this.max), buckets };
    return { ...this.label, count: this.count, amounts };
  }
}

/** Gives equal things the same number, and looks at each object once. */
function numbering<Thing extends object>(): (thing: Thing) => number {
  const numbers = new Map<string, number>();
  return remembering((thing: Thing) => {
    const text = JSON.stringify(thing);
    if (!numbers.has(text)) numbers.set(text, numbers.size);
    return numbers.get(text)!;
  });
}

const found = { from: 0, to: 0 };

export class Groups {
  private readonly groups: Group[] = [];
  private readonly byLabel = new Map<string, number>();
  private readonly byBytes = new KeyTable();
  private readonly parts: readonly (readonly Part[])[];
  /** With nothing to group by, each format has one group. */
  private readonly byFormat: (Group | undefined)[] | undefined;
  private readonly threadNumber = numbering<Thread>();
  private readonly stackNumber = numbering<Stack>();

  constructor(
    private readonly formats: readonly Format[],
    private readonly grouping: Grouping,
  ) {
    const { by = [], stack } = grouping;
    this.parts = formats.map((format) => by.map((name) => partOf(format, name)));
    this.byFormat = by.length > 0 || stack ? undefined : formats.map(() => undefined);
  }

  of(batch: HitBatch, hit: number): Group {
    const format = batch.format[hit]!;
    if (this.byFormat) {
      this.byFormat[format] ??= this.groups[this.decode(batch, hit)];
      return this.byFormat[format]!;
    }
    if (!this.writeKey(batch, hit)) return this.groups[this.decode(batch, hit)]!;
    let index = this.byBytes.find();
    if (index < 0) {
      index = this.decode(batch, hit);
      this.byBytes.add(index);
    }
    return this.groups[index]!;
  }

  tallies(): Tally[] {
    return this.groups.map((group) => group.tally());
  }

  /** Answers false where equal bytes might not mean equal values. */
  private writeKey(batch: HitBatch, hit: number): boolean {
    const { byBytes } = this;
    const { data } = batch;
    const start = batch.offset[hit]!;
    const stack = this.grouping.stack ? batch.stacks?.[hit] : undefined;
    byBytes.begin();
    byBytes.word(batch.format[hit]!);
    if (this.grouping.stack) byBytes.word(stack ? this.stackNumber(stack) : -1);
    for (const part of this.parts[batch.format[hit]!]!) {
      if (typeof part === "string") byBytes.word(this.threadNumber(batch.threads[batch.thread[hit]!]!));
      if (typeof part !== "object") continue;
      const { type, offset, fault } = part;
      if (fault !== undefined && data[start + fault] !== Fault.none) return false;
      if (SCALARS.has(type.kind)) byBytes.key.copy(data, start + offset, start + offset + type.size);
      else {
        const isText = type.kind === "text" || type.kind === "chars" || (type.kind === "dataLoc" && !type.element);
        if (!isText || !findText(type, data, start + offset, start, start + batch.size[hit]!, found)) return false;
        byBytes.word(found.to - found.from);
        byBytes.key.copy(data, found.from, found.to);
      }
    }
    return true;
  }

  private decode(batch: HitBatch, hit: number): number {
    const { event } = this.formats[batch.format[hit]!]!;
    const parts = this.parts[batch.format[hit]!]!;
    const key = parts.map((part): Decoded => {
      if (typeof part !== "object") return part ? batch.threads[batch.thread[hit]!]![part] : null;
      return decodeValues([part], batch.data, batch.offset[hit]!, batch.size[hit]!).values[part.name] ?? null;
    });
    const stack = this.grouping.stack ? batch.stacks?.[hit] : undefined;
    const label = toJson([event, key, stack ? this.stackNumber(stack) : null]);
    const known = this.byLabel.get(label);
    if (known !== undefined) return known;
    const keyTypes = parts.map((part) =>
      typeof part === "object" ? part.type : part === "comm" ? COMM : part ? U64 : NOT_RECORDED,
    );
    this.byLabel.set(label, this.groups.length);
    return this.groups.push(new Group({ event, key, keyTypes, stack })) - 1;
  }
}
