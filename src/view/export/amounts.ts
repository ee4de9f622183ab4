/** `--weight VALUE`: what each hit adds to a flame graph. */
import { readSafeInteger } from "../../model/decode.ts";
import { SondeError } from "../../model/errors.ts";
import { findField, isThreadValue, requireRecorded } from "../../model/lookup.ts";
import { entryEvent, Fault, type Field } from "../../model/payload.ts";
import type { HitBatch, StreamHeader } from "../../model/records.ts";
import { plural } from "../../model/units.ts";
import { perFormat } from "../lines.ts";
import { notice } from "../output.ts";

export class Amounts {
  private unusable = 0;
  private readonly fieldOf: (format: number) => Field | null;
  private readonly atEntry: (format: number) => boolean;

  constructor(
    { formats }: StreamHeader,
    private readonly value: string,
  ) {
    requireRecorded(formats, [value]);
    const types = formats.flatMap((format) => findField(format, value)?.type.kind ?? []);
    if (isThreadValue(value) || types.some((kind) => kind !== "int" && kind !== "absent")) {
      throw new SondeError(`${value} is not an amount`, "Weigh by hits, time or a recorded integer.");
    }
    this.fieldOf = perFormat((index) => findField(formats[index]!, value) ?? null);
    const entries = formats.filter((format) => format.kind === "entry" && findField(format, value));
    const events = new Set(entries.map(({ event }) => event));
    this.atEntry = perFormat((index) => events.has(entryEvent(formats[index]!)));
  }

  of({ format, data, offset, size }: HitBatch, hit: number): number {
    const field = this.fieldOf(format[hit]!);
    if (!field) return 0;
    const { type, fault } = field;
    const start = offset[hit]!;
    const isThere =
      type.kind === "int" &&
      field.offset + type.size <= size[hit]! &&
      (fault === undefined || data[start + fault] === Fault.none);
    const amount = isThere ? readSafeInteger(data, start + field.offset, type.size, type.signed) : NaN;
    if (amount >= 0) return amount;
    this.unusable++;
    return 0;
  }

  /** A value that both ends of a call have counts once. */
  ofReturn(batch: HitBatch, hit: number): number {
    return this.atEntry(batch.format[hit]!) ? 0 : this.of(batch, hit);
  }

  finish(): void {
    if (this.unusable > 0)
      notice(
        `sonde: ${this.value} is absent, negative or over 2^53 in ${plural(this.unusable, "hit")}, which weigh nothing`,
      );
  }
}
