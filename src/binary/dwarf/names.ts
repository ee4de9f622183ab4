/**
 * Finds entries by name without walking the tree: it finds the name among the strings, then that string's offset
 * among the entries' bytes. What comes out are guesses, which `confirmed` checks against the tree.
 */
import { findAll, findWords } from "../search.ts";
import { lastAtMost } from "../sorted.ts";
import { At, Form } from "./constants.ts";
import type { Entry } from "./entry.ts";
import type { DwarfFile, UnitSection } from "./file.ts";
import { isStringIndex, readRaw } from "./forms.ts";
import { entryHolding, walk } from "./tree.ts";
import type { DwarfUnit } from "./unit.ts";

/** Where an entry seems to start. No true one is missed. */
export interface Guess {
  readonly unit: DwarfUnit;
  readonly offset: number;
  readonly hasCode: boolean;
}

/** Entries of these tags, that have one of these attributes in one of these forms. */
export interface Shape {
  readonly tags: readonly number[];
  readonly attributes: readonly number[];
  readonly forms: readonly number[];
}

export function confirmed({ unit, offset }: Guess): Entry | undefined {
  const entry = entryHolding(unit, offset);
  return entry.offset === offset ? entry : undefined;
}

/** The entries that could have such an attribute at a position, judged by the abbreviation code before it. */
export function guessesAt(section: UnitSection, position: number, shape: Shape): Guess[] {
  const unit = section.unitHolding(position);
  if (!unit) return [];
  const guesses: Guess[] = [];
  const { bytes } = section;
  for (const abbreviation of unit.abbreviations.all()) {
    if (!shape.tags.includes(abbreviation.tag)) continue;
    for (const attribute of shape.attributes) {
      const index = abbreviation.find(attribute);
      if (index < 0 || !shape.forms.includes(abbreviation.specs[index + 1]!)) continue;
      const before = abbreviation.sizeBefore(index);
      const { code, hasCode } = abbreviation;
      if (before < 0 || code >= 1 << 14) {
        const entry = entryHolding(unit, position);
        const fits =
          shape.tags.includes(entry.tag) &&
          shape.attributes.some((name) => entry.own(name)?.cursor.position === position);
        return fits ? [{ unit, offset: entry.offset, hasCode: entry.abbreviation.hasCode }] : [];
      }
      const offset = position - before - (code < 0x80 ? 1 : 2);
      const matches =
        code < 0x80
          ? bytes[offset] === code
          : bytes[offset] === (code & 0x7f) + 0x80 && bytes[offset + 1] === code >> 7;
      if (matches && offset >= unit.first) guesses.push({ unit, offset, hasCode });
    }
  }
  return guesses;
}

export interface NameQuery {
  readonly name: string;
  readonly tags: readonly number[];
  /** Whether `name<…>`, `name[…]` and linkage names count. */
  readonly instances: boolean;
}

const OPENERS = [0x3c, 0x5b];

/** Whether a name is the wanted one, or that with template arguments. */
export function isInstanceOf(name: string, wanted: string): boolean {
  if (!name.startsWith(wanted)) return false;
  const rest = name.slice(wanted.length);
  // `operator<` is not the template of `operator<<` or `operator<=>`.
  return rest === "" || /^( ?<(?![<=]).*>|\[.+\])$/.test(rest);
}

/** Where the name stands at the end of a string. A linker may store a string as the tail of a longer one. */
function placesOf(bytes: Buffer, { name, instances }: NameQuery): number[] {
  const needle = Buffer.from(name);
  return findAll(bytes, needle).filter((at) => {
    let after = at + needle.length;
    if (bytes[after] === 0) return true;
    if (bytes[after] === 0x20) after++;
    return instances && OPENERS.includes(bytes[after]!) && closesAtEnd(bytes, after);
  });
}

/** Tells `f<T>` from the start of a template argument, `g<f<T>, U>`, which is not worth a search. */
function closesAtEnd(bytes: Buffer, from: number): boolean {
  if (bytes[from] !== OPENERS[0]) return true;
  let depth = 0;
  for (let at = from; at < bytes.length && bytes[at] !== 0; at++) {
    // Parentheses and quotes may hold a lone `>`, as does Rust's `->`.
    if (bytes[at] === 0x28 || bytes[at] === 0x27) return true;
    if (bytes[at] === 0x3c) depth++;
    else if (bytes[at] === 0x3e && --depth === 0) return bytes[at + 1] === 0;
  }
  return false;
}

/** Entries that name a string through their unit's table of offsets, as clang and split DWARF do. */
function throughOffsets(file: DwarfFile, strings: readonly number[], shape: Shape): Guess[] {
  const slots = findWords(file.data("str_offsets"), strings);
  if (slots.length === 0) return [];
  const units = file.units().filter((unit) => unit.stringsBase !== undefined);
  const bases = [...new Set(units.map((unit) => unit.stringsBase!))].sort((a, b) => a - b);
  const used = new Set(slots.map((slot) => bases[lastAtMost(bases, slot)]));
  const wanted = new Set(slots);
  const guesses: Guess[] = [];
  for (const unit of units) {
    const base = unit.stringsBase!;
    if (!used.has(base)) continue;
    const cursor = unit.cursor(0);
    walk(unit, shape.tags, (abbreviation, offset, attributes) => {
      for (const attribute of shape.attributes) {
        const index = abbreviation.find(attribute);
        if (index < 0 || !isStringIndex(abbreviation.specs[index + 1]!)) continue;
        cursor.position = attributes;
        abbreviation.skipTo(cursor, index);
        const slot = base + readRaw(cursor, abbreviation.specs[index + 1]!, unit) * unit.offsetSize;
        if (wanted.has(slot)) guesses.push({ unit, offset, hasCode: abbreviation.hasCode });
      }
    });
  }
  return guesses;
}

/** With a string table to merge into, compilers store only names shorter than this among the entries. */
const SHORT_NAME = 8;
/** A section this small is searched in every way, whoever made it. */
const SMALL_SECTION = 1 << 24;

export function guessesNamed(file: DwarfFile, query: NameQuery): Guess[] {
  const { tags, name, instances } = query;
  const attributes = instances ? [At.name, At.linkage_name, At.MIPS_linkage_name] : [At.name];
  const search = (find: (bytes: Buffer) => number[], forms: number[]): Guess[] =>
    file.sections.flatMap((section) =>
      find(section.bytes).flatMap((at) => guessesAt(section, at, { tags, attributes, forms })),
    );
  const strings = placesOf(file.data("str"), query);
  const alternate = file.role === "main" ? file.dwarf.alternate : undefined;
  const shared = alternate ? placesOf(alternate.data("str"), query) : [];
  const indexed = throughOffsets(file, strings, { tags, attributes, forms: [] });
  const direct = file.role === "split" ? [] : search((bytes) => findWords(bytes, strings), [Form.strp]);
  const guesses = [
    ...indexed,
    ...direct,
    ...search((bytes) => findWords(bytes, shared), [Form.GNU_strp_alt, Form.strp_sup]),
  ];
  const size = file.sections[0]?.bytes.length ?? 0;
  const short = name.length < (file.sections[0]?.unitHolding(0)?.offsetSize ?? SHORT_NAME);
  const inPlace = short || guesses.length === 0 || size < SMALL_SECTION || file.role === "split";
  return inPlace ? [...guesses, ...search((bytes) => placesOf(bytes, query), [Form.string])] : guesses;
}
