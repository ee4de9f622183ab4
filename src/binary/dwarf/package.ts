/** The index of a .dwp file, which is many .dwo files joined section by section (DWARF 5, section 7.3.5). */
import { Cursor } from "../cursor.ts";
import type { Elf } from "../elf/types.ts";

/** By section name: where one unit's part starts. */
export type Contribution = Readonly<Record<string, number | undefined>>;

const COLUMNS: Readonly<Record<number, readonly string[]>> = {
  2: ["", "info", "types", "abbrev", "line", "loc", "str_offsets"],
  5: ["", "info", "", "abbrev", "line", "loclists", "str_offsets", "macro", "rnglists"],
};
const SLOT_SIZE = 12;

/** Keyed by `info OFFSET` or `types OFFSET`. */
export function readPackageIndex(elf: Elf): Map<string, Contribution> {
  const contributions = new Map<string, Contribution>();
  for (const name of [".debug_cu_index", ".debug_tu_index"]) {
    const data = elf.data(name);
    if (!data?.length) continue;
    const cursor = new Cursor(data, `${elf.name} (${name})`);
    const names = COLUMNS[cursor.u32()] ?? cursor.fail("an unknown version");
    const [columnCount, unitCount, slotCount] = [cursor.u32(), cursor.u32(), cursor.u32()];
    if (columnCount === 0) continue;
    cursor.skip(slotCount * SLOT_SIZE);
    const columns: string[] = [];
    while (columns.length < columnCount) columns.push(names[cursor.u32()] ?? "");
    const key = columns.includes("info") ? "info" : "types";
    for (let unit = 0; unit < unitCount; unit++) {
      const row: Contribution = Object.fromEntries(columns.map((column) => [column, cursor.u32()]));
      contributions.set(`${key} ${row[key]}`, row);
    }
  }
  return contributions;
}
