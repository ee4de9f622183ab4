/** Strings that are known beforehand travel as numbers, and a type like an enum's turns them back. */
import type { Site } from "../../model/plan.ts";
import type { EnumType } from "../../model/types.ts";
import { type Label, labelOf } from "./value.ts";

const named = (names: Record<string, string>): EnumType => ({ kind: "enum", size: 4, signed: false, names });

export class Strings {
  /** Known once the probes are looked up. */
  sites: readonly Site[] = [];
  private readonly names: Record<string, string> = { 0: "" };
  /** It grows with every string, also after it was given out. */
  readonly type = named(this.names);
  private readonly numbers = new Map([["", 0]]);
  private readonly labels = new Map<string, EnumType>();

  /** Only the empty string has 0, so a number is as truthy as its string. */
  numberOf(text: string): number {
    const number = this.numbers.get(text) ?? this.numbers.size;
    this.numbers.set(text, number);
    this.names[number] = text;
    return number;
  }

  /** Names the index of a site. */
  typeOf(label: Label): EnumType {
    if (this.sites.length === 0) return this.type;
    const names = (): Record<string, string> =>
      Object.fromEntries(this.sites.map((site) => labelOf(site, label)).entries());
    const type = this.labels.get(label.of) ?? named(names());
    this.labels.set(label.of, type);
    return type;
  }
}
