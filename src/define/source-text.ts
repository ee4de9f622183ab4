/** Source files: telling whether a path is the one meant, and reading its lines. */
import fs from "node:fs";
import path from "node:path";
import { SondeError } from "../model/errors.ts";
import { globMatcher, isGlob } from "../model/glob.ts";

const SOURCE_LIMIT = 64 << 20;

/** A test of whether a path ends with the given parts, which may be a glob. */
export function sourceMatcher(source: string): (file: string) => boolean {
  const wanted = path.normalize(source).replace(/^(?:\.\.\/)+/, "");
  const [whole, tail] = isGlob(wanted) ? [globMatcher(wanted), globMatcher(`*/${wanted}`)] : [];
  return (file) => {
    const normal = file.includes("./") ? path.normalize(file) : file;
    return normal === wanted || normal.endsWith(`/${wanted}`) || (whole?.(normal) || tail?.(normal)) === true;
  };
}

/** With link-time optimisation, a declaration may name by a relative path what the line table names in full. */
export function isSameFile(one: string, other: string): boolean {
  if (one === other) return true;
  const [short, long] = one.length < other.length ? [one, other] : [other, one];
  return !short.startsWith("/") && long.endsWith(`/${short.replace(/^(?:\.\.?\/)+/, "")}`);
}

function isReadableSource(file: string): boolean {
  try {
    fs.accessSync(file, fs.constants.R_OK);
    const stats = fs.statSync(file);
    return stats.isFile() && stats.size <= SOURCE_LIMIT;
  } catch {
    return false;
  }
}

/** Where a source file is now. Under `sourceRoot`, or else the current folder, ever shorter ends of its path are tried. */
export function findSource(file: string, directory: string, sourceRoot?: string): string {
  const parts = file.split("/").filter(Boolean);
  const ends = parts.map((_, index) => path.join(sourceRoot ?? ".", ...parts.slice(index)));
  const compiled = path.resolve(directory, file);
  const found = (sourceRoot ? [...ends, compiled] : [compiled, ...ends]).find(isReadableSource);
  if (found !== undefined) return found;
  throw new SondeError(
    `cannot read the source file ${file}`,
    "Run sonde in the folder that holds the source, give it to sonde probe as -s FOLDER, or name the line by its number.",
  );
}

export function readSourceLines(file: string, directory: string, sourceRoot?: string): string[] {
  const text = fs.readFileSync(findSource(file, directory, sourceRoot), "utf8");
  return text.replace(/^\uFEFF/, "").split(/\r?\n/);
}

/** The numbers of the lines that match a glob as a whole, spaces aside. */
export function linesMatching(lines: readonly string[], pattern: string): number[] {
  const squeezed = (text: string) => text.replace(/\\?\s+/g, "");
  const matches = globMatcher(squeezed(pattern));
  return lines.flatMap((line, index) => (matches(squeezed(line)) ? [index + 1] : []));
}
