/** Moves through a unit's tree of entries without making objects of them. */
import type { Cursor } from "../cursor.ts";
import { lastAtMost } from "../sorted.ts";
import type { Abbreviation } from "./abbreviations.ts";
import type { Entry } from "./entry.ts";
import type { DwarfUnit } from "./unit.ts";

/** How deep entries may nest. */
export const DEPTH_LIMIT = 512;

/** Steps over an entry's attributes, and over its children too if it says where they end. Tells if they come next. */
function stepOver(unit: DwarfUnit, cursor: Cursor, abbreviation: Abbreviation): boolean {
  if (abbreviation.siblingAt >= 0) {
    const start = cursor.position;
    cursor.skip(abbreviation.siblingAt);
    const sibling = unit.offset + cursor.u32();
    const usable = sibling >= cursor.position && sibling <= cursor.end;
    cursor.position = usable ? sibling : start;
    if (usable) return false;
  }
  abbreviation.skipAll(cursor);
  return abbreviation.hasChildren;
}

/** Where a list is collected, since a unit's runs to thousands and thousands of units keep theirs. */
let scratch = new Uint32Array(1 << 12);

/** Where each entry of a list of siblings starts. */
export function siblingsFrom(unit: DwarfUnit, cursor: Cursor): Uint32Array {
  let count = 0;
  const start = cursor.position;
  for (let depth = 0; depth >= 0 && !cursor.done; ) {
    const offset = cursor.position;
    const abbreviation = unit.readAbbreviation(cursor);
    if (!abbreviation) depth--;
    else {
      if (count === scratch.length)
        scratch = Uint32Array.from({ length: 2 * count }, (_, index) => scratch[index] ?? 0);
      if (depth === 0) scratch[count++] = offset;
      if (stepOver(unit, cursor, abbreviation)) depth++;
    }
  }
  unit.file.elf.visited(cursor.position - start);
  return scratch.slice(0, count);
}

/** The last entry that starts at or before an offset. On the way down, each entry learns its parent. */
export function entryHolding(unit: DwarfUnit, offset: number): Entry {
  let entry = unit.root;
  for (let depth = 0; entry.offset < offset; depth++) {
    if (depth > DEPTH_LIMIT) unit.cursor(offset).fail("entries nest too deeply");
    const index = lastAtMost(entry.childOffsets, offset);
    if (index < 0) break;
    entry = entry.child(index);
  }
  return entry;
}

/**
 * Visits every entry that has one of some tags, with where it and its attributes start.
 * @param onlyInto allows it to step over the children of entries with other tags than this
 */
export function walk(
  unit: DwarfUnit,
  tags: readonly number[],
  visit: (abbreviation: Abbreviation, offset: number, attributes: number) => void,
  onlyInto?: number,
): void {
  for (const cursor = unit.cursor(unit.first); !cursor.done; ) {
    const offset = cursor.position;
    const abbreviation = unit.readAbbreviation(cursor);
    if (!abbreviation) continue;
    if (tags.includes(abbreviation.tag)) visit(abbreviation, offset, cursor.position);
    if (onlyInto === undefined || abbreviation.tag === onlyInto || offset === unit.first) abbreviation.skipAll(cursor);
    else stepOver(unit, cursor, abbreviation);
  }
  unit.file.elf.visited(unit.end - unit.first);
}
