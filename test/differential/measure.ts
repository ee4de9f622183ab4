/**
 * Runs one deterministic program under gdb and under sonde, with addresses not randomised, and compares
 * every variable in scope at the first hit of statements that a seed picks.
 */
import fs from "node:fs";
import path from "node:path";
import { formatAddress } from "../../src/model/address.ts";
import { openBinary } from "../../src/target/binaries.ts";
import { jsonLines, run, SONDE } from "../support/run.ts";
import { compare, type Json, steady, type Verdict } from "./compare.ts";

export interface Subject {
  readonly folder: string;
  readonly language: "c" | "c++" | "rust" | "go";
  readonly argv: readonly string[];
  readonly environment?: Record<string, string>;
  /** The file whose statements are sampled, and which of its units. */
  readonly object: string;
  readonly units?: RegExp;
}

export interface Finding {
  readonly address: number;
  readonly function: string;
  readonly name: string;
  readonly verdict: Verdict;
  readonly gdb: Json;
  readonly sonde: Json | undefined;
  readonly reason?: string;
}

type Stops = Record<string, { function: string; values: Record<string, Json> }>;
type Hit = { values: Record<string, Json>; absent?: Record<string, string> };

/** How many statements are tried for each one that is wanted, since most are never reached. */
const CANDIDATES = 12;

/** A statement that runs more often costs too much time under a kernel's probe. */
const MOST_HITS = 300;

function succeed(subject: Subject, argv: string[]): string {
  const { status, stdout, stderr } = run(subject.folder, argv);
  if (status !== 0) throw new Error(`${argv.join(" ").slice(0, 300)} ended with ${status}:\n${stderr.slice(-2000)}`);
  return stdout;
}

function traced(subject: Subject, view: string[], probes: string[]) {
  const environment = Object.entries(subject.environment ?? {}).map(([name, value]) => `${name}=${value}`);
  // The first probe that is stepped makes the kernel map a page, so that is made to happen at once, as in oracle.py.
  const loader = openBinary(subject.argv[0]!).elf.interpreter;
  const first =
    loader && view.includes("kernel") ? ["-x", loader, `loader=${formatAddress(openBinary(loader).elf.entry)}`] : [];
  const own = [...view, "--json", "-o", "out.json", ...first, "-x", subject.object, ...probes, "--", ...subject.argv];
  succeed(subject, ["setarch", "-R", "env", "-i", ...environment, process.execPath, SONDE, ...own]);
  const records = jsonLines(fs.readFileSync(path.join(subject.folder, "out.json"), "utf8"));
  if (records.at(-1).lost > 0) throw new Error("hits were lost, so the first of each is not known");
  return records;
}

export function firstHits(subject: Subject, probes: ReadonlyMap<number, string>, engine = "kernel"): Map<number, Hit> {
  const texts = [...probes].map(([address, values]) => `at${address}=${formatAddress(address)} ${values}`);
  const hits = traced(subject, ["trace", "--engine", engine], texts).filter(({ type }) => type === "hit");
  return new Map(hits.reverse().map((hit) => [Number(hit.event.slice(2)), hit]));
}

function shuffled<T>(items: T[], seed: number): T[] {
  let state = seed;
  const keyed = items.map((item) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return { item, key: state };
  });
  return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
}

/** The kernel cannot probe an instruction with a lock or segment prefix, nor a few others. */
const UNPROBEABLE = /^(66|f2|f3)*(f0|2e|26|36|3e|cc|f4|0f0b|0fc7|62|c4|c5)/;

export function sample(subject: Subject, count: number, seed: number): number[] {
  const binary = openBinary(subject.object);
  const units = binary
    .dwarf!.units()
    .filter((unit) => unit.language !== "assembly" && (subject.units?.test(unit.name) ?? true));
  const statements = new Set(
    units.flatMap((unit) => unit.lines.rows().flatMap((row) => (row.statement && row.line > 0 ? row.address : []))),
  );
  const candidates = shuffled([...statements], seed)
    .slice(0, count * CANDIDATES)
    .filter(
      (address) => binary.dwarf!.functionAt(address) && !UNPROBEABLE.test(binary.bytesAt(address, 4)!.toString("hex")),
    );
  const counts = traced(
    subject,
    ["count", "--engine", "kernel"],
    candidates.map((address) => `at${address}=${formatAddress(address)}`),
  );
  const reached = new Set(
    counts.filter((one) => one.count > 0 && one.count <= MOST_HITS).map((one) => Number(one.event.slice(2))),
  );
  return candidates.filter((address) => reached.has(address)).slice(0, count);
}

function askGdb(subject: Subject, addresses: readonly number[]): Stops {
  const { folder, language, environment = {}, object, argv } = subject;
  const firstAddress = openBinary(object).elf.loads[0]!.address;
  fs.writeFileSync(
    path.join(folder, "job.json"),
    JSON.stringify({ language, environment, object: fs.realpathSync(object), firstAddress, addresses }),
  );
  succeed(subject, [
    "gdb",
    "-nx",
    "-batch",
    "-iex",
    "set auto-load off",
    "-iex",
    "set debuginfod enabled off",
    "-x",
    path.join(import.meta.dirname, "oracle.py"),
    "--args",
    ...argv,
  ]);
  return JSON.parse(fs.readFileSync(path.join(folder, "stops.json"), "utf8"));
}

/** Only the jump engine reads floating-point registers, and it takes a statement only where a jump fits. */
function addFloats(subject: Subject, hits: Map<number, Hit>): void {
  for (const [address, { values, absent = {} }] of hits) {
    const names = Object.keys(absent).filter((name) => absent[name]!.includes("floating-point register"));
    if (names.length === 0 || subject.language === "go") continue;
    try {
      const found = firstHits(subject, new Map([[address, names.join(" ")]]), "jump").get(address)?.values ?? {};
      // Its own mappings move the program's, so pointers cannot be compared.
      for (const [name, value] of Object.entries(found))
        if (!JSON.stringify(value).includes("0x")) values[name] = value;
    } catch {
      // They stay missing.
    }
  }
}

const MOST_GDB_RUNS = 4;

export function measure(subject: Subject, addresses: readonly number[]): Finding[] {
  const hits = firstHits(subject, new Map(addresses.map((address) => [address, "$vars"])));
  addFloats(subject, hits);
  let stops = askGdb(subject, addresses);
  for (let runs = 1; ; runs++) {
    const findings = Object.entries(stops).flatMap(([key, stop]) =>
      Object.entries(stop.values).map(([name, gdb]): Finding => {
        const { values, absent = {} } = hits.get(Number(key)) ?? {};
        const reason = Object.entries(absent).find(([part]) => part.split(/[.[]/)[0] === name)?.[1];
        const sonde = values?.[name];
        return {
          address: Number(key),
          function: stop.function,
          name,
          verdict: compare(gdb, sonde),
          gdb,
          sonde,
          reason,
        };
      }),
    );
    if (runs === MOST_GDB_RUNS || findings.every(({ verdict }) => verdict !== "different")) {
      return findings.filter(({ verdict }) => verdict !== "unshown");
    }
    const again = askGdb(subject, addresses);
    stops = Object.fromEntries(
      Object.entries(stops).map(([key, stop]) => [
        key,
        { ...stop, values: steady(stop.values, again[key]?.values ?? {}) as Hit["values"] },
      ]),
    );
  }
}

/**
 * Where gdb's answer is no value of the program: a local before the first instruction has run, or a
 * Go value whose pieces it can only guess the places of (it has shown a slice's capacity as its length).
 */
export function isGuess({ verdict, reason = "" }: Finding): boolean {
  return verdict === "missing" && /frame is not set up|does not say which/.test(reason);
}

export function describeFinding({ address, function: where, name, verdict, gdb, sonde, reason }: Finding): string {
  const short = (value: Json | undefined): string => `${JSON.stringify(value)}`.slice(0, 400);
  return `${verdict} ${formatAddress(address)} ${where.slice(0, 60)} ${name}: gdb ${short(gdb)}, sonde ${short(sonde)} ${reason ?? ""}`;
}
