/** Finds the libraries that a program links, in the order and the places that its loader would, without running it. */
import fs from "node:fs";
import path from "node:path";
import type { Binary } from "../binary/binary.ts";
import { Cursor, stringAt } from "../binary/cursor.ts";
import type { Machine } from "../binary/elf/types.ts";
import type { Binaries } from "./binaries.ts";
import { fileBytes, ifReadable, statFile } from "./files.ts";

const TRIPLES: Readonly<Record<Machine, string>> = {
  "x86-64": "x86_64-linux-gnu",
  arm64: "aarch64-linux-gnu",
  ppc64le: "powerpc64le-linux-gnu",
};

/** glibc prefers a build in glibc-hwcaps/LEVEL if the processor has that level's features, as /proc/cpuinfo names them. */
const LEVELS: readonly (readonly [string, readonly string[]])[] = [
  ["x86-64-v4", ["avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"]],
  ["x86-64-v3", ["avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe"]],
  ["x86-64-v2", ["cx16", "popcnt", "sse4_1", "sse4_2", "ssse3"]],
];

const LoaderCache = { path: "/etc/ld.so.cache", magic: "glibc-ld.so.cache1.1", headerSize: 48 } as const;

function textOf(file: string): string {
  return (statFile(file) && ifReadable(() => fileBytes(file).toString())) ?? "";
}

/** The paths that ldconfig recorded for a name. */
function cachedPaths(cache: Buffer, name: string): string[] {
  const start = cache.indexOf(LoaderCache.magic);
  if (start < 0) return [];
  const bytes = cache.subarray(start);
  const cursor = new Cursor(bytes, LoaderCache.path, LoaderCache.magic.length);
  const count = cursor.u32();
  const wanted = Buffer.from(`${name}\0`);
  const paths: string[] = [];
  cursor.position = LoaderCache.headerSize;
  for (let index = 0; index < count; index++) {
    cursor.skip(4);
    const key = cursor.u32();
    const value = cursor.u32();
    cursor.skip(4);
    const plain = cursor.u64() === 0;
    if (plain && bytes[key + name.length] === 0 && wanted.equals(bytes.subarray(key, key + wanted.length)))
      paths.push(stringAt(bytes, value, LoaderCache.path));
  }
  return paths;
}

function withBetterBuilds(file: string): string[] {
  const folder = path.join(path.dirname(file), "glibc-hwcaps");
  if (!fs.existsSync(folder)) return [file];
  const features = /^flags\s*:(.*)$/m.exec(textOf("/proc/cpuinfo"))?.[1]?.split(" ") ?? [];
  const levels = LEVELS.filter(([, needed]) => needed.every((feature) => features.includes(feature)));
  return [...levels.map(([level]) => path.join(folder, level, path.basename(file))), file];
}

interface Loaded {
  readonly binary: Binary;
  /** What $ORIGIN means in it. */
  readonly origin: string;
  readonly loader?: Loaded;
}

function foldersIn(list: string | undefined, { origin, binary }: Loaded): string[] {
  if (!list) return [];
  const triple = TRIPLES[binary.machine];
  const tokens: Readonly<Record<string, string>> = {
    ORIGIN: origin,
    PLATFORM: triple.split("-")[0]!,
    LIB: fs.existsSync(`/lib/${triple}`) ? `lib/${triple}` : "lib64",
  };
  return list
    .split(/[:;]/)
    .map((folder) => folder.replace(/\$\{?(ORIGIN|PLATFORM|LIB)\b\}?/g, (_, token: string) => tokens[token]!) || ".");
}

/** Breadth first, which is the order in which symbols are looked up. One that cannot be found is left out. */
export function* librariesOf(program: Binary, binaries: Binaries): Generator<Binary> {
  const { interpreter } = program.elf;
  if (!interpreter && program.dynamic.needed.length === 0) return;
  const musl = /ld-musl-(\w+)\.so/.exec(interpreter ?? "")?.[1];
  const top: Loaded = { binary: program, origin: path.dirname(fs.realpathSync.native(program.path)) };
  let cache: Buffer | undefined;

  function* candidates(name: string, from: Loaded): Generator<string> {
    const within = (folders: string[]): string[] =>
      folders.flatMap((folder) => withBetterBuilds(path.resolve(folder, name)));
    // musl's loader is its C library.
    if (interpreter && (musl ? /^lib(c|m|dl|rt|pthread|util)\./.test(name) : name === path.basename(interpreter)))
      yield interpreter;
    if (name.includes("/")) return yield* foldersIn(name, from).map((file) => path.resolve(file));
    const { runpath } = from.binary.dynamic;
    if (musl) yield* within(foldersIn(process.env.LD_LIBRARY_PATH, top));
    for (let at: Loaded | undefined = from; at && (musl || !runpath); at = at.loader) {
      const { dynamic } = at.binary;
      if (musl || !dynamic.runpath) yield* within(foldersIn(dynamic.runpath ?? dynamic.rpath, at));
    }
    if (musl)
      return yield* within(
        (textOf(`/etc/ld-musl-${musl}.path`) || "/lib:/usr/local/lib:/usr/lib").split(/[:\n]/).filter(Boolean),
      );
    yield* within([...foldersIn(process.env.LD_LIBRARY_PATH, top), ...foldersIn(runpath, from)]);
    cache ??= ifReadable(() => fileBytes(LoaderCache.path)) ?? Buffer.alloc(0);
    yield* cachedPaths(cache, name).flatMap(withBetterBuilds);
    yield* within(
      [TRIPLES[program.machine], "../lib64", ""].flatMap((folder) => [`/lib/${folder}`, `/usr/lib/${folder}`]),
    );
  }

  const find = (name: string, from: Loaded): Loaded | undefined => {
    for (const file of candidates(name, from)) {
      const binary = statFile(file) && ifReadable(() => binaries.open(fs.realpathSync.native(file)));
      if (binary?.machine === program.machine) return { binary, origin: path.dirname(file), loader: from };
    }
    return undefined;
  };

  const preloaded = `${process.env.LD_PRELOAD ?? ""} ${textOf("/etc/ld.so.preload")}`.split(/[\s:]+/).filter(Boolean);
  const queue = [...preloaded, ...program.dynamic.needed].map((name): [string, Loaded] => [name, top]);
  const names = new Set<string | undefined>();
  const seen = new Set([program]);
  for (const [name, from] of queue) {
    const found = names.has(name) ? undefined : find(name, from);
    if (!found || seen.has(found.binary)) continue;
    seen.add(found.binary);
    names.add(name).add(found.binary.dynamic.soname);
    yield found.binary;
    for (const needed of found.binary.dynamic.needed) queue.push([needed, found]);
  }
  const last = interpreter && find(interpreter, top)?.binary;
  if (last && !seen.has(last)) yield last;
}
