/** Damages real files at random, and asks them every question. Only a `SondeError` may come back. */
import fs from "node:fs";
import { expect, vi } from "vitest";
import { listProbeable } from "../../src/api/list.ts";
import { resolvePlan } from "../../src/api/resolve.ts";
import { assembleBinary } from "../../src/binary/assemble.ts";
import { demangle } from "../../src/binary/demangle.ts";
import { At } from "../../src/binary/dwarf/constants.ts";
import type { Die } from "../../src/binary/dwarf/types.ts";
import { ElfFile } from "../../src/binary/elf/file.ts";
import { stepOf, Unwinder } from "../../src/binary/frames/unwind.ts";
import { sourceFrames } from "../../src/binary/symbolize.ts";
import { SondeError } from "../../src/model/errors.ts";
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

const PROBES = [
  "total $vars this->label",
  "tax $vars shop::sink",
  "scale%return $retval $params",
  "main.cc:5 $vars *item",
  "*",
];

/** As a user would meet the files. */
async function plan(folder: string, names: string[], files: Buffer[]): Promise<number> {
  for (const [index, name] of names.entries()) {
    fs.writeFileSync(`${folder}/${name}`, files[index]!);
    // One identity for all rounds, so that each replaces the last among the open files.
    fs.utimesSync(`${folder}/${name}`, 1, 1);
  }
  const scope = { kind: "file", path: `${folder}/shop` } as const;
  const answers = await Promise.allSettled([
    ...PROBES.map((text) => resolvePlan({ probes: [{ text, scope }], dryRun: true })),
    listProbeable({ scope }).next(),
  ]);
  const errors = answers.flatMap((answer) => (answer.status === "rejected" ? [answer.reason] : []));
  for (const error of errors) if (!(error instanceof SondeError)) throw error;
  return errors.length;
}

/** Planning takes ten times as long as the questions, so one round in this many has it. */
const PLANNED = 3;

export async function fuzz(rounds: number): Promise<void> {
  const faults = new Map<string, string>();
  for (const [index, [script, ...names]] of BUILDS.entries()) {
    const folder = scratch(SHOP);
    shell(folder, script);
    const files = names.map((name) => fs.readFileSync(`${folder}/${name}`));
    expect([question(files), await plan(folder, names, files)]).toEqual([0, 0]);
    const random = seeded(Number(process.env.SONDE_SEED ?? 0) * BUILDS.length + index + 1);
    // Without programs to ask which package a file is from.
    vi.stubEnv("PATH", folder);
    let refused = 0;
    for (let round = 0; round < rounds; round++) {
      const changed = files.map((bytes, file) => (file === round % files.length ? damaged(bytes, random) : bytes));
      try {
        refused += question(changed) + (round % PLANNED === 0 ? await plan(folder, names, changed) : 0);
      } catch (error) {
        faults.set((error as Error).stack!.split("\n", 4).join("\n"), `build ${index}, round ${round}`);
      }
    }
    vi.unstubAllEnvs();
    expect(refused).toBeGreaterThan(rounds / 10);
  }
  expect(Object.fromEntries(faults)).toEqual({});
}
