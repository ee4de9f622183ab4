/** Finds all code of the functions that a name or a glob means, from symbols and debug information together. */
import type { Binary } from "../../binary/binary.ts";
import type { Die } from "../../binary/dwarf/types.ts";
import type { ElfSymbol } from "../../binary/elf/types.ts";
import type { Address } from "../../model/address.ts";
import { globMatcher, literalsOf } from "../../model/glob.ts";
import { entryOf, type Instance, isInlined } from "./instance.ts";
import {
  canonical,
  type FunctionName,
  isMangled,
  isPadding,
  lastPart,
  nameOfDie,
  nameOfSymbol,
  spellingsOf,
  splitSignature,
  withoutClone,
} from "./names.ts";

/** How well a spelling answers a query. Only the best answers count, so `f` is `ns::f` only if there is no `::f`. */
const Match = { none: 0, tail: 1, whole: 2 } as const;

/** A name or a glob that starts so must match from the outermost scope. */
const ROOT = /^::/;

interface Query {
  readonly rate: (spelling: string) => number;
  /** Whether spellings with parameters count, and whether mangled names do. */
  readonly signatures: boolean;
  readonly mangled: boolean;
}

/** Words that a demangler prints, and that need not be in the symbol. */
const UNSPELT = `std allocator basic_string basic_istream basic_ostream basic_iostream char_traits operator closure lambda
  unsigned short long float double bool void const volatile wchar_t char8_t char16_t char32_t __int128 nullptr
  impl dyn mut str usize isize u8 u16 u32 u64 u128 i8 i16 i32 i64 i128 f32 f64`;

/** `std`, and those of its classes that a mangled name gives as two letters, such as `So`. */
const ABBREVIATED = /^(?:std|allocator|(?:basic_)?(?:string|istream|ostream|iostream))$/;

/** What debug information calls the functions that Rust's symbols call `{{closure}}`. */
const RUST_CLOSURE = /^\{(?:\{closure|(?:closure|async_\w+)#)/;

export function isFunctionSymbol(binary: Binary, { kind, address }: ElfSymbol): boolean {
  return kind === "function" || kind === "ifunc" || (kind === "label" && binary.elf.isCode(address));
}

/** @param quick leaves out what only debug information knows, so that none is opened in vain */
export function instancesNamed(binary: Binary, text: string, quick = false): Instance[] {
  const query = text.replace(ROOT, "");
  const { symbols, go } = binary;
  if (withoutClone(query, go) !== query) {
    const named = symbols.named(query).filter((symbol) => isFunctionSymbol(binary, symbol));
    const instances = named.map((symbol) => ({ name: query, entry: symbol.address, symbol }));
    if (named.length > 0) return quick ? instances : joined(binary, instances, []);
  }
  const { name, parameters = "" } = splitSignature(query);
  const wanted = canonical(name + parameters);
  const tails = ROOT.test(text) ? [] : (go ? [".", "/", "::"] : ["::"]).map((mark) => mark + wanted);
  const rate = (spelling: string): number => {
    if (spelling === wanted) return Match.whole;
    return tails.some((tail) => spelling.endsWith(tail)) ? Match.tail : Match.none;
  };
  const asked: Query = { rate, signatures: parameters !== "", mangled: isMangled(query) };
  const part = lastPart(name);
  const near = candidateSymbols(binary, name, part);
  const fromSymbols = rateSymbols(binary, near, asked);
  const dwarf = quick ? undefined : binary.dwarf;
  const keys = new Set(go ? [query, ...fromSymbols.map(({ instance }) => instance.name)] : [part]);
  const named = (key: string) =>
    key === "{{closure}}" ? dwarf?.functionsWhere((own) => RUST_CLOSURE.test(own)) : dwarf?.functionsNamed(key);
  const dies = [...keys].flatMap((key) => named(key) ?? []);
  // Go describes a function by its package's whole path, and one that is always inlined has no symbol to give that.
  if (go && dwarf && dies.length + fromSymbols.length === 0) {
    dies.push(...dwarf.functionsWhere((own) => rating({ name: own }, asked) > 0));
  }
  const known = new Set(fromSymbols.map(({ instance }) => instance.entry));
  const others = dies.filter((die) => isInlined(die) || !known.has(die.entry!));
  const matched = best([...fromSymbols, ...rateDies(binary, others, asked)]);
  return quick ? matched : withCopies(binary, joined(binary, matched, dies), dies, keys);
}

export function instancesMatching(binary: Binary, text: string, quick = false): Instance[] {
  const glob = text.replace(ROOT, "");
  const matches = globMatcher(canonical(glob));
  const matchesTail = ROOT.test(text) ? () => false : globMatcher(`*::${canonical(glob)}`);
  const rate = (spelling: string): number =>
    matches(spelling) ? Match.whole : spelling.includes("::") && matchesTail(spelling) ? Match.tail : Match.none;
  const asked: Query = { rate, signatures: glob.includes("("), mangled: isMangled(glob) };
  const words = /[<({ ]|operator/.test(glob) ? [] : literalsOf(glob).flatMap((run) => run.match(/[A-Za-z_]\w*/g) ?? []);
  const [word = ""] = words.filter((one) => !UNSPELT.includes(one)).sort((a, b) => b.length - a.length);
  const fromSymbols = rateSymbols(
    binary,
    binary.symbols.containing(word).filter(({ name }) => !isPadding(name)),
    asked,
  );
  const dwarf = quick ? undefined : binary.dwarf;
  const scoped = dwarf?.units().some(({ language }) => language === "c++" || language === "rust");
  // A name in a scope can match by its scope's name, but it must still end as the glob does.
  const ending = /[\w$]*$/.exec(glob)![0];
  const mayMatch = (name: string, die: Die): boolean =>
    name.includes(ending) && (name.includes(word) || (die.linkageName ?? die.qualifiedName ?? "").includes(word));
  const dies = dwarf?.functionsWhere(scoped ? mayMatch : matches) ?? [];
  const matched = best([...fromSymbols, ...rateDies(binary, dies, asked)]);
  return quick ? matched : joined(binary, matched, dies);
}

/** The symbols that could have a name, found without demangling any. */
function candidateSymbols({ symbols, go }: Binary, name: string, part: string): readonly ElfSymbol[] {
  const isOperator = /^operator(?![\w$])/.test(part);
  const words = (isOperator ? lastPart(name.replace(/(?:::)?\boperator\b.*/s, "")) : part).match(/[\p{L}\p{N}_$]+/gu);
  const word = words?.at(-1);
  if (word === undefined) return symbols.containing("_Z");
  const counted = `${Buffer.byteLength(word)}${word.startsWith("_") ? "" : word}`;
  const abbreviated = ABBREVIATED.test(word) ? symbols.containing("_Z") : [];
  // Where a class is only a type, its name ends a nested name. Before a member's own name, it does not.
  const isClass = isOperator || lastPart(name.replace(/::[^:]*$/, "")) === word;
  const member = name.includes("::") && isClass && !word.startsWith("_") ? `${counted}E` : undefined;
  const spelt = symbols.containing(word).filter(({ name: raw }) => {
    if (isMangled(raw)) return (member ? raw.replaceAll(member, "") : raw).includes(counted) || isMangled(word);
    return go || raw.startsWith(name);
  });
  return [...spelt, ...abbreviated.filter(({ name: raw }) => /^_Z(?:T[hv][\dn_]+)?(?:NK?S[absiod]|St\D)/.test(raw))];
}

interface Rated {
  readonly rating: number;
  readonly instance: Instance;
}

function rating(name: FunctionName, { rate, signatures }: Query): number {
  return Math.max(...spellingsOf(name, signatures).map(rate));
}

function rateSymbols(binary: Binary, symbols: readonly ElfSymbol[], query: Query): Rated[] {
  const rated: Rated[] = [];
  for (const symbol of symbols) {
    if (!isFunctionSymbol(binary, symbol)) continue;
    const name = nameOfSymbol(symbol.name, binary.go);
    const score = Math.max(rating(name, query), query.mangled ? query.rate(withoutClone(symbol.name, binary.go)) : 0);
    if (score > 0) rated.push({ rating: score, instance: { name: name.name, entry: symbol.address, symbol } });
  }
  return rated;
}

function rateDies(binary: Binary, dies: readonly Die[], query: Query): Rated[] {
  const known = new Map<Die, { name: string; score: number }>();
  const rateDie = (die: Die) => {
    const name = nameOfDie(die);
    const described = die.qualifiedName ?? name.name;
    const scores = [rating(name, query), described === name.name ? 0 : rating({ name: described }, query)];
    return { name: name.name, score: Math.max(...scores, query.mangled ? query.rate(die.linkageName ?? "") : 0) };
  };
  return dies.flatMap((die) => {
    const { name, score } = known.get(die.origin) ?? rateDie(die);
    known.set(die.origin, { name, score });
    const entry = score > 0 ? entryOf(binary, die) : undefined;
    return entry === undefined ? [] : [{ rating: score, instance: { name, entry, die } }];
  });
}

function best(rated: readonly Rated[]): Instance[] {
  const top = rated.some((one) => one.rating === Match.whole) ? Match.whole : Match.tail;
  return rated.filter((one) => one.rating === top).map((one) => one.instance);
}

/** Makes one instance of all the symbols and the subprogram at one address. */
function joined(binary: Binary, instances: readonly Instance[], dies: readonly Die[]): Instance[] {
  const startsOf = (die: Die) => (isInlined(die) ? [] : [die.entry, ...die.ranges.map(({ start }) => start)]);
  const described = new Map(dies.flatMap((die) => startsOf(die).map((start) => [start, die] as const)));
  const bodies = new Map<Address, Instance>();
  const copies = new Map<Die, Instance>();
  for (const instance of instances) {
    const { die, entry } = instance;
    const other = bodies.get(entry);
    if (die && isInlined(die)) copies.set(die, instance);
    else if (!other) bodies.set(entry, instance);
    else if (!die && isBetterName(instance, other)) bodies.set(entry, { ...other, ...instance });
    else bodies.set(entry, { ...instance, ...other });
  }
  const completed = [...bodies.values()].map((instance) => {
    const { entry } = instance;
    const symbol = instance.symbol ?? binary.symbols.at(entry)[0];
    const found = instance.die ?? described.get(entry) ?? binary.dwarf?.functionAt(entry);
    const die =
      found && (found.entry === entry || found.ranges.some(({ start }) => start === entry)) ? found : undefined;
    return { name: instance.name, entry, symbol, die };
  });
  return [...completed, ...copies.values()];
}

/** Of aliases, the one that callers use. */
function isBetterName(one: Instance, other: Instance): boolean {
  const score = ({ name, symbol }: Instance) => (symbol?.exported ? 100 : 0) - /^_*/.exec(name)![0].length;
  return score(one) > score(other);
}

/** Adds the copies of functions that matched only by their symbol: by an alias, or by a signature. */
function withCopies(binary: Binary, instances: Instance[], dies: readonly Die[], keys: Set<string>): Instance[] {
  const taken = new Set(instances.map(({ die }) => die));
  const origins = new Set<Die>();
  const copies: Instance[] = [];
  for (const { die, symbol, name } of instances) {
    if (!die?.name || !symbol || symbol.kind === "ifunc" || origins.has(die.origin)) continue;
    origins.add(die.origin);
    const sameName = keys.has(lastPart(die.name));
    // A local or mangled symbol at another function's address comes from merging equal code, and is no alias.
    if (!sameName && (symbol.binding === "local" || isMangled(symbol.name))) continue;
    for (const other of sameName ? dies : (binary.dwarf?.functionsNamed(die.name) ?? [])) {
      const entry = other.origin === die.origin && !taken.has(other) ? entryOf(binary, other) : undefined;
      if (entry !== undefined) copies.push({ name, entry, die: other });
    }
  }
  return copies.length > 0 ? joined(binary, [...instances, ...copies], []) : instances;
}
