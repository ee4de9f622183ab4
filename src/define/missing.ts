/** The error for a point that no file has, with what was probably meant. */

import path from "node:path";
import type { Binary } from "../binary/binary.ts";
import { formatAddress } from "../model/address.ts";
import { SondeError } from "../model/errors.ts";
import { groupBy } from "../model/groups.ts";
import { didYouMean, nearest } from "../model/nearest.ts";
import type { FunctionPoint, Point } from "../model/probe.ts";
import { instancesNamed, isFunctionSymbol } from "./functions/find.ts";
import { isMangled, lastPart, nameOfDie, nameOfSymbol, splitSignature, withoutGenerics } from "./functions/names.ts";

/** Demangling more names than this would make an error slow, and so would reading more units' line tables. */
const DEMANGLE_LIMIT = 50_000;
const UNIT_LIMIT = 200;

/** @param searched the program first; `elsewhere` names what was searched besides it */
export function missingPoint(searched: readonly Binary[], point: Point, elsewhere = ""): SondeError {
  const [first] = searched;
  const where = `${first?.name ?? "the target"}${elsewhere}`;
  const advice = first && !first.dwarf && point.kind !== "marker" ? first.debugAdvice() : undefined;
  switch (point.kind) {
    case "function":
      return missingFunction(searched, point, where, advice);
    case "source": {
      const cause = advice ? `there is no debug information for ${point.source}` : `no code comes from ${point.source}`;
      return new SondeError(`${cause} in ${where}`, advice ?? didYouMean(nearestFiles(first, point.source)));
    }
    case "address":
      return new SondeError(
        `there is no code at ${formatAddress(point.address)} in ${first?.name}`,
        "Give the address as linked, as nm and objdump show it.",
      );
    case "marker": {
      const wanted = `%sdt_${point.provider}:${point.name}`;
      const known = searched.flatMap(({ markers }) => markers.map(({ provider, name }) => `%sdt_${provider}:${name}`));
      const next = didYouMean(nearest(wanted, known)) ?? `List its markers: sonde list -x ${first?.name} '%*'`;
      return new SondeError(`there is no marker ${wanted} in ${where}`, next);
    }
  }
}

/** Headers are named only in line tables, which are read if no unit's own name is near. */
function nearestFiles(binary: Binary | undefined, source: string): string[] {
  const units = binary?.dwarf?.units() ?? [];
  const among = (files: readonly string[]) =>
    nearest(path.basename(source), new Set(files.map((file) => path.basename(file))));
  const own = among(units.map(({ name }) => name));
  return own.length > 0 ? own : among(units.slice(0, UNIT_LIMIT).flatMap(({ lines }) => lines.files));
}

function missingFunction(
  searched: readonly Binary[],
  point: FunctionPoint,
  where: string,
  advice?: string,
): SondeError {
  const { name, glob, source } = point;
  const [first] = searched;
  const list = first && `List its functions: sonde list -x ${first.name}`;
  const bare = splitSignature(name).name;
  const namesakes = first && (source || bare !== name) ? instancesNamed(first, source ? name : bare) : [];
  if (source && namesakes.length > 0) {
    const files = new Set(namesakes.flatMap(({ die, symbol }) => die?.declFile ?? symbol?.version ?? []));
    const next = files.size > 0 ? `It is in ${[...files].slice(0, 8).join(", ")}.` : advice;
    return new SondeError(`there is no function ${name} from ${source} in ${where}`, next);
  }
  if (namesakes.length > 0) {
    const known = namesakes.map(({ symbol, die }) => (symbol ? nameOfSymbol(symbol.name, false) : nameOfDie(die!)));
    const signatures = new Set(known.map((one) => `"${one.name}${one.parameters ?? ""}"`));
    return new SondeError(`there is no function ${name} in ${where}`, didYouMean([...signatures].slice(0, 8)));
  }
  if (glob && !name.includes("(*")) return new SondeError(`no function matches ${name} in ${where}`, advice ?? list);
  if (first?.symbols.named(name).some(({ kind }) => kind === "object" || kind === "tls")) {
    return new SondeError(`${name} is a variable, not a function`, `Read it at a function, as in 'main ${name}'.`);
  }
  if (name.includes(".") && first?.dwarf?.unitsWithFile(name).length) {
    return new SondeError(
      `${name} is a file, not a function`,
      `Name a line, ${name}:LINE, or its functions, '*@${name}'.`,
    );
  }
  const steps = [didYouMean(nearestFunctions(searched, bare)), advice && `It may be static or inlined. ${advice}`];
  return new SondeError(`there is no function ${name} in ${where}`, steps.filter(Boolean).join("\n") || list);
}

function nearestFunctions(searched: readonly Binary[], wanted: string): string[] {
  const part = lastPart(wanted);
  // One slip leaves a half of the name whole, so symbols that have one are demangled first.
  const halves = [part.slice(0, part.length >> 1), part.slice(part.length >> 1)];
  const isLikelier = (name: string): boolean => halves.some((half) => name.includes(half));
  let demangled = 0;
  const names = searched.map((binary) => {
    const symbols = binary.symbols.all().filter((symbol) => isFunctionSymbol(binary, symbol));
    const byLikelihood = groupBy(symbols, ({ name }) => isLikelier(name));
    const affordable = [true, false]
      .flatMap((likelier) => byLikelihood.get(likelier) ?? [])
      .filter(({ name }) => !isMangled(name) || demangled++ < DEMANGLE_LIMIT);
    return affordable.map(({ name }) => withoutGenerics(nameOfSymbol(name, binary.go).name));
  });
  // An inlined function has no symbol, but is likely to start or end as the name does.
  const similar = (name: string) =>
    Math.abs(name.length - part.length) < 3 && (name[0] === part[0] || name.at(-1) === part.at(-1));
  const find = (candidates: readonly string[]): string[] => {
    const close = nearest(wanted, candidates);
    if (close.length > 0) return close;
    const parts = new Map(candidates.filter((name) => name.includes("::")).map((name) => [lastPart(name), name]));
    // A name in another scope is no likely slip, unless only the scope differs.
    const isLikely = (near: string) => part === wanted || near === part;
    return nearest(part, parts.keys()).flatMap((near) => (isLikely(near) ? [parts.get(near)!] : []));
  };
  const own = find(names[0] ?? []);
  if (own.length > 0) return own;
  const inlined = searched[0]?.dwarf?.functionsWhere(similar).map((die) => die.qualifiedName ?? "") ?? [];
  return find([...inlined, ...names.slice(1).flat()]);
}
