/** Says which function, and which inlined copy of it, each line-table row of a subprogram belongs to. */
import { At } from "../../binary/dwarf/constants.ts";
import type { Die, LineRow } from "../../binary/dwarf/types.ts";
import { declarationOf, enclosingFunction, inlinedIn, isInlined } from "../functions/instance.ts";
import { continuesOuter } from "../functions/ways-in.ts";
import { isSameFile } from "../source-text.ts";
import type { LineCode } from "./passes.ts";

/** The copies of the functions that are declared at one line of a file, outermost first. */
interface Declared {
  readonly line: number;
  readonly nested: boolean;
  readonly copies: Die[];
}

const known = new WeakMap<Die, RowOwners>();

export function ownersOf(host: Die): RowOwners {
  const owners = known.get(host) ?? new RowOwners(host);
  known.set(host, owners);
  return owners;
}

export class RowOwners {
  /** By address. */
  readonly rows: readonly LineRow[];
  private readonly byFile = new Map<string, Declared[]>();
  private every: readonly Die[] | undefined;

  constructor(readonly host: Die) {
    const ranges = host.ranges.toSorted((a, b) => a.start - b.start);
    this.rows = ranges.flatMap((range) => host.unit.lines.rowsIn(range));
  }

  get style(): LineCode["style"] {
    const { host } = this;
    const { producer, language } = host.unit;
    if (producer.startsWith("GNU")) return this.rows.some((row) => !row.statement) ? "marked" : "plain";
    const optimised = [At.call_all_calls, At.GNU_all_call_sites].some((attribute) => host.has(attribute));
    return optimised || language === "rust" ? "mixed" : "plain";
  }

  private get functions(): readonly Die[] {
    this.every ??= [this.host, ...inlinedIn(this.host)];
    return this.every;
  }

  /** The last declared first. */
  private declaredIn(file: string): readonly Declared[] {
    let declared = this.byFile.get(file);
    if (!declared) {
      const byLine = new Map<number, Declared>();
      for (const one of this.functions) {
        const { file: own, line } = declarationOf(one);
        if (!own || !line || !isSameFile(own, file)) continue;
        if (!byLine.get(line)?.copies.push(one)) byLine.set(line, { line, nested: isNested(one), copies: [one] });
      }
      declared = [...byLine.values()].sort((a, b) => b.line - a.line);
      this.byFile.set(file, declared);
    }
    return declared;
  }

  /**
   * The copies of the function whose text holds a row: the last one that is declared at or before it. DWARF does not
   * say where a function ends, so one that is declared inside another counts only where its code is.
   */
  copiesFor({ file, line, address }: LineRow): readonly Die[] {
    const holds = (one: Declared) => !one.nested || one.copies.some((copy) => copy.contains(address));
    return this.declaredIn(file).find((one) => one.line <= line && holds(one))?.copies ?? [];
  }

  /** The rows in the text of the same function as a copy. */
  textOf(copy: Die): LineRow[] {
    const { file, line = 0 } = declarationOf(copy);
    const own = file && this.declaredIn(file).find((one) => one.line === line)?.copies[0];
    return own ? this.rows.filter((row) => row.line >= line && this.copiesFor(row)[0] === own) : [];
  }

  /** A statement's row may come before any instruction of its copy, or after the last. */
  ownerOf(row: LineRow): Die {
    const { address } = row;
    const copies = this.copiesFor(row);
    const inside = copies.length === 1 ? copies[0] : copies.findLast((one) => one.contains(address));
    if (inside) return inside;
    let [owner, least] = [this.functions.findLast((one) => one.contains(address)) ?? this.host, Infinity];
    for (const copy of copies) {
      // Of equal distances, an entry there wins, and then code that is still to come.
      const gaps = copy.ranges.map(({ start, end }) => Math.max(start - address, address - end + 0.5));
      const distance = Math.min(...gaps, Math.abs((copy.entry ?? Infinity) - address) + 0.25);
      if (distance < least) [owner, least] = [copy, distance];
    }
    return owner;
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
