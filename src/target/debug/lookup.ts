/** Finds the files that hold a binary's debug information, and refuses those of another build. */
import fs from "node:fs";
import path from "node:path";
import { type Companions, hasDwarf } from "../../binary/assemble.ts";
import { altIdOf, readAltLink, readDebugLink } from "../../binary/elf/notes.ts";
import type { Elf } from "../../binary/elf/types.ts";
import { SondeError } from "../../model/errors.ts";
import type { DebugOptions } from "../binaries.ts";
import { statFile } from "../files.ts";
import { downloaded, downloadedPath } from "./debuginfod.ts";
import { packageAdvice } from "./packages.ts";

const SYSTEM_FOLDER = "/usr/lib/debug";

export interface Surroundings extends DebugOptions {
  /** The binary's absolute path, inside `root`. */
  readonly home: string;
  readonly root: string;
  read(path: string): Elf;
}

/** gzip's trailer holds the checksum that a debug link does. */
function crc32(bytes: Buffer): number {
  const packed = (require("node:zlib") as typeof import("node:zlib")).gzipSync(bytes, { level: 0, chunkSize: 1 << 20 });
  return packed.readUInt32LE(packed.length - 8);
}

export class DebugFiles implements Companions {
  private readonly folders: readonly string[];
  private readonly opened = new Map<string, Elf | undefined>();
  private readonly refusals = new Set<string>();
  private debugPath: string | undefined;
  private missedSplit = false;

  constructor(
    private readonly elf: Elf,
    private readonly around: Surroundings,
  ) {
    this.folders = [...(around.debugDirs ?? []), ...this.rooted(SYSTEM_FOLDER)];
  }

  private rooted(file: string): string[] {
    return this.around.root ? [path.join(this.around.root, file), file] : [file];
  }

  private byId(id: string | undefined): string[] {
    if (!id) return [];
    const stored = this.folders.map((folder) => path.join(folder, ".build-id", id.slice(0, 2), `${id.slice(2)}.debug`));
    return [...stored, downloadedPath(id) ?? ""];
  }

  private refuse(reason: string): undefined {
    if (!this.refusals.has(reason)) this.around.notify?.(reason);
    this.refusals.add(reason);
  }

  private open(file: string | undefined): Elf | undefined {
    if (!file) return undefined;
    if (!this.opened.has(file)) {
      try {
        this.opened.set(file, statFile(file) && this.around.read(file));
      } catch (error) {
        if (!(error instanceof SondeError)) throw error;
        this.opened.set(file, this.refuse(error.message));
      }
    }
    return this.opened.get(file);
  }

  /** The first file that fits. The servers are asked last. */
  private first(files: readonly string[], id: string | undefined, fits: (elf: Elf) => boolean): Elf | undefined {
    const fitting = (file: string | undefined): Elf | undefined => {
      const elf = this.open(file);
      return elf && fits(elf) ? elf : undefined;
    };
    for (const file of files) if (fitting(file)) return this.open(file);
    return id ? fitting(downloaded(id, this.elf.name, this.around.notify)) : undefined;
  }

  debug(): Elf | undefined {
    const { elf, folders } = this;
    const { home, debugDirs = [] } = this.around;
    const link = readDebugLink(elf);
    const folder = path.dirname(home);
    const ownName = path.basename(home).replace(/\.(xz|zst|gz)$/, "");
    const names = new Set([...(link ? [link.name] : []), `${ownName}.debug`, ownName]);
    const places = [
      ...this.rooted(folder),
      ...this.rooted(`${folder}/.debug`),
      ...folders.map((top) => path.join(top, folder)),
      ...debugDirs,
    ];
    const named = [...names].flatMap((name) => places.map((place) => path.join(place, name)));
    const itself = this.rooted(home);
    let symbolsOnly: Elf | undefined;
    const fits = (other: Elf): boolean => {
      if (other.bytes.length === elf.bytes.length && !hasDwarf(other)) return false;
      const same = elf.buildId ? other.buildId === elf.buildId : link?.crc === crc32(other.bytes);
      if (same) symbolsOnly ??= other;
      else if (elf.buildId) this.refuse(`${other.name} is not used: its build id does not match that of ${elf.name}`);
      else this.refuse(`${other.name} is not used: its checksum does not match the debug link of ${elf.name}`);
      return same && hasDwarf(other);
    };
    const files = [
      ...this.byId(elf.buildId),
      ...(elf.buildId || link ? named.filter((file) => !itself.includes(file)) : []),
    ];
    const found = this.first(files, elf.buildId, fits) ?? symbolsOnly;
    this.debugPath = found?.name;
    return found;
  }

  alternate(holder: Elf): Elf | undefined {
    const link = readAltLink(holder);
    if (!link) return undefined;
    const folder = path.dirname(this.debugPath ? fs.realpathSync.native(this.debugPath) : this.around.home);
    const base = path.basename(link.name);
    const files = [
      ...this.rooted(path.resolve(folder, link.name)),
      ...this.byId(link.id),
      ...this.folders.map((top) => path.join(top, link.name.replace(SYSTEM_FOLDER, ""))),
      ...[folder, ...this.folders].map((place) => path.join(place, base)),
    ];
    const fits = (other: Elf): boolean =>
      altIdOf(other) === link.id ||
      !!this.refuse(`${other.name} is not used: its build id does not match the link in ${holder.name}`);
    const found = this.first(files, link.id, fits);
    if (found) return found;
    throw new SondeError(
      `part of the debug information of ${this.elf.name} is in ${link.name}, which is missing or of another build`,
      "Name the folder that holds it with --debug-dir.",
    );
  }

  split<Found>(name: string, directory: string, pick: (elf: Elf) => Found | undefined): Found | undefined {
    const { home, debugDirs = [] } = this.around;
    const places = [...this.rooted(path.dirname(home)), ...debugDirs];
    const files = [
      ...places.map((place) => path.join(place, `${path.basename(home)}.dwp`)),
      ...(this.debugPath ? [`${this.debugPath}.dwp`] : []),
      ...this.rooted(path.resolve(directory, name)),
      ...places.flatMap((place) => [path.join(place, name), path.join(place, path.basename(name))]),
    ];
    for (const file of files) {
      const elf = this.open(file);
      const found = elf && pick(elf);
      if (found) return found;
    }
    // A large program has thousands.
    if (!this.missedSplit)
      this.refuse(
        `part of the debug information of ${this.elf.name} is in ${name}, which is missing or of another build`,
      );
    this.missedSplit = true;
    return undefined;
  }

  advice(): string {
    const general = "Rebuild it with -g, or name the folder that holds its debug file with --debug-dir.";
    return [
      ...Array.from(this.refusals, (one) => `${one}.`),
      (!this.around.root && packageAdvice(this.around.home)) || general,
    ].join(" ");
  }
}
