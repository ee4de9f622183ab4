/** From a function's declarations and abstract entries to its code: the entries that refer to them. */
import { groupBy } from "../../model/groups.ts";
import { findWords } from "../search.ts";
import { lastAtMost } from "../sorted.ts";
import { At, Form, Tag } from "./constants.ts";
import type { DwarfFile } from "./file.ts";
import { isLocalReference } from "./forms.ts";
import { entriesHolding, type Guess, guessesAt } from "./guesses.ts";
import type { DwarfUnit } from "./unit.ts";

export const FUNCTION_TAGS: readonly number[] = [Tag.subprogram, Tag.inlined_subroutine];
const LINKS: readonly number[] = [At.abstract_origin, At.specification];

/** Forms of reference across units, as .debug_abbrev spells them. */
const WITHIN_FILE = { forms: [Form.ref_addr], spellings: [[Form.ref_addr]] };
const TO_ALTERNATE = { forms: [Form.GNU_ref_alt, Form.ref_sup4], spellings: [[0xa0, 0x3e], [Form.ref_sup4]] };
type Crossing = typeof WITHIN_FILE | typeof TO_ALTERNATE;

const crossingUnits = new WeakMap<DwarfFile, Map<Crossing, readonly DwarfUnit[]>>();

/** Of tables that start at these sorted places. */
function tablesHolding(bytes: Buffer, starts: Float64Array, needle: Buffer): number[] {
  const found: number[] = [];
  for (let at = bytes.indexOf(needle); at >= 0; ) {
    const table = lastAtMost(starts, at);
    found.push(starts[table] ?? -1);
    at = bytes.indexOf(needle, starts[table + 1] ?? bytes.length);
  }
  return found;
}

/** The units whose abbreviations seem to allow such a link. Only link-time optimisation, Go and dwz make them. */
function unitsWith(file: DwarfFile, crossing: Crossing): readonly DwarfUnit[] {
  const known = crossingUnits.get(file) ?? new Map<Crossing, readonly DwarfUnit[]>();
  crossingUnits.set(file, known);
  let units = known.get(crossing);
  if (!units) {
    const bytes = file.data("abbrev");
    const needles = LINKS.flatMap((link) => crossing.spellings.map((form) => Buffer.from([link, ...form]))).filter(
      (needle) => bytes.includes(needle),
    );
    const all = needles.length === 0 ? [] : file.units();
    const starts = Float64Array.from(all, (unit) => unit.abbreviationsAt).sort();
    const tables = new Set(needles.flatMap((needle) => tablesHolding(bytes, starts, needle)));
    units = all.filter((unit) => tables.has(unit.abbreviationsAt));
    known.set(crossing, units);
  }
  return units;
}

function searchUnit(
  unit: DwarfUnit,
  values: readonly number[],
  tags: readonly number[],
  forms: readonly number[],
): Guess[] {
  const { section, first, end } = unit;
  const places = findWords(section.bytes.subarray(first, end), values);
  unit.file.elf.visited(end - first);
  return guessesAt(section, first, places, { tags, attributes: LINKS, isForm: (form) => forms.includes(form) });
}

function withinUnit(unit: DwarfUnit, targets: readonly Guess[], tags: readonly number[]): Guess[] {
  const values = targets.map(({ offset }) => offset - unit.offset);
  // dwz shortens references to a byte or two, which are everywhere.
  if (!unit.abbreviations.all().some(({ hasShortLink }) => hasShortLink))
    return searchUnit(unit, values, tags, [Form.ref4]);
  return entriesHolding(unit, new Set(values), { tags, attributes: LINKS, isForm: isLocalReference });
}

function referrersOf(targets: readonly Guess[], tags: readonly number[]): Guess[] {
  const local = [...groupBy(targets, ({ unit }) => unit)].flatMap(([unit, group]) => withinUnit(unit, group, tags));
  const crossed = [...groupBy(targets, ({ unit }) => unit.file)].flatMap(([file, group]) => {
    const values = group.map(({ offset }) => offset);
    const from = (source: DwarfFile, crossing: Crossing): Guess[] =>
      unitsWith(source, crossing).flatMap((unit) => searchUnit(unit, values, tags, crossing.forms));
    return [...from(file, WITHIN_FILE), ...(file.role === "alternate" ? from(file.dwarf.main, TO_ALTERNATE) : [])];
  });
  return [...local, ...crossed];
}

/** An inlined copy has none, nor has a C prototype, which every unit that calls the function repeats. */
function mayHaveCopies({ abbreviation }: Guess): boolean {
  const has = (attribute: number): boolean => abbreviation.find(attribute) >= 0;
  return abbreviation.tag !== Tag.inlined_subroutine && !(has(At.prototyped) && has(At.declaration) && !has(At.inline));
}

/** A declaration, its definition, and that again for link time and for a constructor's variants. */
const CHAIN_LIMIT = 8;

/** The guesses themselves, and all entries of some tags that complete or copy them, directly or not. */
export function withReferrers(named: readonly Guess[], tags: readonly number[]): Guess[] {
  const seen = new Map<DwarfUnit, Set<number>>();
  const isNew = ({ unit, offset }: Guess): boolean => {
    const offsets = seen.get(unit) ?? new Set();
    seen.set(unit, offsets);
    return offsets.size < offsets.add(offset).size;
  };
  const rounds = [named.filter(isNew)];
  while (rounds.at(-1)!.length > 0 && rounds.length < CHAIN_LIMIT) {
    rounds.push(referrersOf(rounds.at(-1)!.filter(mayHaveCopies), tags).filter(isNew));
  }
  return rounds.flat();
}
