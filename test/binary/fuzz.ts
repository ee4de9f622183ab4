/** Damages real files at random, and asks them every question. Only a `SondeError` may come back. */
import fs from "node:fs";
import { expect } from "vitest";
import { assembleBinary } from "../../src/binary/assemble.ts";
import { demangle } from "../../src/binary/demangle.ts";
import { At } from "../../src/binary/dwarf/constants.ts";
import type { Die } from "../../src/binary/dwarf/types.ts";
import { ElfFile } from "../../src/binary/elf/file.ts";
import { stepOf, Unwinder } from "../../src/binary/frames/unwind.ts";
import { sourceFrames } from "../../src/binary/symbolize.ts";
import { ifReadable } from "../../src/target/files.ts";
import { scratch, shell } from "../support/run.ts";
import { SHOP, seeded } from "./inputs.ts";

const BUILDS: readonly (readonly [script: string, ...files: string[]])[] = [
  ["g++ -O2 -g -o shop *.cc", "shop"],
  ["g++ -O2 -gdwarf-4 -fno-asynchronous-unwind-tables -r -o shop *.cc", "shop"],
  [
    "g++ -O2 -g -o shop *.cc; cp shop twin; dwz -m common shop twin; objcopy --compress-debug-sections=zstd common",
    "shop",
    "common",
  ],
  [
    "clang++ -O2 -g -gsplit-dwarf -fdebug-types-section -c *.cc; clang++ -o shop *.o; llvm-dwp -e shop -o shop.dwp",
    "shop",
    "shop.dwp",
  ],
];
export const FUZZ_NEEDS = ["g++", "clang++", "dwz", "llvm-dwp"];

function damaged(original: Buffer, random: (limit: number) => number): Buffer {
  const sections = new ElfFile(original, "").sections.filter(({ size, executable }) => size > 0 && !executable);
  const parts = [{ offset: 0, size: 1024 }, { offset: original.length - 2048, size: 2048 }, ...sections];
  const bytes = Buffer.from(original);
  const { offset, size } = parts[random(parts.length)]!;
  for (let count = 1 + random(6); count > 0; count--) {
    const at = Math.min(Math.max(0, offset + random(size)), bytes.length);
    bytes.fill(
      [0, 0xff, 0x80, random(256), random(64)][random(5)]!,
      at,
      Math.min(at + [1, 1, 1, 4, 12][random(5)]!, bytes.length),
    );
  }
  return random(40) === 0 ? bytes.subarray(0, random(bytes.length)) : bytes;
}

function inspect(die: Die, depth = 0): unknown[] {
  const own = [die.qualifiedName, die.declFile, die.callFile, die.type?.name, die.entry, die.unit.language];
  const values = [die.locations(At.location), die.bigint(At.const_value), die.block(At.const_value)];
  return [own, values, depth < 4 && die.children.map((child) => ifReadable(() => inspect(child, depth + 1)))];
}

/** Gives how many questions were refused. */
function question([bytes, companion]: Buffer[]): number {
  const other = (): ElfFile | undefined => companion && new ElfFile(companion, "companion");
  const binary = ifReadable(() =>
    assembleBinary(new ElfFile(bytes!, "shop"), "shop", {
      debug: () => undefined,
      alternate: other,
      split: (_name, _directory, pick) => companion && pick(other()!),
      advice: () => "",
    }),
  );
  if (!binary) return 1;
  const unwinder = new Unwinder();
  const questions = [
    () => [binary.elf.interpreter, binary.markers, binary.dynamic.relocations(), binary.dynamic.imports()],
    () => binary.symbols.all().map(({ name, address }) => [demangle(name), binary.symbols.covering(address + 1)]),
    () => binary.symbols.containing("shop").map(({ address }) => sourceFrames(binary, address + 4)),
    () =>
      binary.frames.entries().map((entry) => {
        unwinder.start(new Float64Array(17).fill(4096), bytes!.subarray(0, 512));
        return [
          entry.landingPads(),
          binary.frames.rowAt(entry.start),
          entry.rows().map((row) => unwinder.step(stepOf(row))),
        ];
      }),
    () => ["total", "tax", "scale"].map((name) => binary.dwarf?.functionsNamed(name).map((die) => inspect(die))),
    () => [
      binary.dwarf?.globalsNamed("sink"),
      [...(binary.dwarf?.typesNamed("Item") ?? [])],
      binary.dwarf?.unitsWithFile("shop.h"),
    ],
    () => [
      binary.dwarf?.functionsWhere(() => true),
      binary.dwarf?.units().map((unit) => [inspect(unit.root), unit.lines.rows()]),
    ],
  ];
  return questions.filter((ask) => ifReadable(() => [ask()]) === undefined).length;
}

export function fuzz(rounds: number): void {
  for (const [seed, [script, ...names]] of BUILDS.entries()) {
    const folder = scratch(SHOP);
    shell(folder, script);
    const files = names.map((name) => fs.readFileSync(`${folder}/${name}`));
    expect(question(files)).toBe(0);
    const random = seeded(seed + 1);
    let refused = 0;
    for (let round = 0; round < rounds; round++) {
      refused += question(
        files.map((bytes, index) => (index === round % files.length ? damaged(bytes, random) : bytes)),
      );
    }
    expect(refused).toBeGreaterThan(rounds / 10);
  }
}
