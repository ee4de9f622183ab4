/**
 * Finds entries by name without walking the tree: it finds the name among the strings, then that string's offset
 * among the entries' bytes.
 */
import { groupBy } from "../../model/groups.ts";
import { SectionFlag } from "../elf/constants.ts";
import { findAll, findWords } from "../search.ts";
import { lastAtMost } from "../sorted.ts";
import { At, Form } from "./constants.ts";
import type { DwarfFile } from "./file.ts";
import { isStringIndex } from "./forms.ts";
import { confirmed, entriesHolding, type Guess, guessesAt, type Shape } from "./guesses.ts";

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
  const slotsByBase = groupBy(slots, (slot) => bases[lastAtMost(bases, slot)]);
  return units.flatMap((unit) => {
    const indexes = slotsByBase
      .get(unit.stringsBase)
      ?.map((slot) => (slot - unit.stringsBase!) / unit.offsetSize)
      .filter(Number.isInteger);
    return indexes?.length ? entriesHolding(unit, new Set(indexes), shape) : [];
  });
}

/**
 * A linker that merges strings keeps the name in one place: alone, or as the tail of the string that sorts first when
 * read backwards. Once an entry is known to use that place, the other strings that end alike need no search.
 */
function likeliestFirst(
  file: DwarfFile,
  name: string,
  places: readonly number[],
  search: (places: readonly number[]) => Guess[],
): Guess[] {
  const [bytes, size] = [file.data("str"), Buffer.byteLength(name)];
  const exact = places.filter((at) => bytes[at + size] === 0);
  const merged = file.elf.kind !== "relocatable" && (file.elf.section(".debug_str")?.flags ?? 0) & SectionFlag.merge;
  if (!merged || exact.length < 2) return search(places);
  const likeliest = exact.reduce((best, at) => {
    let back = 1;
    while (bytes[at - back] && bytes[at - back] === bytes[best - back]) back++;
    return (bytes[at - back] ?? 0) < (bytes[best - back] ?? 0) ? at : best;
  });
  const found = search([likeliest]);
  const settled = found.some(confirmed);
  return [...found, ...search(places.filter((at) => at !== likeliest && !(settled && bytes[at + size] === 0)))];
}

/** A section this small is searched in every way, whoever made it. */
const SMALL_SECTION = 1 << 22;

export function guessesNamed(file: DwarfFile, query: NameQuery): Guess[] {
  const { tags, name, instances } = query;
  const attributes = instances ? [At.name, At.linkage_name, At.MIPS_linkage_name] : [At.name];
  const search = (find: (bytes: Buffer) => number[], ...forms: number[]): Guess[] => {
    const shape: Shape = { tags, attributes, isForm: (form) => forms.includes(form) };
    return file.sections.flatMap((section) =>
      section.inPieces((bytes, start) => guessesAt(section, start, find(bytes), shape)),
    );
  };
  const byOffset = (offsets: readonly number[], ...forms: number[]): Guess[] =>
    offsets.length === 0 ? [] : search((bytes) => findWords(bytes, offsets), ...forms);
  const strings = placesOf(file.data("str"), query);
  const alternate = file.role === "main" ? file.dwarf.alternate : undefined;
  const guesses = [
    ...throughOffsets(file, strings, { tags, attributes, isForm: isStringIndex }),
    ...(file.role === "split" ? [] : likeliestFirst(file, name, strings, (offsets) => byOffset(offsets, Form.strp))),
    ...byOffset(alternate ? placesOf(alternate.data("str"), query) : [], Form.GNU_strp_alt, Form.strp_sup),
  ];
  // Go stores all names among the entries, and gcc those that are shorter than an offset, or used once in a .dwo file.
  const [section] = file.sections;
  const short = name.length < (section?.unitHolding(0)?.offsetSize ?? 0);
  const inPlace = short || guesses.length === 0 || section!.bytes.length < SMALL_SECTION || file.role === "split";
  return inPlace ? [...guesses, ...search((bytes) => placesOf(bytes, query), Form.string)] : guesses;
}
