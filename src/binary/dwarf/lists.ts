/** Range lists and location lists, in the forms of DWARF 4, of GNU's split DWARF and of DWARF 5. */
import type { Address } from "../../model/address.ts";
import type { Cursor } from "../cursor.ts";
import { At, Form } from "./constants.ts";
import type { Entry, Stored } from "./entry.ts";
import { readRaw } from "./forms.ts";
import { parseOperations } from "./operations.ts";
import type { LocationEntry, Range } from "./types.ts";
import type { DwarfUnit } from "./unit.ts";

type Kind =
  | "end"
  | "base_addressx"
  | "startx_endx"
  | "startx_length"
  | "offset_pair"
  | "default"
  | "base_address"
  | "start_end"
  | "start_length"
  | "view_pair";

/** DW_RLE_ and DW_LLE_ by their codes. */
const SHARED: readonly Kind[] = ["end", "base_addressx", "startx_endx", "startx_length", "offset_pair"];
const RANGE_KINDS: readonly Kind[] = [...SHARED, "base_address", "start_end", "start_length"];
const LOCATION_KINDS: readonly Kind[] = [
  ...SHARED,
  "default",
  "base_address",
  "start_end",
  "start_length",
  "view_pair",
];

/** The caller reads whatever follows the pair. `dropped` says that its base is code that the linker left out. */
type Visit = (start: Address, end: Address, dropped: boolean) => void;

function readOldList(unit: DwarfUnit, cursor: Cursor, visit: Visit): void {
  for (let base = unit.baseAddress, dropped = false; ; ) {
    const start = cursor.address();
    const end = cursor.address();
    if (start === 0 && end === 0) return;
    if (start !== -1) visit(base + start, base + end, dropped);
    else {
      base = end;
      // Base 0 also just makes the pairs absolute.
      dropped = base !== 0 && !unit.dwarf.isCode(base);
    }
  }
}

function readList(unit: DwarfUnit, cursor: Cursor, kinds: readonly Kind[], visit: Visit, viewPair?: () => void): void {
  const indexed = (): Address => unit.addressAt(cursor.uleb());
  for (let base = unit.baseAddress, dropped = false; ; ) {
    const kind = kinds[cursor.u8()] ?? cursor.fail("an unknown kind of list entry");
    if (kind === "end") return;
    if (kind === "base_address" || kind === "base_addressx") {
      base = kind === "base_address" ? cursor.address() : indexed();
      dropped = !unit.dwarf.isCode(base);
    } else if (kind === "offset_pair") visit(base + cursor.uleb(), base + cursor.uleb(), dropped);
    else if (kind === "startx_endx") visit(indexed(), indexed(), false);
    else if (kind === "start_end") visit(cursor.address(), cursor.address(), false);
    else if (kind === "default") visit(-Infinity, Infinity, false);
    else if (kind === "view_pair") viewPair?.();
    else {
      const start = kind === "start_length" ? cursor.address() : indexed();
      visit(start, start + (unit.version < 5 ? cursor.u32() : cursor.uleb()), false);
    }
  }
}

/** A cursor at a DWARF 5 list, given by offset or by index. */
function listCursor({ owner: { unit }, form, cursor }: Stored, section: "rnglists" | "loclists"): Cursor {
  const value = readRaw(cursor, form, unit);
  // Early split DWARF 5 from gcc keeps range lists in the binary.
  const holder = unit.skeleton && unit.file.data(section).length === 0 ? unit.skeleton : unit;
  const { file, offsetSize } = holder;
  if (form !== Form.rnglistx && form !== Form.loclistx) return file.cursor(section, holder.startOf(section) + value);
  const afterHeader = holder.startOf(section) + (offsetSize === 8 ? 20 : 12);
  const base = holder.rootOffset(section === "rnglists" ? At.rnglists_base : At.loclists_base) ?? afterHeader;
  return file.cursor(section, base + file.cursor(section, base + value * offsetSize).unsigned(offsetSize));
}

function oldRangesCursor({ owner: { unit }, form, cursor }: Stored): Cursor {
  const offset = readRaw(cursor, form, unit) + (unit.skeleton?.rootOffset(At.GNU_ranges_base) ?? 0);
  return (unit.skeleton ?? unit).file.cursor("ranges", offset);
}

export function readRanges(entry: Entry): Range[] {
  const { unit } = entry;
  const stored = entry.own(At.ranges);
  if (!stored) {
    const start = entry.address(At.low_pc);
    if (start === undefined) return [];
    return [{ start, end: entry.address(At.high_pc) ?? start + (entry.number(At.high_pc) ?? 0) }];
  }
  const ranges: Range[] = [];
  const visit: Visit = (start, end, dropped) => void (dropped || ranges.push({ start, end }));
  const cursor = unit.version === 5 ? listCursor(stored, "rnglists") : oldRangesCursor(stored);
  const start = cursor.position;
  if (unit.version === 5) readList(unit, cursor, RANGE_KINDS, visit);
  else readOldList(unit, cursor, visit);
  unit.file.spend(cursor, cursor.position - start);
  return ranges;
}

/** Nothing if the value is no list. Views are only given for DW_AT_location. */
export function readLocations(stored: Stored, withViews: boolean): LocationEntry[] | undefined {
  const { owner, form } = stored;
  const { unit } = owner;
  const oldOffset = unit.version < 4 && (form === Form.data4 || form === Form.data8);
  if (form !== Form.sec_offset && form !== Form.loclistx && !oldOffset) return undefined;
  const section = unit.version === 5 ? "loclists" : "loc";
  const at = (offset: number): Cursor => unit.file.cursor(section, unit.startOf(section) + offset);
  const cursor = section === "loclists" ? listCursor(stored, section) : at(readRaw(stored.cursor, form, unit));
  const viewsAt = withViews ? owner.sectionOffset(At.GNU_locviews) : undefined;
  const views = viewsAt === undefined ? undefined : at(viewsAt);
  const entries: LocationEntry[] = [];
  const defaults: LocationEntry[] = [];
  let pair = [0, 0];
  const visit: Visit = (start, end, dropped) => {
    const [startView = 0, endView = 0] = views && end !== Infinity ? [views.uleb(), views.uleb()] : pair;
    pair = [];
    const expression = cursor.part(unit.version === 5 ? cursor.uleb() : cursor.u16());
    if (dropped) return;
    (end === Infinity ? defaults : entries).push({
      start,
      end,
      startView,
      endView,
      operations: parseOperations(expression, unit),
    });
  };
  const viewPair = (): void => {
    pair = [cursor.uleb(), cursor.uleb()];
  };
  if (unit.version === 5 || unit.file.role === "split") readList(unit, cursor, LOCATION_KINDS, visit, viewPair);
  else readOldList(unit, cursor, visit);
  return [...entries, ...defaults];
}
