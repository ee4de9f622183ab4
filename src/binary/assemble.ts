/** Puts a `Binary` together from an ELF file and whatever debug files its caller can find. */

import type { Address } from "../model/address.ts";
import { once } from "../model/once.ts";
import type { Binary } from "./binary.ts";
import { decompress } from "./compression/index.ts";
import { DwarfIndex } from "./dwarf/index.ts";
import type { Dwarf } from "./dwarf/types.ts";
import { SectionType } from "./elf/constants.ts";
import { Dynamic } from "./elf/dynamic.ts";
import { ElfFile } from "./elf/file.ts";
import { readMarkers } from "./elf/notes.ts";
import { SymbolIndex, staticTable } from "./elf/symbols.ts";
import type { Elf, Symbols } from "./elf/types.ts";
import { FrameTables } from "./frames/tables.ts";

/** The files that go with one binary. Each is asked for once, when first needed. */
export interface Companions {
  /** The separate file that holds its DWARF. */
  debug(): Elf | undefined;
  /** The file that dwz moved part of `holder`'s DWARF to. */
  alternate(holder: Elf): Elf | undefined;
  /** Offers `pick` the .dwp and .dwo files that may hold a split unit, until it finds it. */
  split<Found>(name: string, directory: string, pick: (elf: Elf) => Found | undefined): Found | undefined;
  advice(): string;
}

export function hasDwarf(elf: Elf): boolean {
  const section = elf.section(".debug_info");
  return section !== undefined && section.size > 0 && section.type !== SectionType.nobits;
}

function miniDebugInfo(elf: Elf): Elf | undefined {
  const packed = elf.data(".gnu_debugdata");
  const where = `${elf.name} (.gnu_debugdata)`;
  return packed && new ElfFile(decompress("xz", packed, where), where);
}

export function assembleBinary(elf: Elf, path: string, companions: Companions): Binary {
  const debug = once(() => (hasDwarf(elf) ? elf : companions.debug()));
  const dynamic = once(() => new Dynamic(elf));
  const markers = once(() => readMarkers(elf));
  const frames = once(() => new FrameTables(elf, debug));
  const symbols = once((): Symbols => {
    const own = staticTable(elf);
    // A file that keeps a few symbols may have more in its debug file, but a module's two tables are alike.
    const separate = own && elf.kind === "relocatable" ? undefined : staticTable(debug());
    const full = separate ?? own ?? staticTable(miniDebugInfo(elf));
    return new SymbolIndex(
      elf,
      [dynamic().symbolTable(), full]
        .filter((table) => table !== undefined)
        .filter(({ entries }) => entries.length > 0),
    );
  });
  const dwarf = once((): Dwarf | undefined => {
    const holder = debug();
    return holder && hasDwarf(holder) ? new DwarfIndex(holder, companions) : undefined;
  });
  return {
    name: elf.name,
    path,
    elf,
    machine: elf.machine,
    buildId: elf.buildId,
    go: elf.section(".go.buildinfo") !== undefined || elf.notes.some(({ owner }) => owner === "Go"),
    get symbols() {
      return symbols();
    },
    get dynamic() {
      return dynamic();
    },
    get markers() {
      return markers();
    },
    get frames() {
      return frames();
    },
    get dwarf() {
      return dwarf();
    },
    debugAdvice: once(() => companions.advice()),
    bytesAt: (address: Address, size: number) => elf.bytesAt(address, size),
  };
}
