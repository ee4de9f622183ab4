/** Sorts recorded hits into the tallies that the probe would have kept: by event, `--by` values and stack. */
import { type Decoded, decodeValues } from "../../model/decode.ts";
import { SondeError } from "../../model/errors.ts";
import { findField, isThreadValue, THREAD_VALUES } from "../../model/lookup.ts";
import type { Format } from "../../model/payload.ts";
import { type HitBatch, KEY_LIMIT, type Stack, type Tally, type Thread } from "../../model/records.ts";
import { absentType, U64, type ValueType } from "../../model/types.ts";
import { formatCount } from "../../model/units.ts";
import { type ByteWriter, Literal } from "../bytes.ts";
import { FieldWriter } from "../fields.ts";
import { toJson } from "../json.ts";
import { perFormat, remembering } from "../lines.ts";
import { KeyTable } from "./keys.ts";
import { bitsOf, Recent } from "./recent.ts";
import { Sums } from "./sums.ts";

const KEY_BYTES_LIMIT = 256 << 20;

export interface Grouping {
  /** The VALUEs of `--by`, as typed. */
  readonly by?: readonly string[];
  readonly stack?: boolean;
}

/** One value of a key, at one site. */
interface Part {
  readonly type: ValueType;
  /** Writes a comma and the value as JSON. */
  write(out: ByteWriter, batch: HitBatch, hit: number): void;
  read(batch: HitBatch, hit: number): { readonly value: Decoded; readonly cut: boolean };
}

function partOf(format: Format, name: string): Part {
  const field = findField(format, name);
  if (field) {
    const writer = FieldWriter.items([field]);
    return {
      type: field.type,
      write: (out, { data, offset, size }, hit) => writer.write(out, data, offset[hit]!, size[hit]!),
      read: ({ data, offset, size }, hit) => {
        const { values, truncated } = decodeValues([field], data, offset[hit]!, size[hit]!);
        return { value: values[field.name]!, cut: truncated !== undefined };
      },
    };
  }
  const ofThread = (thread: Thread) => (isThreadValue(name) ? thread[THREAD_VALUES[name]] : null);
  const literalOf = remembering((thread: Thread) => new Literal(`,${toJson(ofThread(thread))}`));
  return {
    type:
      name === "$comm" ? { kind: "chars", size: 16 } : isThreadValue(name) ? U64 : absentType("it was not recorded"),
    write: (out, { threads, thread }, hit) => out.put(literalOf(threads[thread[hit]!]!)),
    read: ({ threads, thread }, hit) => ({ value: ofThread(threads[thread[hit]!]!), cut: false }),
  };
}

/** A tally that is still being added to. */
export class Group implements Tally {
  count = 0;
  private sums: Sums | undefined;

  constructor(
    readonly event: string,
    readonly key: readonly Decoded[],
    readonly keyTypes: readonly ValueType[],
    readonly stack: Stack | undefined,
    readonly truncated: Tally["truncated"],
  ) {}

  add(amount: number): void {
    this.count++;
    this.sums ??= new Sums();
    this.sums.add(amount);
  }

  get amounts(): Tally["amounts"] {
    return this.sums?.amounts();
  }
}

/** A key is told by its JSON, which is the same whatever the types and places of its values at each site. */
export class Groups {
  private readonly groups: Group[] = [];
  private readonly table = new KeyTable();
  private readonly recent = new Recent((batch, hit) => this.find(batch, hit));
  private readonly numbers = new Map<string, number>();
  private readonly stackNumber = remembering((stack: Stack) => this.numberOf(JSON.stringify(stack)));
  private readonly siteOf;
  /** With nothing to group by, each format has one group. */
  private readonly single: boolean;

  constructor(
    formats: readonly Format[],
    private readonly grouping: Grouping,
    eventOf = (format: number): string => formats[format]!.event,
  ) {
    const { by = [], stack } = grouping;
    this.single = by.length === 0 && !stack;
    this.siteOf = perFormat((format) => {
      const parts = by.map((name) => partOf(formats[format]!, name));
      const event = eventOf(format);
      const field = by.length === 1 && !stack ? findField(formats[format]!, by[0]!) : undefined;
      const bits = field && bitsOf(field, formats[format]!.size);
      const last = undefined as Group | undefined;
      return { event, number: this.numberOf(event), parts, types: parts.map((part) => part.type), last, bits };
    });
  }

  of(batch: HitBatch, hit: number): Group {
    const site = this.siteOf(batch.format[hit]!);
    if (this.single && site.last) return site.last;
    return site.bits ? this.recent.of(site.bits, batch, hit) : this.find(batch, hit);
  }

  private find(batch: HitBatch, hit: number): Group {
    const site = this.siteOf(batch.format[hit]!);
    const { parts } = site;
    const stack = this.grouping.stack ? batch.stacks?.[hit] : undefined;
    const out = this.begin(site.number, stack);
    for (let index = 0; index < parts.length; index++) parts[index]!.write(out, batch, hit);
    site.last = this.found();
    if (site.last) return site.last;
    const read = parts.map((part) => part.read(batch, hit));
    const key = read.map(({ value }) => value);
    site.last = this.add(new Group(site.event, key, site.types, stack, placesOf(read.map(({ cut }) => cut))));
    return site.last;
  }

  /** The group of a call: its return's, with what only its entry recorded filled in. */
  joined(entry: Group, exit: Group): Group {
    if (entry === exit) return exit;
    const ends = exit.key.map((value) => (value === null ? entry : exit));
    if (!ends.includes(exit)) return entry;
    const key = ends.map((end, index) => end.key[index]!);
    const out = this.begin(this.numberOf(exit.event), entry.stack);
    for (const value of key) out.text(`,${toJson(value)}`);
    return (
      this.found() ??
      this.add(
        new Group(
          exit.event,
          key,
          ends.map((end, index) => end.keyTypes[index]!),
          entry.stack,
          placesOf(ends.map((end, index) => end.truncated?.includes(index) === true)),
        ),
      )
    );
  }

  tallies(): Tally[] {
    return this.groups.filter((group) => group.count > 0);
  }

  private numberOf(text: string): number {
    if (!this.numbers.has(text)) this.numbers.set(text, this.numbers.size);
    return this.numbers.get(text)!;
  }

  private begin(event: number, stack: Stack | undefined): ByteWriter {
    const out = this.table.begin();
    out.int32(event);
    if (this.grouping.stack) out.int32(stack ? this.stackNumber(stack) : -1);
    return out;
  }

  private found(): Group | undefined {
    const index = this.table.find();
    return index < 0 ? undefined : this.groups[index];
  }

  private add(group: Group): Group {
    if (this.groups.length >= KEY_LIMIT || this.table.bytes > KEY_BYTES_LIMIT) {
      throw new SondeError(
        `there are more than ${formatCount(KEY_LIMIT)} different keys, or ${KEY_BYTES_LIMIT >> 20} MB of them`,
        "Keep fewer hits with --if or -e, or use `sonde export --to parquet` and group them with DuckDB.",
      );
    }
    this.table.add(this.groups.push(group) - 1);
    return group;
  }
}

function placesOf(cut: readonly boolean[]): Tally["truncated"] {
  return cut.includes(true) ? cut.flatMap((each, index) => (each ? index : [])) : undefined;
}
