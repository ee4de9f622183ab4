/** Applies an object file's relocations, without which a kernel module's debug information is all zeros. */
import { Cursor } from "../cursor.ts";
import { Rela, SectionIndex, SectionType, Sym, WORD_RELOCATIONS } from "./constants.ts";
import type { Elf, Section } from "./types.ts";

/** Gives a copy, unless nothing applies. References to other files stay as they are. */
export function relocated(elf: Elf, target: Section, bytes: Buffer): Buffer {
  // A table that relocations are read from is never a target itself.
  if (target.type === SectionType.rela || target.type === SectionType.symtab) return bytes;
  const table = elf.sections.find(({ type, info }) => type === SectionType.rela && info === target.index);
  const symbolTable = table && elf.sections[table.link];
  if (!table || symbolTable?.type !== SectionType.symtab) return bytes;
  const where = `${elf.name} (${table.name})`;
  const entries = new Cursor(elf.data(table) ?? Buffer.alloc(0), where);
  const symbols = new Cursor(elf.data(symbolTable) ?? Buffer.alloc(0), where);
  const kinds = WORD_RELOCATIONS[elf.machine];
  const result = Buffer.from(bytes);
  while (entries.position + Rela.sizeOf <= entries.end) {
    const offset = entries.u64();
    const kind = kinds[entries.u32()];
    symbols.position = entries.u32() * Sym.sizeOf + Sym.section;
    const addend = entries.address();
    const section = symbols.u16();
    if (!kind || section === SectionIndex.undefined) continue;
    const size = kind[0];
    if (offset + size > result.length) entries.fail("a relocation outside its section");
    const place = kind[1] === "relative" ? target.address + offset : 0;
    const value = (elf.sections[section]?.address ?? 0) + symbols.address() + addend - place;
    result.writeInt32LE(value | 0, offset);
    if (size === 8) result.writeInt32LE(Math.floor(value / 2 ** 32) | 0, offset + 4);
  }
  return result;
}
