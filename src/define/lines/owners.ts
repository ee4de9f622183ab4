/** Says which function, and which inlined copy of it, each line-table row of a subprogram belongs to. */

import { At } from "../../binary/dwarf/constants.ts";
import type { Die, LineRow } from "../../binary/dwarf/types.ts";
import { lastAtMost } from "../../binary/sorted.ts";
import type { Address } from "../../model/address.ts";
import { groupBy } from "../../model/groups.ts";
import { declarationOf, enclosingFunction, inlinedIn, isInlined } from "../functions/instance.ts";
import { continuesOuter } from "../functions/ways-in.ts";
import { isSameFile } from "../source-text.ts";

/**
 * `marked`: a statement row is where a statement starts, as in most of gcc's optimised code. `mixed`: it is any change
 * of line, and lines are interleaved. `plain`: nothing is repeated, as the code is not optimised.
 */
export type RowStyle = "marked" | "mixed" | "plain";

const NO_ROWS: readonly LineRow[] = [];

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
  private readonly owners = new Map<LineRow, Die>();
  private byAddress: Map<Address, LineRow[]> | undefined;
  private addresses: Address[] | undefined;
  private stated: { rows: LineRow[]; addresses: Address[] } | undefined;
  private knownStyle: RowStyle | undefined;
  private every: readonly Die[] | undefined;

  constructor(readonly host: Die) {
    const ranges = host.ranges.toSorted((a, b) => a.start - b.start);
    this.rows = ranges.flatMap((range) => host.unit.lines.rowsIn(range));
  }

  get style(): RowStyle {
    this.knownStyle ??= styleOf(this.host, this.rows);
    return this.knownStyle;
  }

  rowsAt(address: Address): readonly LineRow[] {
    this.byAddress ??= groupBy(this.rows, (row) => row.address);
    return this.byAddress.get(address) ?? NO_ROWS;
  }

  /** The rows in a copy's code, with those of the copies inside it. */
  rowsOf(copy: Die): LineRow[] {
    this.addresses ??= this.rows.map((row) => row.address);
    const firstFrom = (address: Address) => lastAtMost(this.addresses!, address - 1) + 1;
    const ranges = copy.ranges.toSorted((a, b) => a.start - b.start);
    return ranges.flatMap(({ start, end }) => this.rows.slice(firstFrom(start), firstFrom(end)));
  }

  /** The last statement at or below an address. */
  statementBefore(address: Address): LineRow | undefined {
    if (!this.stated) {
      const rows = this.rows.filter((row) => row.statement);
      this.stated = { rows, addresses: rows.map((row) => row.address) };
    }
    return this.stated.rows[lastAtMost(this.stated.addresses, address)];
  }

  /** The same for the rows of one expression in one copy. */
  placeOf(row: LineRow): string {
    return `${this.ownerOf(row).offset} ${row.line}:${row.column}`;
  }

  /** The line of a copy that a row belongs to, which for code inlined there is that of the call. Else nothing. */
  lineIn(copy: Die, row: LineRow): number | undefined {
    let line: number | undefined = row.line;
    for (let owner: Die | undefined = this.ownerOf(row); owner; owner = enclosingFunction(owner.parent)) {
      if (callOf(owner) === copy) return line;
      if (!isInlined(owner)) break;
      if (callOf(owner) === owner) line = owner.callLine;
    }
    return undefined;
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
    const owner = this.owners.get(row) ?? this.findOwner(row);
    this.owners.set(row, owner);
    return owner;
  }

  private findOwner(row: LineRow): Die {
    const { address } = row;
    const copies = this.copiesFor(row);
    const inside = copies.length === 1 ? copies[0] : copies.findLast((one) => one.contains(address));
    if (inside) return inside;
    let [owner, least] = [copies[0] ?? this.functions.findLast((one) => one.contains(address)) ?? this.host, Infinity];
    for (const copy of copies) {
      // Of equal distances, an entry there wins, and then code that is still to come.
      const gaps = copy.ranges.map(({ start, end }) => Math.max(start - address, address - end + 0.5));
      const distance = Math.min(...gaps, Math.abs((copy.entry ?? Infinity) - address) + 0.25);
      if (distance < least) [owner, least] = [copy, distance];
    }
    return owner;
  }
}

function styleOf(host: Die, rows: readonly LineRow[]): RowStyle {
  const { producer, language } = host.unit;
  if (!producer.startsWith("GNU")) {
    const optimised = [At.call_all_calls, At.GNU_all_call_sites].some((attribute) => host.has(attribute));
    return optimised || language === "rust" ? "mixed" : "plain";
  }
  // A marker takes no room, so another row follows it at once. The function's own first row does so in any case.
  const isMarker = (row: LineRow, index: number) =>
    row.statement && rows[index + 1]?.address === row.address && (row.view > 0 || row.address !== host.entry);
  if (rows.some(isMarker)) return "marked";
  return rows.some((row) => !row.statement) ? "mixed" : "plain";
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
