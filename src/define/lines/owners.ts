/** Says which function, and which inlined copy of it, each line-table row of a subprogram belongs to. */
import { At } from "../../binary/dwarf/constants.ts";
import type { Die, LineRow } from "../../binary/dwarf/types.ts";
import { enclosingFunction, inlinedIn, isInlined } from "../functions/instance.ts";
import { continuesOuter } from "../functions/ways-in.ts";
import type { LineCode } from "./passes.ts";

export class RowOwners {
  readonly rows: readonly LineRow[];
  readonly style: LineCode["style"];
  private readonly functions: readonly Die[];
  private readonly byFile = new Map<string, Die[]>();

  constructor(readonly host: Die) {
    this.rows = host.ranges.flatMap((range) => host.unit.lines.rowsIn(range));
    this.functions = [host, ...inlinedIn(host)];
    const { producer } = host.unit;
    const optimised = [At.call_all_calls, At.GNU_all_call_sites].some((attribute) => host.has(attribute));
    if (producer.startsWith("GNU"))
      this.style = this.rows.some((row) => !row.statement) || / -O[^0]/.test(producer) ? "marked" : "plain";
    else this.style = optimised || host.unit.language === "rust" ? "mixed" : "plain";
  }

  /**
   * The copies of the function whose text holds a line: the last one that is declared at or before it. DWARF does not
   * say where a function ends, so one that is declared inside another counts only where its code is.
   */
  private candidates({ file, line, address }: LineRow): Die[] {
    const declared = this.byFile.get(file) ?? this.functions.filter((one) => one.declFile === file);
    this.byFile.set(file, declared);
    let found: Die[] = [];
    for (const one of declared) {
      const start = one.declLine ?? 0;
      const latest = found[0]?.declLine ?? 0;
      if (start > line || start < latest || (isNested(one) && !one.contains(address))) continue;
      if (start > latest) found = [];
      found.push(one);
    }
    return found;
  }

  /** Whether a row is in the text of the same function as a copy. */
  inTextOf(copy: Die, row: LineRow): boolean {
    return row.file === copy.declFile ? this.candidates(row)[0]?.declLine === copy.declLine : false;
  }

  /** A statement's row may come before any instruction of its copy, or after the last. */
  ownerOf(row: LineRow): Die {
    const { address } = row;
    const candidates = this.candidates(row);
    const distance = (one: Die) => {
      const gaps = one.ranges.map(({ start, end }) => Math.max(start - address, address - end + 0.5, 0));
      return Math.min(...gaps, Math.abs((one.entry ?? Infinity) - address) + 0.25);
    };
    let owner = candidates.length === 1 ? candidates[0] : candidates.findLast((one) => one.contains(address));
    owner ??= candidates.toSorted((a, b) => distance(a) - distance(b))[0];
    return owner ?? this.functions.findLast((one) => one.contains(address)) ?? this.host;
  }
}

/** The copy whose call a copy is part of, which is mostly itself. */
export function callOf(copy: Die): Die {
  return isInlined(copy) && continuesOuter(copy) ? callOf(enclosingFunction(copy.parent)!) : copy;
}

/** A lambda, a closure or a method of a local class. */
function isNested(die: Die): boolean {
  if (!isInlined(die)) return false;
  return /^operator\(\)|^\{closure|\.func\d/.test(die.name ?? "") || enclosingFunction(die.origin.parent) !== undefined;
}
