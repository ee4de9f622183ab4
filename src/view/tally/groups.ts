/** Sorts recorded hits into the tallies that the probe would have kept: by event, `--by` values and stack. */
import { type Decoded, decodeValues, findText } from "../../model/decode.ts";
import { bucketOf } from "../../model/histogram.ts";
import { findField, isThreadValue, THREAD_VALUES } from "../../model/lookup.ts";
import { Fault, type Field, type Format } from "../../model/payload.ts";
import type { HitBatch, Stack, Tally, Thread } from "../../model/records.ts";
import { absentType, isText, U64, type ValueType } from "../../model/types.ts";
import { toJson } from "../json.ts";
import { perFormat, remembering } from "../lines.ts";
import { KeyTable } from "./keys.ts";

export interface Grouping {
  /** The VALUEs of `--by`, as typed. */
  readonly by?: readonly string[];
  readonly stack?: boolean;
}

type Part = Field | keyof Thread | undefined;

const COMM: ValueType = { kind: "chars", size: 16 };
const NOT_RECORDED = absentType("it was not recorded");
const SCALARS: ReadonlySet<ValueType["kind"]> = new Set(["int", "bool", "enum", "pointer", "float", "bits"]);

function partOf(format: Format, name: string): Part {
  return findField(format, name) ?? (isThreadValue(name) ? THREAD_VALUES[name] : undefined);
}

type Label = Pick<Tally, "event" | "key" | "keyTypes" | "stack">;

/** A tally that is still being added to. */
export class Group {
  count = 0;
  private total = 0;
  /** What was moved out of `total` to keep it exact. */
  private carried = 0n;
  private min = Infinity;
  private max = 0;
  private buckets: number[] | undefined;

  constructor(readonly label: Label) {}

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
  private readonly partsOf: (format: number) => readonly Part[];
  private readonly joins = new Map<Group, Map<Group, Group>>();
  /** With nothing to group by, each format has one group. */
  private readonly byFormat: (Group | undefined)[] | undefined;
  private readonly threadNumber = numbering<Thread>();
  private readonly stackNumber = numbering<Stack>();

  constructor(
    formats: readonly Format[],
    private readonly grouping: Grouping,
    private readonly eventOf = (format: number): string => formats[format]!.event,
  ) {
    const { by = [], stack } = grouping;
    this.partsOf = perFormat((format) => by.map((name) => partOf(formats[format]!, name)));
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

  /** The group of a call: its return's, with what only its entry recorded filled in. */
  joined(entry: Group, exit: Group): Group {
    if (entry === exit) return exit;
    if (!this.joins.has(entry)) this.joins.set(entry, new Map());
    const known = this.joins.get(entry)!;
    if (!known.has(exit)) {
      const labels = exit.label.key.map((value) => (value === null ? entry : exit).label);
      const key = labels.map((label, index) => label.key[index] ?? null);
      const keyTypes = labels.map((label, index) => label.keyTypes[index]!);
      known.set(exit, this.groups[this.labelled({ ...exit.label, key, keyTypes, stack: entry.label.stack })]!);
    }
    return known.get(exit)!;
  }

  tallies(): Tally[] {
    return this.groups.filter((group) => group.count > 0).map((group) => group.tally());
  }

  /** Answers false where equal bytes might not mean equal values. */
  private writeKey(batch: HitBatch, hit: number): boolean {
    const { byBytes } = this;
    const { data } = batch;
    const start = batch.offset[hit]!;
    const stack = this.grouping.stack ? batch.stacks?.[hit] : undefined;
    byBytes.begin();
    byBytes.key.int32(batch.format[hit]!);
    if (this.grouping.stack) byBytes.key.int32(stack ? this.stackNumber(stack) : -1);
    for (const part of this.partsOf(batch.format[hit]!)) {
      if (typeof part === "string") byBytes.key.int32(this.threadNumber(batch.threads[batch.thread[hit]!]!));
      if (typeof part !== "object") continue;
      const { type, offset, fault } = part;
      if (fault !== undefined && data[start + fault] !== Fault.none) return false;
      if (SCALARS.has(type.kind)) byBytes.key.copy(data, start + offset, start + offset + type.size);
      else {
        if (!isText(type) || !findText(type, data, start + offset, start, start + batch.size[hit]!, found))
          return false;
        byBytes.key.int32(found.to - found.from);
        byBytes.key.copy(data, found.from, found.to);
      }
    }
    return true;
  }

  private decode(batch: HitBatch, hit: number): number {
    const event = this.eventOf(batch.format[hit]!);
    const parts = this.partsOf(batch.format[hit]!);
    const key = parts.map((part): Decoded => {
      if (typeof part !== "object") return part ? batch.threads[batch.thread[hit]!]![part] : null;
      return decodeValues([part], batch.data, batch.offset[hit]!, batch.size[hit]!).values[part.name] ?? null;
    });
    const stack = this.grouping.stack ? batch.stacks?.[hit] : undefined;
    const typeOf = (part: Part) =>
      typeof part === "object" ? part.type : part === "comm" ? COMM : part ? U64 : NOT_RECORDED;
    return this.labelled({ event, key, keyTypes: parts.map(typeOf), stack });
  }

  private labelled(label: Label): number {
    const text = toJson([label.event, label.key, label.stack ? this.stackNumber(label.stack) : null]);
    if (!this.byLabel.has(text)) this.byLabel.set(text, this.groups.push(new Group(label)) - 1);
    return this.byLabel.get(text)!;
  }
}
