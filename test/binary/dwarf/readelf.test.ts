import { expect, test } from "vitest";
import { At } from "../../../src/binary/dwarf/constants.ts";
import type { Die } from "../../../src/binary/dwarf/types.ts";
import { sourceFrames } from "../../../src/binary/symbolize.ts";
import { needs } from "../../support/needs.ts";
import { shell } from "../../support/run.ts";
import { debugFileOf, LIBC, LOADER, open, PYTHON, sample } from "../inputs.ts";

const tree = (die: Die): Die[] => [die, ...die.children.flatMap(tree)];
const dump = (what: string): string =>
  shell(
    "/",
    `readelf -W --debug-dump=no-follow-links --debug-dump=${what} ${debugFileOf(open("/", LOADER))} 2>/dev/null`,
  );

test("the loader's entries, names and types are readelf's", (context) => {
  needs(context, "readelf", "deb:libc6-dbg");
  const expected = dump("info")
    .split(/^ <\d+></m)
    .filter((text) => /^\w+>: Abbrev Number: [1-9]/.test(text))
    .map((text) => {
      const name = /DW_AT_name +: \(\w+\) (?:\(offset: \w+\): )?(.*)/.exec(text)?.[1];
      const type = /DW_AT_type +: \(\w+\) <(\w+)>/.exec(text)?.[1];
      return `${parseInt(text, 16)} ${name} ${type && Number(type)}`;
    });
  const actual = open("/", LOADER)
    .dwarf!.units()
    .flatMap((unit) => tree(unit.root))
    .map(
      (die) =>
        `${die.offset} ${die.owns(At.name) ? die.name : undefined} ${die.owns(At.type) ? die.type?.offset : undefined}`,
    );
  expect(actual.length).toBeGreaterThan(50_000);
  expect(actual.join("\n") === expected.join("\n")).toBe(true);
});

test("the loader's line rows and their views are readelf's", (context) => {
  needs(context, "readelf", "deb:libc6-dbg");
  const { dwarf, elf } = open("/", LOADER);
  const printed = dump("decodedline").matchAll(/^(\S+) +(\d+) +(0x\w+)(?: +(\d+))?( +x)? *$/gm);
  const expected = new Set(
    [...printed].map((row) => `${row[1]!.split("/").at(-1)} ${row[2]} ${Number(row[3])} ${row[4] ?? 0} ${!!row[5]}`),
  );
  const rows = dwarf!.units().flatMap((unit) => unit.lines.rows());
  const actual = rows.map(
    (row) => `${row.file.split("/").at(-1)} ${row.line} ${row.address} ${row.view} ${row.statement}`,
  );
  expect(actual.filter((row) => !expected.has(row))).toEqual([]);
  // readelf also prints the rows that cover no code.
  expect(actual.length / [...expected].filter((row) => elf.isCode(Number(row.split(" ")[2]))).length).toBeGreaterThan(
    0.99,
  );
});

test("the loader's location lists and their views are readelf's", (context) => {
  needs(context, "readelf", "deb:libc6-dbg");
  const printed = dump("loc").matchAll(
    /v(\w+) v(\w+) views at \w+ for:\s+(\w+) (\w+) \((?:DW_OP_(reg\d+) \(\w+\)\))?/g,
  );
  const expected = new Set([...printed].map((row) => `${row.slice(1, 5).map((hex) => parseInt(hex, 16))} ${row[5]}`));
  const actual = open("/", LOADER)
    .dwarf!.units()
    .flatMap((unit) => tree(unit.root))
    .flatMap((die) => (die.owns(At.GNU_locviews) ? die.locations(At.location)! : []))
    .map(({ startView, endView, start, end, operations: [first, ...rest] }) => {
      return `${[startView, endView, start, end]} ${first?.op === "reg" && rest.length === 0 ? `reg${first.register}` : undefined}`;
    });
  expect(actual.length).toBeGreaterThan(10_000);
  expect([...new Set(actual)].sort()).toEqual([...expected].sort());
});

test.for([
  [LIBC, "deb:libc6-dbg"],
  [PYTHON, "deb:python3.11-dbg"],
] as const)(
  "in %s, the search by name finds what a full walk does, and frames are llvm-symbolizer's",
  ([file, need], context) => {
    needs(context, need, "llvm-symbolizer");
    const binary = open("/", file);
    const all = binary.dwarf!.functionsWhere(() => true);
    const offsets = (dies: readonly Die[]): number[] => dies.map(({ offset }) => offset);
    const { dwarf } = open("/", file);
    for (const name of sample([...new Set(all.map((die) => die.name!))], 60)) {
      expect(offsets(dwarf!.functionsNamed(name)), name).toEqual(
        offsets(all.filter((die) => die.name === name || die.linkageName === name)),
      );
    }
    const addresses = sample(
      all.flatMap((die) => die.ranges),
      60,
    ).map(({ end }) => end - 1);
    const printed = shell(
      "/",
      `llvm-symbolizer --functions=short --output-style=JSON -e ${file} ${addresses.join(" ")}`,
    );
    const expected = JSON.parse(printed).map(({ Symbol: frames }) =>
      frames.map((frame) => `${frame.FileName.split("/").at(-1)}:${frame.Line}`),
    );
    expect(
      addresses.map((at) => sourceFrames(binary, at).map((frame) => `${frame.file?.split("/").at(-1)}:${frame.line}`)),
    ).toEqual(expected);
  },
);
