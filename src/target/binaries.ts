/** Opens binaries from paths, each once, with their debug files. */
import fs from "node:fs";
import { assembleBinary } from "../binary/assemble.ts";
import type { Binary } from "../binary/binary.ts";
import { compressionOf, decompress } from "../binary/compression/index.ts";
import { ElfFile, type ElfOptions } from "../binary/elf/file.ts";
import { readMaps } from "../linux/proc.ts";
import { foreign } from "../linux/syscall.ts";
import type { Notify } from "../model/request.ts";
import { sectionCache } from "./cache.ts";
import { DebugFiles } from "./debug/lookup.ts";
import { fileBytes, identityOf, releasePages, statFile } from "./files.ts";

export interface DebugOptions {
  readonly debugDirs?: readonly string[] | undefined;
  readonly notify?: Notify | undefined;
}

export interface OpenOptions extends Pick<ElfOptions, "sectionAddresses"> {
  /** As the target names the file, if that is not the path. */
  readonly name?: string;
  /** The target's root directory, where its debug files are looked for first. */
  readonly root?: string;
}

/** By the identity of the file, from whichever `Binaries` opened it last, for as long as anything uses it. */
const latest = new Map<string, WeakRef<Binary>>();

/** The sections of a smaller file expand in a few milliseconds. */
const SMALLEST_CACHED = 1 << 18;

const VDSO = "[vdso]";

export class Binaries {
  private readonly opened = new Map<string, Binary>();

  constructor(readonly options: DebugOptions = {}) {}

  /** Two paths to one file give the same object. A kernel module may be compressed. */
  open(path: string, { name = path, root = "", sectionAddresses }: OpenOptions = {}): Binary {
    const stats = statFile(path);
    const key = `${stats && identityOf(stats)} ${[...(sectionAddresses ?? [])]}`;
    let binary = this.opened.get(key);
    if (!binary) {
      const read = (file: string, label = file): ElfFile => {
        const bytes = fileBytes(file, label);
        const format = compressionOf(bytes);
        return new ElfFile(format ? decompress(format, bytes, label) : bytes, label, {
          cache: bytes.length < SMALLEST_CACHED ? undefined : sectionCache,
          release: releasePages,
          sectionAddresses,
        });
      };
      const elf = read(path, name);
      // Debug files lie beside the file itself, not beside a link to it.
      const home = name === path ? fs.realpathSync.native(path) : name;
      binary = assembleBinary(elf, path, new DebugFiles(elf, { ...this.options, home, root, read }));
      this.opened.set(key, binary);
      if (stats && !sectionAddresses) latest.set(identityOf(stats), new WeakRef(binary));
    }
    return binary;
  }

  /** The code that the kernel maps into every process, which is in no file: sonde's own copy. */
  vdso(): Binary | undefined {
    const mapping = this.opened.has(VDSO) ? undefined : readMaps("self").find(({ name }) => name === VDSO);
    if (mapping) {
      const elf = new ElfFile(
        Buffer.from(foreign().koffi.view(BigInt(mapping.start), mapping.end - mapping.start)),
        VDSO,
      );
      const read = (file: string): ElfFile => new ElfFile(fileBytes(file), file);
      this.opened.set(
        VDSO,
        assembleBinary(elf, VDSO, new DebugFiles(elf, { ...this.options, home: VDSO, root: "", read })),
      );
    }
    return this.opened.get(VDSO);
  }
}

/** For a file's code and headers, when the user's options for debug files do not matter. It reuses what is parsed. */
export function openBinary(path: string, name = path): Binary {
  const stats = statFile(path);
  return (stats && latest.get(identityOf(stats))?.deref()) ?? new Binaries().open(path, { name });
}
