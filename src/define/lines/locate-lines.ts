/** The spots of source lines, named by their function or their file, and by number or by text. */

import path from "node:path";
import type { Binary } from "../../binary/binary.ts";
import type { Die, LineRow } from "../../binary/dwarf/types.ts";
import type { Address } from "../../model/address.ts";
import { SondeError } from "../../model/errors.ts";
import { isGlob } from "../../model/glob.ts";
import { addToGroup } from "../../model/groups.ts";
import type { SourcePosition } from "../../model/probe.ts";
import { InlineEntries } from "../functions/inline-entries.ts";
import {
  declarationOf,
  enclosingFunction,
  entryOf,
  hostOf,
  type Instance,
  inlinedIn,
  isInlined,
  nameAt,
  spotOf,
} from "../functions/instance.ts";
import { isSplitOff } from "../functions/names.ts";
import { linesMatching, readSourceLines, sourceMatcher } from "../source-text.ts";
import type { LocateOptions, Spot } from "../spot.ts";
import { callOf, ownersOf, type RowOwners } from "./owners.ts";
import { passesOf } from "./passes.ts";

const NEARBY_LINES = 20;

/** A point that names nothing with code, in a file or a function that is there. */
export class NoCodeError extends SondeError {}

export class LineLocator {
  private readonly inlineEntries: InlineEntries;
  private readonly matching = new Map<string, ReadonlySet<number>>();

  constructor(
    private readonly binary: Binary,
    private readonly at: SourcePosition,
    private readonly options: LocateOptions,
  ) {
    this.inlineEntries = new InlineEntries(binary);
  }

  /** @param instances all code of one function, its split-off parts too */
  inFunction(instances: readonly Instance[]): Spot[] {
    const names = new Map(instances.map(({ die, name }) => [die, name]));
    const spots: Spot[] = [];
    const offered: number[] = [];
    const done = new Set<string>();
    for (const { die } of instances) {
      const { file, line: declLine } = die ? declarationOf(die) : {};
      if (!die || !declLine) continue;
      const host = hostOf(die);
      const key = `${host.entry} ${file}:${declLine}`;
      if (done.has(key)) continue;
      done.add(key);
      const owners = ownersOf(host);
      const rows = owners.textOf(die);
      for (const row of rows) offered.push(row.line - declLine);
      const wanted = rows.filter((row) => this.wants(row, declLine, host));
      const isWanted = (caller: Die, file: string, line: number) =>
        names.has(caller) && this.wants({ file, line }, declLine, host);
      for (const spot of [...this.spotsOf(owners, wanted), ...this.atInlinedCalls(host, isWanted)]) {
        if (names.has(spot.die)) spots.push({ ...spot, function: names.get(spot.die)! });
      }
    }
    if (spots.length === 0) throw this.noCode(instances[0]!.name, offered);
    return spots;
  }

  /** Nothing if no code comes from such a file. */
  inFile(source: string): Spot[] | undefined {
    const { dwarf } = this.binary;
    const isSource = sourceMatcher(source);
    const units = isGlob(source) ? dwarf?.units() : dwarf?.unitsWithFile(path.basename(source));
    const offered: number[] = [];
    const byHost = new Map<Die, LineRow[]>();
    for (const unit of units ?? []) {
      let host: Die | undefined;
      const files = new Set(unit.lines.files.filter(isSource));
      for (const row of files.size > 0 ? unit.lines.rows() : []) {
        if (!files.has(row.file)) continue;
        offered.push(row.line);
        const wanted = this.wants(row, 0, unit.root);
        // The function that has a line with no row is among those with a row nearby.
        const near = this.at.kind === "pattern" || Math.abs(row.line - this.at.line) <= NEARBY_LINES;
        if (near && !host?.contains(row.address)) host = dwarf?.functionAt(row.address);
        if (near && host && !byHost.has(host)) byHost.set(host, []);
        if (wanted && host) byHost.get(host)?.push(row);
      }
    }
    if (offered.length === 0) return undefined;
    const spots = [...byHost].flatMap(([host, rows]) => [
      ...(rows.length > 0 ? this.spotsOf(ownersOf(host), ownRows(host, rows)) : []),
      ...this.atInlinedCalls(host, (_, file, line) => isSource(file) && this.wants({ file, line }, 0, host)),
    ]);
    if (spots.length === 0) throw this.noCode(source, offered);
    return spots;
  }

  private wants({ file, line }: Pick<LineRow, "file" | "line">, base: number, { unit }: Die): boolean {
    const { at } = this;
    if (at.kind === "line") return line === base + at.line;
    // Every line matches, so the source need not be at hand.
    if (at.pattern === "*") return line > 0;
    const read = () => linesMatching(readSourceLines(file, unit.directory, this.options.sourceRoot), at.pattern);
    const lines = this.matching.get(file) ?? new Set(read());
    this.matching.set(file, lines);
    return lines.has(line);
  }

  private spotsOf(owners: RowOwners, wanted: readonly LineRow[]): Spot[] {
    const calls = new Map<Die, LineRow[]>();
    // The rows of a line that has statements, and are none themselves, are strays that the compiler moved.
    const stated = new Set(wanted.filter((row) => row.statement).map((row) => row.line));
    for (const row of wanted) {
      if (!row.statement && (stated.has(row.line) || !hasCode(owners, row))) continue;
      const call = callOf(owners.ownerOf(row));
      addToGroup(calls, call, row);
    }
    return [...calls].flatMap(([call, all]) =>
      [...new Set(all.map((row) => row.line))].flatMap((line) => {
        if (line === declarationOf(call).line) return this.entriesOf(call);
        const rows = all.filter((row) => row.line === line);
        // Where lines are interleaved, so is the function's prologue.
        const prologue = owners.style === "mixed" ? declarationOf(call).line : line;
        const isOutside = (row: LineRow) => row.line > 0 && ![line, prologue].includes(owners.lineIn(call, row) ?? 0);
        const marked = owners.style === "marked" && stated.has(line);
        const region = { owners, rows, isOutside, marked, place: { within: call, line } };
        return passesOf(this.binary, region).map(({ row, address, reentries, inexact }) => ({
          inexact,
          ...this.pointIn(owners.ownerOf(row), address, row.file, line),
          ...(address === row.address && { view: row.view }),
          ...(reentries && { reentries }),
        }));
      }),
    );
  }

  /** A line that only calls an inlined function may have no row. It is then passed where that is entered. */
  private atInlinedCalls(host: Die, isWanted: (caller: Die, file: string, line: number) => boolean): Spot[] {
    const firsts = new Map<Die, Map<number, Die>>();
    for (const copy of inlinedIn(host)) {
      const { callFile = "", callLine = 0, entry } = copy;
      const caller = enclosingFunction(copy.parent)!;
      if (entry === undefined || callOf(copy) !== copy || !isWanted(caller, callFile, callLine)) continue;
      if (callLine === declarationOf(caller).line) continue;
      if (
        ownersOf(host).rows.some(
          (row) => row.line === callLine && callOf(ownersOf(host).ownerOf(row)) === callOf(caller),
        )
      )
        continue;
      const lines = firsts.get(caller) ?? new Map<number, Die>();
      if (entry < (lines.get(callLine)?.entry ?? Infinity)) firsts.set(caller, lines.set(callLine, copy));
    }
    return [...firsts].flatMap(([caller, lines]) =>
      [...lines].flatMap(([line, copy]) =>
        this.entriesOf(copy).map(({ address, reentries, inexact }) => ({
          inexact,
          ...this.pointIn(caller, address, copy.callFile!, line),
          ...(reentries && { reentries }),
        })),
      ),
    );
  }

  private pointIn(die: Die, address: Address, file: string, line: number): Spot {
    const name = nameAt(this.binary, address, die);
    return {
      kind: "point",
      address,
      file,
      line,
      die,
      ...(name && { function: name }),
      ...(isInlined(die) && { inlined: true }),
    };
  }

  /** The line that declares a function stands for its entry. */
  private entriesOf(die: Die): Spot[] {
    const { binary } = this;
    const entry = entryOf(binary, die);
    if (entry === undefined) return [];
    const instance = { name: nameAt(binary, entry, die) ?? "", entry, die };
    if (isInlined(die)) return this.inlineEntries.spotsOf(instance);
    return binary.symbols.at(entry).some(({ name }) => isSplitOff(name, binary.go)) ? [] : [spotOf(instance, "entry")];
  }

  private noCode(where: string, offered: readonly number[]): SondeError {
    const { at } = this;
    if (at.kind === "pattern") {
      const next = "A pattern must match a whole line, so start and end it with *.";
      return new NoCodeError(`no line of ${where} that has code matches ${at.pattern}`, next);
    }
    const byDistance = [...new Set(offered)].sort((a, b) => Math.abs(a - at.line) - Math.abs(b - at.line));
    const near = byDistance
      .filter((line) => line >= 0 && line !== at.line)
      .slice(0, 4)
      .sort((a, b) => a - b);
    const next =
      near.length > 0
        ? `The nearest lines with code are ${near.map((line) => `${where}:${line}`).join(", ")}.`
        : undefined;
    return new NoCodeError(`line ${at.line} of ${where} has no code`, next);
  }
}

/** A walk knows rows by their identity, and each question to a line table makes new ones. */
function ownRows(host: Die, rows: readonly LineRow[]): LineRow[] {
  const keys = new Set(rows.map(({ address, view }) => `${address} ${view}`));
  const lines = new Set(rows.map(({ line }) => line));
  return ownersOf(host).rows.filter(({ address, view, line }) => lines.has(line) && keys.has(`${address} ${view}`));
}

/** gcc ends a stretch of code with one more row of its line, which the next instruction's row follows at once. */
function hasCode(owners: RowOwners, row: LineRow): boolean {
  return owners.rowsAt(row.address).at(-1) === row;
}
