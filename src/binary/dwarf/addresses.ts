/** From an address to its unit, its function and its scopes. */

import type { Address } from "../../model/address.ts";
import { alignUp } from "../../model/address.ts";
import { RangeIndex } from "../sorted.ts";
import type { Abbreviation } from "./abbreviations.ts";
import { Tag } from "./constants.ts";
import type { Entry } from "./entry.ts";
import type { DwarfFile } from "./file.ts";
import { readMeasured } from "./forms.ts";
import { DEPTH_LIMIT, walk } from "./tree.ts";
import type { DwarfUnit } from "./unit.ts";

const TUPLE_SIZE = 16;
const SCOPE_TAGS: readonly number[] = [Tag.lexical_block, Tag.inlined_subroutine, Tag.try_block, Tag.catch_block];

/** Nearly all functions are outside of other functions and of types, whose entries are most of a unit. */
type Search = "outer" | "all";

export class AddressIndex {
  private listed: RangeIndex | undefined;
  private unlisted: RangeIndex | undefined;
  private readonly listedUnits = new Set<number>();
  private readonly functions = { outer: new Map<DwarfUnit, RangeIndex>(), all: new Map<DwarfUnit, RangeIndex>() };

  constructor(private readonly file: DwarfFile) {}

  /** .debug_aranges, which clang and Go leave out. */
  private readListed(): RangeIndex {
    const index = new RangeIndex();
    for (const cursor = this.file.cursor("aranges"); cursor.position + 4 <= cursor.end; ) {
      const start = cursor.position;
      const { body, offsetSize } = readMeasured(cursor);
      if (body.done) continue;
      body.skip(2);
      const unit = body.unsigned(offsetSize);
      this.listedUnits.add(unit);
      body.position = start + alignUp(body.position + 2 - start, TUPLE_SIZE);
      while (body.position + TUPLE_SIZE <= body.end) {
        const address = body.address();
        const size = body.u64();
        if (this.file.dwarf.isCode(address)) index.add(address, address + size, unit);
      }
    }
    return index;
  }

  private readUnlisted(): RangeIndex {
    const index = new RangeIndex();
    for (const unit of this.file.sections[0]?.units() ?? []) {
      if (this.listedUnits.has(unit.offset) || unit.typeAt !== undefined) continue;
      for (const { start, end } of unit.root.ranges) index.add(start, end, unit.offset);
    }
    return index;
  }

  /** Several units claim code that the linker found to be the same in each. */
  unitsAt(address: Address): DwarfUnit[] {
    this.listed ??= this.readListed();
    let offsets = this.listed.at(address);
    if (offsets.length === 0) {
      this.unlisted ??= this.readUnlisted();
      offsets = this.unlisted.at(address);
    }
    const units = offsets.flatMap((offset) => this.file.sections[0]?.unitHolding(offset) ?? []);
    return units.map((unit) => this.file.dwarf.fullUnit(unit));
  }

  private functionsOf(unit: DwarfUnit, search: Search): RangeIndex {
    const known = this.functions[search].get(unit);
    if (known) return known;
    const index = new RangeIndex();
    const add = ({ hasCode }: Abbreviation, offset: number): void => {
      if (hasCode) for (const { start, end } of unit.entryAt(offset).ranges) index.add(start, end, offset);
    };
    walk(unit, [Tag.subprogram], add, search === "outer" ? Tag.namespace : undefined);
    this.functions[search].set(unit, index);
    return index;
  }

  functionAt(address: Address): Entry | undefined {
    for (const unit of this.unitsAt(address)) {
      const offset = this.functionsOf(unit, "outer").at(address)[0] ?? this.functionsOf(unit, "all").at(address)[0];
      if (offset !== undefined) return unit.entryAt(offset);
    }
    return undefined;
  }

  scopesAt(address: Address): Entry[] {
    const outermost = this.functionAt(address);
    return outermost ? [...scopesWithin(outermost, address, 0), outermost] : [];
  }
}

function scopesWithin(scope: Entry, address: Address, depth: number): Entry[] {
  if (depth > DEPTH_LIMIT) return [];
  for (const child of scope.children) {
    if (!SCOPE_TAGS.includes(child.tag)) continue;
    // A block without addresses may still hold some that have them.
    const { hasCode } = child.abbreviation;
    if (hasCode && !child.contains(address)) continue;
    const inner = scopesWithin(child, address, depth + 1);
    if (hasCode || inner.length > 0) return [...inner, child];
  }
  return [];
}
