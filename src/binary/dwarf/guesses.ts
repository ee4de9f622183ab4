/** Turns places where an attribute's bytes were found into entries: first cheaply, as guesses, then for certain. */
import type { Abbreviation } from "./abbreviations.ts";
import type { Entry } from "./entry.ts";
import type { UnitSection } from "./file.ts";
import { readRaw } from "./forms.ts";
import { entryHolding, walk } from "./tree.ts";
import type { DwarfUnit } from "./unit.ts";

/** Where an entry seems to start. No true one is missed. */
export interface Guess {
  readonly unit: DwarfUnit;
  readonly offset: number;
  readonly abbreviation: Abbreviation;
}

/** Entries of these tags, that have one of these attributes in a form that passes. */
export interface Shape {
  readonly tags: readonly number[];
  readonly attributes: readonly number[];
  isForm(form: number): boolean;
}

export function confirmed({ unit, offset }: Guess): Entry | undefined {
  const entry = entryHolding(unit, offset);
  return entry.offset === offset ? entry : undefined;
}

/** In entries of one abbreviation, the attribute comes `before` bytes after the code; -1 if that varies. */
interface Placement {
  readonly abbreviation: Abbreviation;
  readonly code: number;
  readonly before: number;
}

/** Codes below these take one byte, and two. */
const [ONE_BYTE, TWO_BYTES] = [1 << 7, 1 << 14];

function placementsIn({ abbreviations }: DwarfUnit, { tags, attributes, isForm }: Shape): Placement[] {
  const placements: Placement[] = [];
  const all = abbreviations.all();
  for (let place = 0; place < all.length; place++) {
    const abbreviation = all[place]!;
    if (!tags.includes(abbreviation.tag)) continue;
    for (let which = 0; which < attributes.length; which++) {
      const index = abbreviation.find(attributes[which]!);
      if (index < 0 || !isForm(abbreviation.specs[index + 1]!)) continue;
      const code = abbreviations.codeAt(place);
      placements.push({ abbreviation, code, before: code < TWO_BYTES ? abbreviation.sizeBefore(index) : -1 });
    }
  }
  return placements;
}

function addGuesses(
  unit: DwarfUnit,
  position: number,
  shape: Shape,
  placements: readonly Placement[],
  into: Guess[],
): void {
  const { bytes } = unit.section;
  for (const { abbreviation, code, before } of placements) {
    if (before < 0) {
      const entry = entryHolding(unit, position);
      if (
        shape.tags.includes(entry.tag) &&
        shape.attributes.some((name) => entry.own(name)?.cursor.position === position)
      )
        into.push(entry);
      return;
    }
    const offset = position - before - (code < ONE_BYTE ? 1 : 2);
    const matches =
      code < ONE_BYTE
        ? bytes[offset] === code
        : bytes[offset] === (code % ONE_BYTE) + ONE_BYTE && bytes[offset + 1] === code >> 7;
    if (matches && offset >= unit.first) into.push({ unit, offset, abbreviation });
  }
}

/** The entries that could have the attribute at one of the places, judged by the abbreviation code before it. */
export function guessesAt(section: UnitSection, start: number, places: readonly number[], shape: Shape): Guess[] {
  const guesses: Guess[] = [];
  let unit: DwarfUnit | undefined;
  let placements: readonly Placement[] = [];
  for (const place of places.toSorted((a, b) => a - b)) {
    if (!unit || start + place >= unit.end) {
      unit = section.unitHolding(start + place);
      placements = unit ? placementsIn(unit, shape) : [];
    }
    if (unit) addGuesses(unit, start + place, shape, placements, guesses);
  }
  return guesses;
}

/** The slow way, for values too short to search for: the entries whose attribute holds one of some numbers. */
export function entriesHolding(
  unit: DwarfUnit,
  values: ReadonlySet<number>,
  { tags, attributes, isForm }: Shape,
): Guess[] {
  const found: Guess[] = [];
  const cursor = unit.cursor(0);
  walk(unit, tags, (abbreviation, offset, start) => {
    for (let which = 0; which < attributes.length; which++) {
      const index = abbreviation.find(attributes[which]!);
      if (index < 0 || !isForm(abbreviation.specs[index + 1]!)) continue;
      cursor.position = start;
      abbreviation.skipTo(cursor, index);
      if (values.has(readRaw(cursor, abbreviation.specs[index + 1]!, unit))) found.push({ unit, offset, abbreviation });
    }
  });
  return found;
}
