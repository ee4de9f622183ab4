/** The spots of source lines, named by their function or their file, and by number or by text. */
import path from "node:path";
import type { Binary } from "../../binary/binary.ts";
import type { Die, LineRow } from "../../binary/dwarf/types.ts";
import { SondeError } from "../../model/errors.ts";
import { isGlob } from "../../model/glob.ts";
import type { SourcePosition } from "../../model/probe.ts";
import { declarationOf, entryOf, hostOf, type Instance, isInlined, nameAt } from "../functions/instance.ts";
import { linesMatching, readSourceLines, sourceMatcher } from "../source-text.ts";
import type { LocateOptions, Spot } from "../spot.ts";
import { callOf, ownersOf, type RowOwners } from "./owners.ts";
import { passesOf } from "./passes.ts";

/** A point that names nothing with code, in a file or a function that is there. */
export class NoCodeError extends SondeError {}

export class LineLocator {
  private readonly matching = new Map<string, ReadonlySet<number>>();

  constructor(
    private readonly binary: Binary,
    private readonly at: SourcePosition,
    private readonly options: LocateOptions,
  ) {}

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
      for (const spot of this.spotsOf(owners, wanted)) {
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
      const files = new Set(unit.lines.files.filter(isSource));
      for (const row of files.size > 0 ? unit.lines.rows() : []) {
        if (!files.has(row.file)) continue;
        offered.push(row.line);
        const host = this.wants(row, 0, unit.root) ? dwarf?.functionAt(row.address) : undefined;
        if (host && !byHost.get(host)?.push(row)) byHost.set(host, [row]);
      }
    }
    if (offered.length === 0) return undefined;
    const spots = [...byHost].flatMap(([host, rows]) => this.spotsOf(ownersOf(host), rows));
    if (spots.length === 0) throw this.noCode(source, offered);
    return spots;
  }

  private wants({ file, line }: LineRow, base: number, { unit }: Die): boolean {
    const { at } = this;
    if (at.kind === "line") return line === base + at.line;
    const read = () => linesMatching(readSourceLines(file, unit.directory, this.options.sourceRoot), at.pattern);
    const lines = this.matching.get(file) ?? new Set(read());
    this.matching.set(file, lines);
    return lines.has(line);
  }

  private spotsOf(owners: RowOwners, wanted: readonly LineRow[]): Spot[] {
    const { binary } = this;
    const entry = entryOf(binary, owners.host);
    if (entry === undefined) return [];
    const calls = new Map<Die, LineRow[]>();
    // The rows of a line that has statements, and is none itself, are strays that the compiler moved.
    const stated = new Set(wanted.filter((row) => row.statement).map((row) => row.line));
    for (const row of wanted) {
      if (!row.statement && stated.has(row.line)) continue;
      const call = callOf(owners.ownerOf(row));
      if (!calls.get(call)?.push(row)) calls.set(call, [row]);
    }
    const { style } = owners;
    const texts = new Map<Die, LineRow[]>();
    return [...calls].flatMap(([call, all]) => {
      const text = texts.get(call.origin) ?? owners.textOf(call).filter((row) => row.statement);
      texts.set(call.origin, text);
      return [...new Set(all.map((row) => row.line))].flatMap((line) => {
        const rows = all.filter((row) => row.line === line);
        const others = text.filter((row) => row.line !== line);
        return passesOf(binary, { entry, rows, others, style }).map(({ row, reentries }): Spot => {
          const { address, file, view } = row;
          const die = owners.ownerOf(row);
          const [name, inlined] = [nameAt(binary, address, die), isInlined(die)];
          const optional = { ...(name && { function: name }), ...(inlined && { inlined }) };
          return {
            kind: "point",
            address,
            file,
            line,
            view,
            die,
            ...optional,
            ...(reentries.length > 0 && { reentries }),
          };
        });
      });
    });
  }

  private noCode(where: string, offered: readonly number[]): SondeError {
    const { at } = this;
    if (at.kind === "pattern") {
      const next = "a pattern must match a whole line, so start and end it with *";
      return new NoCodeError(`no line of ${where} that has code matches ${at.pattern}`, next);
    }
    const byDistance = [...new Set(offered)].sort((a, b) => Math.abs(a - at.line) - Math.abs(b - at.line));
    const near = byDistance
      .filter((line) => line >= 0 && line !== at.line)
      .slice(0, 4)
      .sort((a, b) => a - b);
    const next =
      near.length > 0
        ? `the nearest lines with code are ${near.map((line) => `${where}:${line}`).join(", ")}`
        : undefined;
    return new NoCodeError(`line ${at.line} of ${where} has no code`, next);
  }
}
