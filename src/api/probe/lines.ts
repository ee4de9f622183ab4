/** Source text with the lines that can be probed, for `sonde probe -L`. */
import path from "node:path";
import type { Binary } from "../../binary/binary.ts";
import type { Unit } from "../../binary/dwarf/types.ts";
import { hostOf } from "../../define/functions/instance.ts";
import { RowOwners } from "../../define/lines/owners.ts";
import { instancesOf } from "../../define/locate.ts";
import { findSource, readSourceLines, sourceMatcher } from "../../define/source-text.ts";
import type { FunctionPoint } from "../../model/probe.ts";
import { parseLineRange } from "../../syntax/line-range.ts";
import { ProbeFailure, parsed } from "./failure.ts";
import type { ProbeText } from "./index.ts";
import { type ProbeContext, ProbeSubjects } from "./subject.ts";

export interface SourceListing {
  readonly function?: string;
  /** Where the text was read. */
  readonly file: string;
  /** The `number` of the first line. */
  readonly first: number;
  /** `number` is what a probe says: in a function, it counts from the line that declares it. */
  readonly lines: readonly {
    readonly line: number;
    readonly number: number;
    readonly probeable: boolean;
    readonly text: string;
  }[];
}

/** perf shows this many lines after the last one that can be probed. */
const TRAILING_LINES = 3;

interface Code {
  readonly function?: string;
  readonly file: string;
  readonly unit: Unit;
  /** The line that counts as 0. */
  readonly base: number;
  readonly lines: Set<number>;
}

/** One for each function of that name. */
function functionCode(binary: Binary, point: FunctionPoint): Code[] {
  const found = new Map<string, Code>();
  for (const { name, die } of instancesOf(binary, point).instances) {
    const { declFile: file, declLine: base } = die ?? {};
    if (!die || !file || !base) continue;
    const code = found.get(`${file}:${base}`) ?? { function: name, file, base, unit: die.unit, lines: new Set([base]) };
    found.set(`${file}:${base}`, code);
    const owners = new RowOwners(hostOf(die));
    for (const row of owners.textOf(die)) code.lines.add(row.line);
  }
  return [...found.values()];
}

function fileCode(binary: Binary, source: string): Code[] {
  const found = new Map<string, Code>();
  const isSource = sourceMatcher(source);
  for (const unit of binary.dwarf?.unitsWithFile(path.basename(source)) ?? []) {
    const files = new Set(unit.lines.files.filter(isSource));
    for (const { file, line } of unit.lines.rows().filter((row) => files.has(row.file))) {
      if (!found.get(file)?.lines.add(line)) found.set(file, { file, unit, base: 0, lines: new Set([line]) });
    }
  }
  return [...found.values()];
}

export function listLines({ text, scope }: ProbeText, context: ProbeContext): SourceListing[] {
  const range = parsed(parseLineRange, text);
  const { binary } = new ProbeSubjects(context).open(scope);
  if (!binary.dwarf) throw new ProbeFailure("ENOENT", `${binary.name} has no debug information.`, binary.debugAdvice());
  const codes = range.function ? functionCode(binary, range.function) : fileCode(binary, range.source ?? "");
  const listings = codes.flatMap(({ file, unit, base, lines, ...label }): SourceListing[] => {
    const start = Math.max(1, base + range.first);
    const last = [...lines].reduce((most, line) => (line <= base + range.last ? Math.max(most, line) : most), 0);
    if (last < start) return [];
    const end = range.last === Infinity ? last + TRAILING_LINES : base + range.last;
    const found = findSource(file, unit.directory, context.sourceRoot);
    const shown = readSourceLines(file, unit.directory, context.sourceRoot).slice(start - 1, end);
    const numbered = shown.map((text, at) => ({
      line: start + at,
      number: start + at - base,
      probeable: lines.has(start + at),
      text,
    }));
    return [{ ...label, file: found, first: start - base, lines: numbered }];
  });
  if (listings.length === 0) throw new ProbeFailure("ENOENT", "Specified source line is not found.");
  return listings;
}
