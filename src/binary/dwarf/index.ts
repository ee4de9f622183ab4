/** Answers questions about a binary's DWARF, across the files that it is spread over. */
import path from "node:path";
import type { Address } from "../../model/address.ts";
import type { Companions } from "../assemble.ts";
import type { Elf } from "../elf/types.ts";
import { findAll, findWords } from "../search.ts";
import { lastAtMost } from "../sorted.ts";
import { AddressIndex } from "./addresses.ts";
import { At, Tag } from "./constants.ts";
import { FUNCTION_TAGS, withReferrers } from "./copies.ts";
import { Entry } from "./entry.ts";
import { DwarfFile } from "./file.ts";
import { confirmed, type Guess } from "./guesses.ts";
import { guessesNamed, isInstanceOf, type NameQuery } from "./names.ts";
import { walk } from "./tree.ts";
import type { Die, Dwarf, LineRow, Unit } from "./types.ts";
import type { DwarfUnit } from "./unit.ts";

const TYPE_TAGS = [
  Tag.structure_type,
  Tag.class_type,
  Tag.union_type,
  Tag.enumeration_type,
  Tag.typedef,
  Tag.base_type,
];
const LOCAL_TAGS: readonly number[] = [...FUNCTION_TAGS, Tag.lexical_block];

export class DwarfIndex implements Dwarf {
  readonly main: DwarfFile;
  private readonly addresses: AddressIndex;
  private shared: { readonly file: DwarfFile | undefined } | undefined;
  private readonly splitFiles = new Map<Elf, DwarfFile>();
  private readonly splitUnits = new Map<DwarfUnit, DwarfUnit>();
  private allFiles: readonly DwarfFile[] | undefined;
  private compiled: readonly DwarfUnit[] | undefined;
  private importers: Map<DwarfUnit, DwarfUnit> | undefined;
  private readonly functions = new Map<string, readonly Entry[]>();
  private readonly globals = new Map<string, readonly Entry[]>();
  private readonly types = new Map<string, readonly Guess[]>();

  constructor(
    elf: Elf,
    private readonly companions: Companions,
  ) {
    this.main = new DwarfFile(this, elf, "main");
    this.addresses = new AddressIndex(this.main);
  }

  /** The linker points what it dropped at 0, 1, -1 or -2. */
  isCode(address: Address): boolean {
    return this.main.elf.isCode(address);
  }

  get alternate(): DwarfFile | undefined {
    if (!this.shared) {
      const elf = this.companions.alternate(this.main.elf);
      this.shared = { file: elf && new DwarfFile(this, elf, "alternate") };
    }
    return this.shared.file;
  }

  /** The split unit that a skeleton stands for, if its file is found; or else the unit itself. */
  fullUnit(unit: DwarfUnit): DwarfUnit {
    if (!unit.isSkeleton) return unit;
    if (!this.splitUnits.has(unit)) {
      const name = unit.root.string(At.dwo_name) ?? unit.root.string(At.GNU_dwo_name) ?? "";
      const found = this.companions.split(name, unit.directory, (elf) => {
        const file = this.splitFiles.get(elf) ?? new DwarfFile(this, elf, "split");
        const split = file.unitWithId(unit.id ?? 0n);
        if (split) this.splitFiles.set(elf, file);
        return split;
      });
      if (found) found.skeleton = unit;
      this.splitUnits.set(unit, found ?? unit);
    }
    return this.splitUnits.get(unit)!;
  }

  private get files(): readonly DwarfFile[] {
    if (!this.allFiles) {
      if (this.main.data("addr").length > 0) for (const unit of this.main.units()) this.fullUnit(unit);
      this.allFiles = [this.main, ...(this.alternate ? [this.alternate] : []), ...this.splitFiles.values()];
    }
    return this.allFiles;
  }

  units(): readonly DwarfUnit[] {
    this.compiled ??= this.main
      .units()
      .filter((unit) => unit.typeAt === undefined && unit.root.tag !== Tag.partial_unit)
      .map((unit) => this.fullUnit(unit));
    return this.compiled;
  }

  /** A compilation unit that imports a partial one. dwz's shared file also has units of other programs. */
  importerOf(partial: DwarfUnit): DwarfUnit | undefined {
    if (!this.importers) {
      this.importers = new Map(this.units().map((unit) => [unit, unit]));
      // The map grows as it is read.
      for (const [unit, importer] of this.importers) {
        for (const entry of leadingImports(unit)) {
          const imported = entry.reference(At.import)?.unit;
          if (imported && !this.importers.has(imported)) this.importers.set(imported, importer);
        }
      }
    }
    return this.importers.get(partial);
  }

  private guesses(query: NameQuery): Guess[] {
    return this.files.flatMap((file) => guessesNamed(file, query));
  }

  private isOurs({ unit }: Entry): boolean {
    return unit.file.role !== "alternate" || this.importerOf(unit) !== undefined;
  }

  functionsNamed(name: string): readonly Entry[] {
    return remembered(this.functions, name, () =>
      withReferrers(this.guesses({ name, tags: FUNCTION_TAGS, instances: true }), FUNCTION_TAGS)
        .flatMap((guess) => (guess.abbreviation.hasCode && isPlaced(guess.unit) && confirmed(guess)) || [])
        .filter(
          (entry) => entry.entry !== undefined && (isInstanceOf(entry.name ?? "", name) || entry.linkageName === name),
        )
        .sort((a, b) => a.offset - b.offset),
    );
  }

  functionsWhere(
    test: (name: string, origin: Die) => boolean,
    units: readonly Unit[] = this.units(),
  ): readonly Entry[] {
    const found: Entry[] = [];
    const passes = (origin: Entry): boolean => origin.name !== undefined && test(origin.name, origin);
    const verdicts = new Map<Entry, boolean>();
    for (const unit of units as readonly DwarfUnit[]) {
      walk(unit, FUNCTION_TAGS, (abbreviation, offset, attributes) => {
        if (!abbreviation.hasCode) return;
        // Not `entryAt`, which would keep the millions that fail.
        const passing = new Entry(unit, offset, abbreviation, attributes);
        const { origin } = passing;
        if (!(origin === passing ? passes(origin) : remembered(verdicts, origin, passes))) return;
        const entry = unit.entryAt(offset);
        if (entry.entry !== undefined) found.push(entry);
      });
    }
    return found;
  }

  globalsNamed(name: string): readonly Entry[] {
    const tags = [Tag.variable, Tag.member, Tag.constant];
    const has = ({ abbreviation }: Guess, attribute: number): boolean => abbreviation.find(attribute) >= 0;
    const hasValue = (guess: Guess): boolean => has(guess, At.location) || has(guess, At.const_value);
    // Before DWARF 5, a static member is declared as a member.
    const isVariable = (guess: Guess): boolean => guess.abbreviation.tag !== Tag.member || has(guess, At.declaration);
    return remembered(this.globals, name, () =>
      withReferrers(this.guesses({ name, tags, instances: false }).filter(isVariable), [Tag.variable])
        .flatMap((guess) => (hasValue(guess) && isPlaced(guess.unit) && confirmed(guess)) || [])
        .filter((entry) => entry.name === name && !LOCAL_TAGS.includes(entry.parent?.tag ?? 0) && this.isOurs(entry)),
    );
  }

  enumeratorsNamed(name: string): readonly Entry[] {
    return this.guesses({ name, tags: [Tag.enumerator], instances: false })
      .flatMap((guess) => confirmed(guess) ?? [])
      .filter((entry) => entry.name === name && this.isOurs(entry));
  }

  *typesNamed(name: string): Iterable<Entry> {
    const find = (): Guess[] => this.guesses({ name, tags: TYPE_TAGS, instances: false });
    for (const guess of remembered(this.types, name, find)) {
      const entry = guess.abbreviation.find(At.declaration) < 0 ? confirmed(guess) : undefined;
      if (entry?.name === name && !entry.owns(At.signature) && this.isOurs(entry)) yield entry;
    }
  }

  functionAt(address: Address): Entry | undefined {
    return this.addresses.functionAt(address);
  }

  scopesAt(address: Address): readonly Entry[] {
    return this.addresses.scopesAt(address);
  }

  unitAt(address: Address): DwarfUnit | undefined {
    return this.addresses.unitsAt(address)[0];
  }

  lineAt(address: Address): LineRow | undefined {
    return this.unitAt(address)?.lines.rowAt(address);
  }

  unitsWithFile(given: string): readonly DwarfUnit[] {
    const suffix = path.normalize(given);
    // Reading every table's files is slow, so only those are read that hold the file's own name, or its offset.
    const name = path.basename(suffix);
    const needle = Buffer.from(`${name}\0`);
    const tables = this.main.data("line");
    const places = [...findAll(tables, needle), ...findWords(tables, findAll(this.main.data("line_str"), needle))];
    if (places.length === 0) return [];
    const startOf = (unit: DwarfUnit): number => (unit.skeleton ?? unit).linesAt ?? Infinity;
    const starts = Float64Array.from(this.units(), startOf).sort();
    const likely = new Set(places.map((at) => starts[lastAtMost(starts, at)]));
    const matches = (file: string): boolean => file === suffix || file.endsWith(`/${suffix}`);
    return this.units().filter((unit) => likely.has(startOf(unit)) && unit.lines.filesNamed(name).some(matches));
  }
}

/** A package may hold units of code that this binary does not. */
function isPlaced(unit: DwarfUnit): boolean {
  return unit.file.role !== "split" || unit.skeleton !== undefined;
}

/** dwz puts a unit's imports before its other entries. */
function* leadingImports(unit: DwarfUnit): Iterable<Entry> {
  const cursor = unit.cursor(unit.first);
  unit.readAbbreviation(cursor)?.skipAll(cursor);
  while (!cursor.done) {
    const offset = cursor.position;
    const abbreviation = unit.readAbbreviation(cursor);
    if (abbreviation?.tag !== Tag.imported_unit) return;
    abbreviation.skipAll(cursor);
    yield unit.entryAt(offset);
  }
}

function remembered<Key, Value>(known: Map<Key, Value>, key: Key, make: (key: Key) => Value): Value {
  let value = known.get(key);
  if (value === undefined) {
    value = make(key);
    known.set(key, value);
  }
  return value;
}
