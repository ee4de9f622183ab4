/** Reads what probes have aggregated. Entries that have the same key, as on different lanes, are added up. */
import { KeyRecord } from "../../compile/actions/tally.ts";
import type { Compiled } from "../../compile/compile.ts";
import type { Message } from "../../compile/hit.ts";
import { type CounterRegion, LANES, TallyEntry, type TallyRegion } from "../../compile/memory/layout.ts";
import { type Decoded, decodeValues } from "../../model/decode.ts";
import { bucketOf } from "../../model/histogram.ts";
import { KEY_LIMIT, type Stack, type Tallies, type Tally } from "../../model/records.ts";
import type { Path, Stacks } from "../../target/stacks.ts";
import type { SharedMemory } from "./shared.ts";

type KeyMessage = Extract<Message, { kind: "key" }>;

interface Sums {
  count: number;
  total: bigint;
  min: bigint;
  max: bigint;
}

interface Group {
  readonly event: string;
  readonly key: readonly Decoded[];
  readonly truncated: Tally["truncated"];
  readonly message: KeyMessage;
  readonly stack?: Stack;
  /** Offsets of its entries, each followed by its bucket. */
  entries: number[];
  /** Hits that came as records: a count, or with amounts, sums by bucket. */
  sent: number;
  sentAmounts?: Map<number, Sums>;
}

function textOf(value: Decoded): string {
  if (typeof value === "string") return `${value.length}"${value}`;
  if (typeof value !== "object" || value === null) return `${value}`;
  return `{${Object.entries(value).map(([name, part]) => `${name}:${textOf(part)}`)}}`;
}

function merge(sums: Sums | undefined, more: Sums): Sums {
  if (!sums) return more;
  const { min, max } = sums;
  return {
    count: sums.count + more.count,
    total: sums.total + more.total,
    min: more.min < min ? more.min : min,
    max: more.max > max ? more.max : max,
  };
}

/** A first `push` would leave room for many more, which a million keys would pay for. */
function addEntry(group: Group, offset: number, bucket: number): void {
  if (group.entries.length === 0) group.entries = [offset, bucket];
  else group.entries.push(offset, bucket);
}

function addSent(group: Group, bucket: number, sums: Sums): void {
  group.sentAmounts ??= new Map();
  group.sentAmounts.set(bucket, merge(group.sentAmounts.get(bucket), sums));
}

export class TallyReader {
  lost = 0;
  private readonly groups = new Map<string, Group>();
  /** Those with a stack, until `read` names it and they join the others. Naming would hold up the rings. */
  private readonly unnamed = new Map<Path, Map<string, Group>>();
  private unnamedCount = 0;
  private readonly table: TallyRegion | undefined;
  private readonly keyTypes = new Map<KeyMessage, Tally["keyTypes"]>();
  private announced = 0;

  constructor(
    private readonly memory: SharedMemory,
    private readonly compiled: Compiled,
    private readonly stacks: Stacks | undefined,
  ) {
    this.table = compiled.regions.get("tally") as TallyRegion | undefined;
  }

  /** Takes a key's record. */
  add(event: string, message: KeyMessage, payload: number, size: number, path: Path | undefined): void {
    const { bytes, longs, words } = this.memory;
    const { values, truncated: cut } = decodeValues(message.fields, bytes, payload, size);
    const key = message.fields.map((field) => values[field.name] ?? null);
    const text = [event, ...key.map(textOf)].join("\0");
    const groups = path ? (this.unnamed.get(path) ?? new Map<string, Group>()) : this.groups;
    if (path) this.unnamed.set(path, groups);
    const entry = words[(payload + KeyRecord.entry) >>> 2]!;
    const inTable = entry > 0 && entry <= this.table!.entries && this.announced++ < this.table!.entries;
    let group = groups.get(text);
    if (!group && !inTable && this.groups.size + this.unnamedCount >= KEY_LIMIT) {
      this.lost++;
      return;
    }
    if (!group) {
      const truncated = cut?.map((name) => message.fields.findIndex((field) => field.name === name));
      group = { event, key, truncated, message, entries: [], sent: 0 };
      groups.set(text, group);
      if (path) this.unnamedCount++;
    }
    const amount = message.amounts ? longs[(payload + KeyRecord.amount) >>> 3]! : 0n;
    const bucket = message.amounts === "histogram" && amount > 0n ? bucketOf(Number(amount)) : 0;
    if (inTable) addEntry(group, this.table!.offset + (entry - 1) * TallyEntry.size, bucket);
    else if (!message.amounts) group.sent++;
    else addSent(group, bucket, { count: 1, total: amount, min: amount, max: amount });
  }

  /** Stacks that show the same are one, though their addresses differ between processes. */
  private nameStacks(): void {
    for (const [path, groups] of this.unnamed) {
      const stack = this.stacks!.stackOf(path);
      const shown = stack.map((frame) => `${frame.function ?? frame.address} ${frame.file} ${frame.line}`);
      for (const [key, group] of groups) {
        const text = `${key}\0${shown}`;
        const same = this.groups.get(text);
        if (!same) this.groups.set(text, { ...group, stack });
        else {
          for (const word of group.entries) same.entries.push(word);
          same.sent += group.sent;
          for (const [bucket, sums] of group.sentAmounts ?? []) addSent(same, bucket, sums);
        }
      }
    }
    this.unnamed.clear();
    this.unnamedCount = 0;
  }

  read(): Tallies {
    this.nameStacks();
    const [entered, returned] = [this.byEvent("entered"), this.byEvent("returned")];
    const counted = [...this.byEvent("hits")].map(([event, count]): Tally => ({ event, key: [], keyTypes: [], count }));
    const grouped = [...this.groups.values()].map((group) => this.tallyOf(group));
    return {
      type: "tallies",
      tallies: [...counted, ...grouped].filter((tally) => tally.count > 0),
      unfinished: new Map(
        [...entered].map(([event, count]) => [event, Math.max(0, count - (returned.get(event) ?? 0))]),
      ),
    };
  }

  counter(name: string, index: number): number {
    const region = this.compiled.regions.get(name) as CounterRegion | undefined;
    let count = 0;
    for (let lane = 0; region && lane < LANES; lane++)
      count += this.memory.count(region.offset + lane * region.laneSize + 8 * index);
    return count;
  }

  private byEvent(name: string): Map<string, number> {
    const counts = new Map<string, number>();
    if (!this.compiled.regions.has(name)) return counts;
    this.compiled.plan.sites.forEach(({ event }, site) => {
      counts.set(event, (counts.get(event) ?? 0) + this.counter(name, site));
    });
    return counts;
  }

  private tallyOf(group: Group): Tally {
    const { event, key, truncated, message, stack, entries, sent } = group;
    if (!this.keyTypes.has(message))
      this.keyTypes.set(
        message,
        message.fields.map((field) => field.type),
      );
    const keyTypes = this.keyTypes.get(message)!;
    const shows = message.amounts;
    if (shows) {
      const { count, amounts } = this.amountsOf(group);
      return { event, key, keyTypes, truncated, stack, count, amounts, shows };
    }
    let count = sent;
    for (let index = 0; index < entries.length; index += 2)
      count += this.memory.count(entries[index]! + TallyEntry.count);
    return { event, key, keyTypes, truncated, stack, count };
  }

  private amountsOf({ entries, sentAmounts }: Group): Pick<Tally, "count" | "amounts"> {
    const { memory } = this;
    const buckets = new Map<number, number>();
    let all: Sums | undefined;
    const include = (sums: Sums, bucket: number): void => {
      buckets.set(bucket, (buckets.get(bucket) ?? 0) + sums.count);
      all = merge(all, sums);
    };
    for (let index = 0; index < entries.length; index += 2) {
      const entry = entries[index]!;
      const count = memory.count(entry + TallyEntry.count);
      const word = (offset: number): bigint => memory.longs[(entry + offset) >>> 3]!;
      const sums = { count, total: word(TallyEntry.total), min: word(TallyEntry.min), max: word(TallyEntry.max) };
      if (count > 0) include(sums, entries[index + 1]!);
    }
    sentAmounts?.forEach(include);
    return all
      ? { count: all.count, amounts: { total: all.total, min: all.min, max: all.max, buckets } }
      : { count: 0 };
  }
}
