/** ELF's codes, from the gABI and the three psABIs. */
import type { DynamicRelocation, Machine } from "./types.ts";

export const MACHINES: Readonly<Record<number, Machine>> = { 21: "ppc64le", 62: "x86-64", 183: "arm64" };

export const SectionType = { symtab: 2, rela: 4, note: 7, nobits: 8, dynsym: 11, symtabShndx: 18 } as const;
export const SectionFlag = { write: 1, alloc: 2, execute: 4, merge: 0x10, tls: 0x400, compressed: 0x800 } as const;
export const SectionIndex = { undefined: 0, reserved: 0xff00, extended: 0xffff } as const;
export const SegmentType = { load: 1, dynamic: 2, interpreter: 3, note: 4, tls: 7, ehFrame: 0x6474e550 } as const;
export const SegmentFlag = { execute: 1, write: 2, read: 4 } as const;

/** Elf64_Sym and Elf64_Rela: the offset of each field. */
export const Sym = { name: 0, info: 4, other: 5, section: 6, value: 8, size: 16, sizeOf: 24 } as const;
export const Rela = { offset: 0, type: 8, symbol: 12, addend: 16, sizeOf: 24 } as const;

export const DynamicTag = {
  needed: 1,
  pltRelocationsSize: 2,
  hash: 4,
  strings: 5,
  symbols: 6,
  relocations: 7,
  relocationsSize: 8,
  stringsSize: 10,
  soname: 14,
  rpath: 15,
  pltRelocations: 23,
  runpath: 29,
  gnuHash: 0x6ffffef5,
  versionIndexes: 0x6ffffff0,
  flags1: 0x6ffffffb,
  versionsDefined: 0x6ffffffc,
  versionsNeeded: 0x6ffffffe,
} as const;

export const DYNAMIC_RELOCATIONS: Readonly<Record<Machine, Readonly<Record<number, DynamicRelocation["kind"]>>>> = {
  "x86-64": {
    1: "symbol",
    5: "copy",
    6: "symbol",
    7: "symbol",
    8: "relative",
    16: "tls-module",
    18: "tls-offset",
    36: "tls-descriptor",
    37: "ifunc",
  },
  arm64: {
    257: "symbol",
    1024: "copy",
    1025: "symbol",
    1026: "symbol",
    1027: "relative",
    1028: "tls-module",
    1030: "tls-offset",
    1031: "tls-descriptor",
    1032: "ifunc",
  },
  ppc64le: {
    19: "copy",
    20: "symbol",
    21: "symbol",
    22: "relative",
    38: "symbol",
    68: "tls-module",
    73: "tls-offset",
    248: "ifunc",
  },
};

/** The relocations of an object file that fill a whole word, which are all that debug information uses. */
export type WordRelocation = readonly [size: 4 | 8, base: "absolute" | "relative"];

export const WORD_RELOCATIONS: Readonly<Record<Machine, Readonly<Record<number, WordRelocation>>>> = {
  "x86-64": {
    1: [8, "absolute"],
    2: [4, "relative"],
    4: [4, "relative"],
    10: [4, "absolute"],
    11: [4, "absolute"],
    24: [8, "relative"],
  },
  arm64: { 257: [8, "absolute"], 258: [4, "absolute"], 260: [8, "relative"], 261: [4, "relative"] },
  ppc64le: { 1: [4, "absolute"], 26: [4, "relative"], 38: [8, "absolute"], 44: [8, "relative"] },
};
