/** What an ELF file says. Only 64-bit little-endian files are read. */
import type { Address } from "../../model/address.ts";

export type Machine = "x86-64" | "arm64" | "ppc64le";

export interface Section {
  readonly index: number;
  readonly name: string;
  readonly type: number;
  readonly flags: number;
  /** A relocatable file has no addresses, so its allocated sections are given distinct ones, none 0. */
  readonly address: Address;
  readonly offset: number;
  readonly size: number;
  readonly link: number;
  readonly info: number;
  readonly allocated: boolean;
  readonly writable: boolean;
  readonly executable: boolean;
}

export interface Segment {
  readonly type: number;
  readonly address: Address;
  readonly offset: number;
  readonly fileSize: number;
  readonly memorySize: number;
  readonly align: number;
  readonly readable: boolean;
  readonly writable: boolean;
  readonly executable: boolean;
}

export interface Note {
  readonly owner: string;
  readonly type: number;
  readonly data: Buffer;
}

export interface Elf {
  readonly name: string;
  readonly bytes: Buffer;
  readonly machine: Machine;
  /** A position-independent executable is `shared`: see `DynamicInfo.executable`. */
  readonly kind: "executable" | "shared" | "relocatable";
  readonly entry: Address;
  readonly sections: readonly Section[];
  readonly segments: readonly Segment[];
  /** The PT_LOAD segments. */
  readonly loads: readonly Segment[];
  readonly tls: Segment | undefined;
  readonly interpreter: string | undefined;
  readonly notes: readonly Note[];
  readonly buildId: string | undefined;
  section(name: string): Section | undefined;
  /** The allocated section that holds an address. */
  sectionAt(address: Address): Section | undefined;
  /** Decompressed and, in a relocatable file, relocated. Nothing if it is missing or has no bytes in this file. */
  data(section: Section | string): Buffer | undefined;
  bytesAt(address: Address, size: number): Buffer | undefined;
  offsetOf(address: Address): number | undefined;
  addressOfOffset(offset: number): Address | undefined;
  isCode(address: Address): boolean;
  /** Says that about this many bytes were looked through, so that a huge file does not stay in memory whole. */
  visited(size: number): void;
}

export interface ElfSymbol {
  /** As in the file, so mangled, but without a version. */
  readonly name: string;
  /** Of a `tls` symbol: its offset in the TLS segment. Of an `ifunc`: its resolver. */
  readonly address: Address;
  readonly size: number;
  readonly kind: "function" | "ifunc" | "object" | "tls" | "label";
  readonly binding: "local" | "global" | "weak";
  /** Whether .dynsym has it. */
  readonly exported: boolean;
  /** Such as GLIBC_2.2.5; `hidden` unless it is the default version (`@@`). */
  readonly version?: string;
  readonly hidden?: boolean;
  /** `st_other`, which on ppc64le holds the distance to the local entry. */
  readonly other: number;
}

/** Defined symbols only. */
export interface Symbols {
  /** Every symbol of exactly this name: statics and versions too. It reads no other name. */
  named(name: string): readonly ElfSymbol[];
  /** Those whose name holds this text: the quick way to `f.part.0`, or to mangled names by an identifier. */
  containing(text: string): readonly ElfSymbol[];
  /** Those that start at an address, the best known name first. */
  at(address: Address): readonly ElfSymbol[];
  /** The best one that covers an address. One without a size reaches to the next. */
  covering(address: Address): ElfSymbol | undefined;
  /** Where the first symbol above an address starts. */
  after(address: Address): Address | undefined;
  /** Sorted by address, thread-locals last. It is the one slow question. */
  all(): readonly ElfSymbol[];
}

/** A word that the loader fills in. */
export interface DynamicRelocation {
  /** Of the word, such as a GOT slot. */
  readonly address: Address;
  /**
   * `symbol`: a symbol's address (JUMP_SLOT, GLOB_DAT, absolute). `relative`: the addend plus the bias. `ifunc`: what
   * the resolver at the addend returns. `tls-offset`: an offset from the thread pointer. `tls-module`: a module's
   * number. `tls-descriptor`: a TLSDESC pair. `copy`: the library's variable lives here instead.
   */
  readonly kind: "symbol" | "relative" | "ifunc" | "tls-offset" | "tls-module" | "tls-descriptor" | "copy" | "other";
  readonly symbol?: string;
  readonly version?: string;
  readonly addend: number;
}

/** All empty for a static program, but for its `ifunc` relocations. */
export interface DynamicInfo {
  readonly needed: readonly string[];
  readonly soname: string | undefined;
  readonly rpath: string | undefined;
  readonly runpath: string | undefined;
  /** Whether it is a program, position-independent or not, rather than a library. */
  readonly executable: boolean;
  /** The names of the undefined dynamic symbols. */
  imports(): ReadonlySet<string>;
  relocations(): readonly DynamicRelocation[];
  relocationAt(address: Address): DynamicRelocation | undefined;
}

/** A USDT marker. */
export interface Marker {
  readonly provider: string;
  readonly name: string;
  readonly address: Address;
  readonly semaphore?: Address;
  /** As the assembler wrote them: `-4@%edi 8@16(%rsp)`. */
  readonly arguments: string;
}
