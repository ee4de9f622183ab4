/** Loads the parts of the bundle, each from code that V8 has already compiled if a pack of that is at hand. */
import fs from "node:fs";
import { Script } from "node:vm";

/** The build supplies these: a digest of the parts, and their names. */
declare const BUILD: string;
declare const PARTS: readonly string[];

export const PACK = `${BUILD}-${process.version}-${process.arch}.code`;
/** A pack starts with where each piece starts, and the last ends. A part has two: its source, then its code. */
const INDEX_LENGTH = 2 * PARTS.length + 1;

export type Compile = (part: string) => Script;

const fileOf = (part: string): string => `${__dirname}/parts/${part}.js`;
const fromSource: Compile = (part) => new Script(fs.readFileSync(fileOf(part), "latin1"), { filename: fileOf(part) });

/** V8 keeps only the functions that it has compiled, so it must compile them all. */
export function pack(): Buffer {
  const { setFlagsFromString }: typeof import("node:v8") = require("node:v8");
  setFlagsFromString("--no-lazy");
  const scripts = PARTS.map(fromSource);
  setFlagsFromString("--lazy");
  const pieces = PARTS.flatMap((part, at) => [fs.readFileSync(fileOf(part)), scripts[at]!.createCachedData()]);
  const index = new Uint32Array(INDEX_LENGTH).fill(4 * INDEX_LENGTH);
  for (const [at, { length }] of pieces.entries()) index[at + 1] = index[at]! + length;
  return Buffer.concat([Buffer.from(index.buffer), ...pieces]);
}

export function fromPackIn(folder: string): Compile | undefined {
  const file = `${folder}/${PACK}`;
  if (!fs.existsSync(file)) return undefined;
  const descriptor = fs.openSync(file, "r");
  const index = new Uint32Array(INDEX_LENGTH);
  fs.readSync(descriptor, index);
  const size = fs.fstatSync(descriptor).size;
  if (size < index.byteLength || size !== index.at(-1)) return void fs.closeSync(descriptor);
  // Used again for each part, since fresh pages cost more than reading does.
  const bytes = Buffer.allocUnsafeSlow(size);
  return (part) => {
    const at = 2 * PARTS.indexOf(part);
    const [start, sourceSize] = [index[at]!, index[at + 1]! - index[at]!];
    const end = fs.readSync(descriptor, bytes, 0, index[at + 2]! - start, start);
    const cachedData = bytes.subarray(sourceSize, end);
    return new Script(bytes.toString("latin1", 0, sourceSize), { filename: fileOf(part), cachedData });
  };
}

/** Gives what the part exports. */
export function loadPart(first: string, compile = fromSource): unknown {
  const loaded = new Map<string, unknown>();
  const load = (part: string): unknown => {
    if (!loaded.has(part)) loaded.set(part, compile(part).runInThisContext()(require, __dirname, load));
    return loaded.get(part);
  };
  return load(first);
}
