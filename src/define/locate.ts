/** From a POINT to its spots in one file. It needs no decoder, so it works on any architecture's files. */

import { commonEntry, fixedInstructionSize } from "../arch/entry.ts";
import { flowOf } from "../arch/x86/flow.ts";
import { isMarked, Mark } from "../arch/x86/piece.ts";
import type { Binary } from "../binary/binary.ts";
import { type Address, formatAddress } from "../model/address.ts";
import { SondeError } from "../model/errors.ts";
import { globMatcher, isGlob } from "../model/glob.ts";
import { addToGroup, groupBy } from "../model/groups.ts";
import type { Skipped } from "../model/plan.ts";
import type { AddressPoint, FunctionPoint, MarkerPoint, Point } from "../model/probe.ts";
import { instancesMatching, instancesNamed } from "./functions/find.ts";
import { InlineEntries } from "./functions/inline-entries.ts";
import { declarationOf, enclosingFunction, type Instance, isInlined, nameAt, spotOf } from "./functions/instance.ts";
import { mayBeExact } from "./functions/names.ts";
import { waysIn, withChoices } from "./functions/ways-in.ts";
import { LineLocator, NoCodeError } from "./lines/locate-lines.ts";
import { sourceMatcher } from "./source-text.ts";
import type { Located, LocateOptions, Spot } from "./spot.ts";

/** Nothing if the file has no such function, source file or marker. */
export function locate(binary: Binary, point: Point, options: LocateOptions = {}): Located | undefined {
  const exactly = (spots: Spot[] | undefined) => spots && { spots, skipped: [], glob: false };
  switch (point.kind) {
    case "function": {
      const addresses = addressesOf(binary, point);
      if (addresses)
        return addresses.length > 0 ? exactly(addresses.flatMap((one) => locateAddress(binary, one) ?? [])) : undefined;
      const found = locateFunction(binary, point, options);
      const { at, name, source } = point;
      if (found || source || !name.includes(".") || (at.kind !== "line" && at.kind !== "pattern")) return found;
      return exactly(new LineLocator(binary, at, options).inFile(name));
    }
    case "source":
      return (
        exactly(new LineLocator(binary, point.at, options).inFile(point.source)) ??
        (binary.go
          ? locateFunction(binary, { kind: "function", name: point.source, at: point.at }, options)
          : undefined)
      );
    case "address":
      return exactly(locateAddress(binary, point));
    case "marker":
      return locateMarkers(binary, point);
  }
}

/** An offset that need not stay in its function: from the kernel's `_text`, or to the entry that a return needs. */
function addressesOf(binary: Binary, { name, at }: FunctionPoint): AddressPoint[] | undefined {
  const isFar = at.kind === "return" || (at.kind === "offset" && name === "_text");
  if (!isFar || !at.offset) return undefined;
  const [kind, offset] = [at.kind === "return" ? "return" : "entry", at.offset] as const;
  return binary.symbols
    .named(name)
    .map(({ address }) => ({ kind: "address", address: address + offset, at: { kind } }));
}

/** All code of the functions that a point names, and whether it took a glob to find them. */
export function instancesOf(binary: Binary, point: FunctionPoint, quick = false) {
  const { name, glob, source } = point;
  const isSource = source === undefined ? undefined : sourceMatcher(source);
  const inSource = ({ die, entry }: Instance): boolean => {
    if (!isSource || binary.symbols.at(entry).some((one) => one.version === source && !isInlined(die))) return true;
    return die !== undefined && (isSource(die.declFile ?? "") || isSource(die.origin.unit.name));
  };
  const named = glob === undefined || mayBeExact(name) ? instancesNamed(binary, name, quick).filter(inSource) : [];
  if (named.length > 0 || glob === undefined) return { instances: named, glob: false };
  return { instances: instancesMatching(binary, glob, quick).filter(inSource), glob: true };
}

function locateFunction(binary: Binary, point: FunctionPoint, options: LocateOptions): Located | undefined {
  const { instances, glob } = instancesOf(binary, point);
  const { at } = point;
  const skipped: Skipped[] = [];
  const code = withChoices(binary, instances, skipped);
  const each = (list: readonly Instance[], find: (namesakes: Instance[]) => Spot[]) => {
    const groups = groupBy(list, (one) => (glob ? one.name : ""));
    return [...groups].flatMap(([name, namesakes]) => {
      try {
        return find(namesakes);
      } catch (error) {
        if (!glob || !(error instanceof SondeError)) throw error;
        // A pattern is a search, so it is no news that a function lacks it.
        if (at.kind !== "pattern" || !(error instanceof NoCodeError))
          skipped.push({ function: name, reason: error.message });
        return [];
      }
    });
  };
  let spots: Spot[];
  if (at.kind === "pattern" || (at.kind === "line" && at.line > 0)) {
    const lines = new LineLocator(binary, at, options);
    spots = each(code, (namesakes) => {
      if (namesakes.some(({ die }) => die && declarationOf(die).line)) return lines.inFunction(namesakes);
      throw new SondeError(
        `no debug information says where the lines of ${namesakes[0]!.name} are`,
        binary.debugAdvice(),
      );
    });
  } else if (at.kind === "offset" && at.offset > 0) {
    spots = each(waysIn(binary, code, skipped), (namesakes) => atOffset(binary, namesakes, at.offset, skipped));
  } else {
    spots = entriesOf(binary, waysIn(binary, code, skipped), at.kind === "return", skipped);
  }
  return spots.length > 0 || skipped.length > 0 ? { spots, skipped, glob } : undefined;
}

function entriesOf(binary: Binary, ways: readonly Instance[], returns: boolean, skipped: Skipped[]): Spot[] {
  const inlineEntries = new InlineEntries(binary);
  const lacking = new Map<string, Instance[]>();
  const spots = ways.flatMap((instance) => {
    if (!isInlined(instance.die)) return [spotOf(instance, returns ? "return" : "entry")];
    if (!returns) return inlineEntries.spotsOf(instance);
    addToGroup(lacking, instance.name, instance);
    return [];
  });
  for (const [name, copies] of lacking) {
    const host = nameAt(binary, copies[0]!.entry, undefined) ?? "another function";
    const where = copies.length > 1 ? `${host} and elsewhere, ${copies.length} times in all` : host;
    skipped.push({ function: name, reason: `it is inlined into ${where}, and an inlined copy has no return` });
  }
  return spots;
}

/** An offset is into a function's own body, and into an inlined copy only if it has none. */
function atOffset(binary: Binary, ways: readonly Instance[], offset: number, skipped: Skipped[]): Spot[] {
  const bodies = ways.filter(({ die }) => !isInlined(die));
  if (bodies.length > 0 && bodies.length < ways.length) {
    skipped.push({ function: ways[0]!.name, reason: "an offset does not apply to its inlined copies" });
  }
  return (bodies.length > 0 ? bodies : ways).map(({ name, entry, die, symbol }) => {
    const address = entry + offset;
    const end = symbol?.size ? entry + symbol.size : (binary.symbols.after(entry) ?? Infinity);
    if (symbol || !die ? address >= end : !die.contains(address)) {
      throw new SondeError(
        `${name}+${offset} is past the end of ${name}`,
        symbol && `It is ${end - entry} bytes long.`,
      );
    }
    checkBoundary(binary, address, (other) => `${name}+${other - entry}`);
    return pointAt(binary, address, name);
  });
}

function locateAddress(binary: Binary, { address, at }: AddressPoint): Spot[] | undefined {
  const symbol = binary.symbols.covering(address);
  if (binary.bytesAt(address, 1) ? !binary.elf.isCode(address) : !symbol) return undefined;
  checkBoundary(binary, address, formatAddress);
  const die = binary.dwarf?.functionAt(address);
  const start = die?.entry ?? symbol?.address ?? binary.frames.entryAt(address)?.start;
  const name = nameAt(binary, address, die);
  if (start !== undefined && [start, commonEntry(binary, start)].includes(address)) {
    return [spotOf({ name: name ?? formatAddress(address), entry: start, die }, at.kind)];
  }
  if (at.kind === "entry") return [pointAt(binary, address, name)];
  const next = start === undefined ? undefined : `The function there starts at ${formatAddress(start)}.`;
  throw new SondeError(`a return probe needs a function's entry, which ${formatAddress(address)} is not`, next);
}

function locateMarkers(binary: Binary, { provider, name }: MarkerPoint): Located | undefined {
  const [isProvider, isName] = [globMatcher(provider), globMatcher(name)];
  const spelt = (test: (text: string) => boolean, text: string) => test(text) || test(text.replaceAll("__", "-"));
  const spots = binary.markers
    .filter((marker) => isProvider(marker.provider) && spelt(isName, marker.name) && binary.elf.isCode(marker.address))
    .map((marker) => ({ ...pointAt(binary, marker.address), marker }));
  return spots.length > 0 ? { spots, skipped: [], glob: isGlob(name) } : undefined;
}

function pointAt(binary: Binary, address: Address, name?: string): Spot {
  const row = binary.dwarf?.lineAt(address);
  const die = enclosingFunction(binary.dwarf?.scopesAt(address)[0]);
  const label = name ?? nameAt(binary, address, die);
  return { kind: "point", address, ...(label && { function: label }), ...(row && { file: row.file, line: row.line }) };
}

/** A probe in the middle of an instruction would corrupt it. */
function checkBoundary(binary: Binary, address: Address, spell: (address: Address) => string): void {
  // The running kernel checks its own code, which no file here may hold.
  if (!binary.bytesAt(address, 1)) return;
  const size = fixedInstructionSize(binary);
  const piece = size ? undefined : flowOf(binary).pieceAt(address);
  if (!size && !piece) {
    const cause = `no symbol or call-frame information shows that an instruction starts at ${spell(address)}`;
    throw new SondeError(cause, binary.debugAdvice());
  }
  const starts = (at: Address) => (piece ? isMarked(piece, at, Mark.instruction) : at % size! === 0);
  if (starts(address)) return;
  const near = [-1, 1].flatMap((step) => {
    const found = Array.from({ length: 15 }, (_, distance) => address + step * (distance + 1)).find(starts);
    return found === undefined ? [] : [spell(found)];
  });
  const next = near.length > 0 ? `Use ${near.join(" or ")}.` : undefined;
  throw new SondeError(`${spell(address)} is not at the start of an instruction`, next);
}
