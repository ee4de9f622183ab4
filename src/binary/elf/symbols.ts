/** Several symbol tables as one. A symbol becomes an object only when a question finds it. */

import { type Address, addressFromHalves } from "../../model/address.ts";
import { groupBy } from "../../model/groups.ts";
import { Allowance } from "../allowance.ts";
import { stringAt } from "../cursor.ts";
import { findAll } from "../search.ts";
import { lastAtMost, type Order, orderOf } from "../sorted.ts";
import { SectionIndex, SectionType, Sym } from "./constants.ts";
import type { Elf, ElfSymbol, Symbols } from "./types.ts";

export interface SymbolTable {
  readonly elf: Elf;
  readonly entries: Buffer;
  readonly strings: Buffer;
  /** Only .dynsym has it. */
  readonly versionOf?: (index: number) => Pick<ElfSymbol, "version" | "hidden"> | undefined;
}

/** A file's .symtab. */
export function staticTable(elf: Elf | undefined): SymbolTable | undefined {
  const section = elf?.sections.find(({ type }) => type === SectionType.symtab);
  const names = section && elf?.sections[section.link];
  const entries = section && elf?.data(section);
  const strings = names && elf?.data(names);
  return elf && entries && strings && { elf, entries, strings };
}

const TLS = 6;
const KINDS: readonly (ElfSymbol["kind"] | undefined)[] = Object.assign(["label", "object", "function"] as const, {
  [TLS]: "tls",
  10: "ifunc",
});
const BINDINGS: Readonly<Record<number, ElfSymbol["binding"]>> = { 0: "local", 2: "weak" };

/** After this many questions by name, indexing every name is the cheaper way. */
const SEARCHES = 200;
/** How many smaller symbols may lie inside one without hiding it. */
const NESTING = 64;

/** In a table of this many symbols, the first so many windows of addresses are sorted by themselves. */
const LARGE_TABLE = 50_000;
const WINDOWS = 32;
const WINDOW = 1 << 15;

function lowBitsWithin(view: DataView, count: number, from: number, size: number): number[] {
  const found: number[] = [];
  const { sizeOf, value } = Sym;
  for (let index = 0; index < count; index++) {
    if ((view.getInt32(index * sizeOf + value, true) - from) >>> 0 < size) found.push(index);
  }
  return found;
}

/** Names are first told apart by their block of the strings, which takes no search. */
const BLOCK_BITS = 6;

function namedInBlocks(view: DataView, count: number, blocks: Uint8Array): number[] {
  const found: number[] = [];
  const [{ sizeOf, name }, bits] = [Sym, BLOCK_BITS];
  for (let index = 0; index < count; index++) {
    if (blocks[view.getUint32(index * sizeOf + name, true) >>> bits] === 1) found.push(index);
  }
  return found;
}

/** One table, read as 32-bit words. */
class Table {
  readonly count: number;
  private readonly view: DataView;
  private readonly made = new Map<number, ElfSymbol | undefined>();
  private readonly allowance: Allowance;
  private order: Order | undefined;
  private readonly windows = new Map<number, Order>();

  constructor(readonly source: SymbolTable) {
    const { elf, entries, strings } = source;
    // Local symbols repeat their names, and a name may be the tail of another.
    this.allowance = new Allowance(elf.name, "its symbols' names overlap", 8 * (strings.length + entries.length));
    this.count = Math.floor(entries.length / Sym.sizeOf);
    this.view = new DataView(entries.buffer, entries.byteOffset, entries.length);
  }

  private word(index: number, field: number): number {
    return this.view.getUint32(index * Sym.sizeOf + field, true);
  }

  /** Infinity for what has no address: it is undefined, absolute, a file or a section. */
  private address(index: number): Address {
    const section = this.view.getUint16(index * Sym.sizeOf + Sym.section, true);
    const special = section >= SectionIndex.reserved && section !== SectionIndex.extended;
    if (section === SectionIndex.undefined || special || !KINDS[this.word(index, Sym.info) & 15]) return Infinity;
    const { elf } = this.source;
    // Link-time optimisation leaves symbols in .debug_info, whose values are offsets there.
    if (elf.sections[section]?.allocated === false) return Infinity;
    const base = elf.kind === "relocatable" ? elf.sections[section]?.address || Infinity : 0;
    return base + addressFromHalves(this.word(index, Sym.value), this.word(index, Sym.value + 4));
  }

  symbol(index: number): ElfSymbol | undefined {
    if (!this.made.has(index)) this.made.set(index, this.read(index));
    return this.made.get(index);
  }

  private read(index: number): ElfSymbol | undefined {
    const { elf, strings, versionOf } = this.source;
    const address = this.address(index);
    const nameAt = this.word(index, Sym.name);
    if (address === Infinity || nameAt >= strings.length) return undefined;
    const text = stringAt(strings, nameAt, elf.name);
    this.allowance.spend(text.length);
    // arm64 marks where code and data start with $x and $d.
    if (text === "" || /^\$[xd]($|\.)/.test(text)) return undefined;
    const info = this.word(index, Sym.info);
    const versioned = text.includes("@") ? /^([^@]+)@(@?)([\w.]+)$/.exec(text) : null;
    return {
      name: versioned?.[1] ?? text,
      address,
      size: this.word(index, Sym.size) + this.word(index, Sym.size + 4) * 2 ** 32,
      kind: KINDS[info & 15]!,
      binding: BINDINGS[(info >> 4) & 15] ?? "global",
      exported: versionOf !== undefined,
      other: (info >> 8) & 0xff,
      ...(versioned ? { version: versioned[3], hidden: versioned[2] === "" } : versionOf?.(index)),
    };
  }

  /** The symbols whose names start between a `first` and its `last`. */
  withNames(firsts: readonly number[], lasts: readonly number[]): ElfSymbol[] {
    const found: ElfSymbol[] = [];
    if (firsts.length === 0) return found;
    const blocks = new Uint8Array((this.source.strings.length >>> BLOCK_BITS) + 1);
    firsts.forEach((first, at) => void blocks.fill(1, first >>> BLOCK_BITS, (lasts[at]! >>> BLOCK_BITS) + 1));
    for (const index of namedInBlocks(this.view, this.count, blocks)) {
      const name = this.word(index, Sym.name);
      const symbol = name <= (lasts[lastAtMost(firsts, name)] ?? -1) && this.symbol(index);
      if (symbol) found.push(symbol);
    }
    return found;
  }

  /** The symbols round an address, if they are enough to answer for it. That spares sorting a large table. */
  private around(address: Address): Order | undefined {
    if (this.count < LARGE_TABLE || this.source.elf.kind === "relocatable") return undefined;
    const from = (Math.floor(address / WINDOW) - 1) * WINDOW;
    let order = this.windows.get(from);
    if (!order && this.windows.size < WINDOWS) {
      const near = lowBitsWithin(this.view, this.count, from | 0, 3 * WINDOW).filter((index) => {
        const start = this.place(index);
        return start >= from && start < from + 3 * WINDOW;
      });
      const { keys, indexes } = orderOf(near.map((index) => this.place(index)));
      order = { keys, indexes: indexes.map((at) => near[at]!) };
      this.windows.set(from, order);
    }
    const last = order ? lastAtMost(order.keys, address) : -1;
    return order && last > NESTING && last + 1 < order.keys.length ? order : undefined;
  }

  private place(index: number): Address {
    return (this.word(index, Sym.info) & 15) === TLS ? Infinity : this.address(index);
  }

  /** All symbols, or at least those on both sides of an address. */
  sorted(address: Address): Order {
    const near = this.order ?? this.around(address);
    if (near) return near;
    const addresses = new Float64Array(this.count);
    for (let index = 0; index < this.count; index++) addresses[index] = this.place(index);
    this.order = orderOf(addresses);
    return this.order;
  }

  /** Those that start at or below an address, going down, until `enough`. */
  below(address: Address, enough: (start: Address, seen: number) => boolean): ElfSymbol[] {
    const { keys, indexes } = this.sorted(address);
    const found: ElfSymbol[] = [];
    const last = lastAtMost(keys, address);
    for (let at = last; at >= 0 && !enough(keys[at]!, last - at); at--) {
      const symbol = this.symbol(indexes[at]!);
      if (symbol) found.push(symbol);
    }
    return found;
  }
}

/** Lower is better: a function over a label, a public name over an internal alias. */
function rank({ kind, binding, exported, hidden, name }: ElfSymbol): number {
  const underscores = name.startsWith("_Z") ? 0 : Math.min(name.search(/[^_]|$/), 3);
  return (
    (kind === "label" ? 64 : 0) +
    (exported ? 0 : 32) +
    (hidden ? 16 : 0) +
    underscores * 4 +
    (binding === "local" ? 2 : binding === "weak" ? 1 : 0)
  );
}

function byRank(a: ElfSymbol, b: ElfSymbol): number {
  return rank(a) - rank(b) || a.name.length - b.name.length;
}

/** Drops what an earlier table had, and .symtab's unversioned twin of a versioned symbol. */
function distinct(symbols: readonly ElfSymbol[]): ElfSymbol[] {
  const seen = new Set<string>();
  return symbols.filter(({ name, address, version }) => {
    const key = `${address} ${name}`;
    if (seen.has(version ? `${key}@${version}` : key)) return false;
    seen.add(key);
    if (version) seen.add(`${key}@${version}`);
    return true;
  });
}

export class SymbolIndex implements Symbols {
  private readonly tables: readonly Table[];
  private searches = 0;
  private everything: readonly ElfSymbol[] | undefined;
  private byName: Map<string, ElfSymbol[]> | undefined;
  private readonly byAddress = new Map<Address, readonly ElfSymbol[]>();

  /** @param tables .dynsym first */
  constructor(
    private readonly elf: Elf,
    tables: readonly SymbolTable[],
  ) {
    this.tables = tables.map((table) => new Table(table));
  }

  named(name: string): readonly ElfSymbol[] {
    if (++this.searches > SEARCHES) this.byName ??= groupBy(this.all(), (symbol) => symbol.name);
    if (this.byName) return this.byName.get(name) ?? [];
    const needle = Buffer.from(name);
    const found = this.tables.flatMap((table) => {
      const { strings } = table.source;
      const starts = findAll(strings, needle).filter((at) => [0, 0x40].includes(strings[at + needle.length]!));
      return table.withNames(starts, starts);
    });
    return distinct(found.filter((symbol) => symbol.name === name));
  }

  containing(text: string): readonly ElfSymbol[] {
    if (text === "") return this.all();
    const found = this.tables.flatMap((table) => {
      const { strings } = table.source;
      const places = findAll(strings, Buffer.from(text));
      const firsts = places.map((at) => strings.lastIndexOf(0, at) + 1);
      return table.withNames(firsts, places);
    });
    return distinct(found.filter(({ name }) => name.includes(text)));
  }

  at(address: Address): readonly ElfSymbol[] {
    let found = this.byAddress.get(address);
    if (!found) {
      found = distinct(this.tables.flatMap((table) => table.below(address, (start) => start < address))).sort(byRank);
      if (found.length > 0) this.byAddress.set(address, found);
    }
    return found;
  }

  covering(address: Address): ElfSymbol | undefined {
    let near: ElfSymbol[] = [];
    for (const most of [1, NESTING]) {
      near = [];
      for (const table of this.tables) near.push(...table.below(address, (_, seen) => seen >= most));
      near.sort((a, b) => b.address - a.address);
      const sized = near.find((symbol) => address < symbol.address + symbol.size);
      if (sized) return this.at(sized.address).find((symbol) => address < symbol.address + symbol.size);
    }
    const nearest = near[0] && this.at(near[0].address);
    if (!nearest?.[0] || nearest.some(({ size }) => size > 0)) return undefined;
    const section = this.elf.sectionAt(address);
    return section && section === this.elf.sectionAt(nearest[0].address) ? nearest[0] : undefined;
  }

  after(address: Address): Address | undefined {
    const starts = this.tables.map((table) => {
      const { keys } = table.sorted(address);
      return keys[lastAtMost(keys, address) + 1] ?? Infinity;
    });
    const next = Math.min(...starts);
    return next === Infinity ? undefined : next;
  }

  all(): readonly ElfSymbol[] {
    if (!this.everything) {
      const found = this.tables.flatMap((table) => table.withNames([0], [table.source.strings.length]));
      const unique = this.tables.length > 1 ? distinct(found) : found;
      const { indexes } = orderOf(unique.map(({ kind, address }) => (kind === "tls" ? Infinity : address)));
      this.everything = Array.from(indexes, (index) => unique[index]!);
    }
    return this.everything;
  }
}
