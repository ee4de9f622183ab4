/** Keeps decompressed debug sections between runs. Anything here may be deleted at any time. */
import fs from "node:fs";
import path from "node:path";
import type { SectionCache } from "../binary/elf/file.ts";
import { fileBytes, ifReadable, statFile } from "./files.ts";

/** The oldest files go once all of them are larger than this. */
const CACHE_LIMIT = 2 ** 31;

/** A folder of the user's cache; nothing if it would be inside another user's home, as `sudo -E` arranges. */
export function cacheFolder(name: string): string | undefined {
  const { XDG_CACHE_HOME, HOME } = process.env;
  const base = XDG_CACHE_HOME || (HOME && path.join(HOME, ".cache"));
  if (!base || !path.isAbsolute(base)) return undefined;
  const folder = path.join(base, name);
  try {
    for (let existing = folder; ; existing = path.dirname(existing)) {
      const stats = fs.statSync(existing, { throwIfNoEntry: false });
      if (!stats) continue;
      const sharedLikeTmp = existing !== folder && (stats.mode & 0o1000) !== 0;
      return stats.uid === process.geteuid?.() || sharedLikeTmp ? folder : undefined;
    }
  } catch {
    // A folder on the way is closed to this user.
    return undefined;
  }
}

function trim(folder: string): void {
  const files = fs.readdirSync(folder).flatMap((name) => {
    const stats = statFile(path.join(folder, name));
    return stats ? [{ name, size: stats.size, used: stats.atimeMs }] : [];
  });
  let total = 0;
  for (const { name, size } of files.sort((a, b) => b.used - a.used)) {
    total += size;
    if (total > CACHE_LIMIT) fs.rmSync(path.join(folder, name), { force: true });
  }
}

/** Node 20's recursive `mkdir` never ends where a folder cannot be made for ENOENT, as in /proc. */
export function makeFolder(folder: string): void {
  if (fs.existsSync(folder)) return;
  makeFolder(path.dirname(folder));
  try {
    fs.mkdirSync(folder, 0o700);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  }
}

/** Where to write a file until it is whole. Runs in two containers may share a cache and a process id. */
export function partialName(file: string): string {
  return `${file}.${process.pid}.${Math.random().toString(36).slice(2)}`;
}

/** The file appears whole or not at all. A full or read-only disk only costs the next run its head start. */
export function store(file: string, bytes: Buffer): void {
  const partial = partialName(file);
  try {
    makeFolder(path.dirname(file));
    fs.writeFileSync(partial, bytes, { flag: "wx", mode: 0o600 });
    fs.renameSync(partial, file);
    trim(path.dirname(file));
  } catch {
    if (statFile(partial)) fs.rmSync(partial, { force: true });
  }
}

export const sectionCache: SectionCache = (key, size, expand) => {
  const folder = cacheFolder("sonde/sections");
  if (!folder) return expand();
  const file = path.join(folder, key);
  const kept = ifReadable(() => fileBytes(file));
  if (kept?.length === size) return kept;
  const bytes = expand();
  store(file, bytes);
  return bytes;
};
