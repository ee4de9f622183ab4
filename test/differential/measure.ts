/**
 * Runs one deterministic program under gdb and under sonde, with addresses not randomised, and compares
 * every variable in scope at the first hit of statements that a seed picks.
 */
import fs from "node:fs";
import path from "node:path";
import { At } from "../../src/binary/dwarf/constants.ts";
import type { Dwarf, LocationEntry } from "../../src/binary/dwarf/types.ts";
import { isFrameSlot } from "../../src/define/values/dwarf/location-lists.ts";
import { bodyStart } from "../../src/define/values/dwarf/prologue.ts";
import { NO_FRAME } from "../../src/define/values/dwarf/site-frame.ts";
import { sourceType } from "../../src/define/values/dwarf/types.ts";
import { formatAddress } from "../../src/model/address.ts";
import { openBinary } from "../../src/target/binaries.ts";
import { programOf, withoutUnplaceable } from "../engine/jump/harness.ts";
import { Random } from "../support/random.ts";
import { jsonLines, run, SONDE } from "../support/run.ts";
import { compare, type Json, steady, type Verdict, worstPart } from "./compare.ts";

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

type Engine = "kernel" | "jump";
type Stops = Record<string, { function: string; values: Record<string, Json> }>;
type Hit = { values: Record<string, Json>; absent?: Record<string, string> };

/** How many statements are tried for each one that is wanted, since most are never reached. */
const CANDIDATES = 12;

/** A statement that runs more often costs too much time under gdb. */
const MOST_HITS = 100;

const LONGEST_RUN = 900_000;

function succeed(subject: Subject, argv: string[]): string {
  const { status, stdout, stderr } = run(subject.folder, argv, {}, LONGEST_RUN);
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

export function firstHits(subject: Subject, probes: ReadonlyMap<number, string>, engine: Engine): Map<number, Hit> {
  const texts = [...probes].map(([address, values]) => `at${address}=${formatAddress(address)} ${values}`);
  const hits = traced(subject, ["trace", "--engine", engine], texts).filter(({ type }) => type === "hit");
  return new Map(hits.reverse().map((hit) => [Number(hit.event.slice(2)), hit]));
}

function shuffled<T>(items: T[]): T[] {
  const random = new Random();
  const keyed = items.map((item) => ({ item, key: random.below(2 ** 32) }));
  return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
}

/** The kernel cannot probe an instruction with a lock or segment prefix, nor a few others. */
const UNPROBEABLE = /^(66|f2|f3)*(f0|2e|26|36|3e|cc|f4|0f0b|0fc7|62|c4|c5)/;

/** Go's call to grow the stack, on the function's first line but at its end. Scheduling decides when it runs. */
function growsStack(dwarf: Dwarf, address: number): boolean {
  const func = dwarf.functionAt(address)!;
  const isFirstLine = () => dwarf.lineAt(address)?.line === dwarf.lineAt(func.entry!)?.line;
  return func.unit.language === "go" && address > bodyStart(func)! && isFirstLine();
}

export function sample(subject: Subject, count: number): number[] {
  const binary = openBinary(subject.object);
  const units = binary
    .dwarf!.units()
    .filter((unit) => unit.language !== "assembly" && (subject.units?.test(unit.name) ?? true));
  const statements = new Set(
    units.flatMap((unit) => unit.lines.rows().flatMap((row) => (row.statement && row.line > 0 ? row.address : []))),
  );
  const candidates = shuffled([...statements])
    .slice(0, count * CANDIDATES)
    .filter(
      (address) => binary.dwarf!.functionAt(address) && !UNPROBEABLE.test(binary.bytesAt(address, 4)!.toString("hex")),
    )
    .filter((address) => !growsStack(binary.dwarf!, address));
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

interface Disturbance {
  /** How many to map before the loader runs, which moves all that it maps. */
  readonly pages: number;
  /** A byte to leave in the unused stack at every hit, where variables that are not yet set may later show it. */
  readonly litter: number;
}

function askGdb(subject: Subject, addresses: readonly number[], how: Disturbance, wanted = addresses): Stops {
  const { folder, language, environment = {}, object, argv } = subject;
  const firstAddress = openBinary(object).elf.loads[0]!.address;
  // At its entry, all of a function's frame is unused stack.
  const entries = how.litter ? wanted.map((address) => openBinary(object).dwarf!.functionAt(address)!.entry!) : [];
  const stops = { addresses, wanted, entries };
  const job = { language, environment, object: fs.realpathSync(object), firstAddress, ...stops, ...how };
  fs.writeFileSync(path.join(folder, "job.json"), JSON.stringify(job));
  const settings = ["-iex", "set auto-load off", "-iex", "set debuginfod enabled off"];
  const oracle = ["-x", path.join(import.meta.dirname, "oracle.py"), "-ex", "quit 1"];
  succeed(subject, ["gdb", "-nx", "-batch", ...settings, ...oracle, "--args", ...argv]);
  return JSON.parse(fs.readFileSync(path.join(folder, "stops.json"), "utf8"));
}

/**
 * The first run of gdb is like the engine's, as far as it can be. The others are made only after a difference, to see
 * whether gdb agrees with itself on that value. The jump engine has mappings of its own, and works on the stack.
 */
const GDB_RUNS: Record<Engine, readonly Disturbance[]> = {
  kernel: [0, 0, 0x55, 0xaa, 0].map((litter) => ({ pages: 1, litter })),
  jump: [
    { pages: 0, litter: 0 },
    { pages: 4099, litter: 0x55 },
    { pages: 70001, litter: 0xaa },
    { pages: 1200007, litter: 0x33 },
  ],
};

export function measure(subject: Subject, addresses: readonly number[], engine: Engine): Finding[] {
  const hits = firstHits(subject, new Map(addresses.map((address) => [address, "$vars"])), engine);
  const [first, ...others] = GDB_RUNS[engine];
  let findings = Object.entries(askGdb(subject, addresses, first!)).flatMap(([key, stop]) =>
    Object.entries(stop.values).map(([name, gdb]): Finding => {
      const { values, absent = {} } = hits.get(Number(key)) ?? {};
      const reason = Object.entries(absent).find(([part]) => part.split(/[.[]/)[0] === name)?.[1];
      const sonde = values?.[name];
      return { address: Number(key), function: stop.function, name, verdict: compare(gdb, sonde), gdb, sonde, reason };
    }),
  );
  for (const disturbance of others) {
    const doubted = findings.filter(({ verdict }) => verdict === "different");
    if (doubted.length === 0) break;
    const wanted = [...new Set(doubted.map(({ address }) => address))];
    // Go's stacks are small, and lie next to each other.
    const how = subject.language === "go" ? { ...disturbance, litter: 0 } : disturbance;
    const again = askGdb(subject, how.litter ? addresses : wanted, how, wanted);
    findings = findings.map((finding) => {
      if (finding.verdict !== "different") return finding;
      const gdb = steady(finding.gdb, again[finding.address]?.values[finding.name]);
      return { ...finding, gdb, verdict: compare(gdb, finding.sonde) };
    });
  }
  return findings.filter(({ verdict }) => verdict !== "unshown");
}

/** Those of the statements that the jump engine can take together. */
export function withinJumpReach({ object }: Subject, addresses: readonly number[]): number[] {
  return withoutUnplaceable(programOf(object, addresses)).hooks.map(({ address }) => address);
}

/**
 * Where gdb's answer is no value of the program:
 * - It reads a slot of the frame before the frame is made. conventions.test.ts shows that sonde's is the right one.
 * - A value's pieces stop short of its size. gdb fills the rest with zeros, or with the next bytes of the stack, and in
 *   Go, which also leaves out pieces in the middle, it shows a slice's capacity as its length.
 */
export function isGuess({ object }: Subject, { address, name, verdict, reason }: Finding): boolean {
  if (verdict === "same") return false;
  const dwarf = openBinary(object).dwarf!;
  const variable = dwarf
    .scopesAt(address)
    .flatMap((scope) => scope.children)
    .find((die) => die.name === name);
  if (!variable) return false;
  const func = dwarf.functionAt(address)!;
  if (reason === NO_FRAME || (isFrameSlot(variable) && address >= func.entry! && address < bodyStart(func)!))
    return true;
  const isShort = ({ operations }: LocationEntry): boolean => {
    const bits = operations.reduce((sum, one) => sum + (one.op === "piece" ? one.bits : 0), 0);
    return (bits || (operations[0]?.op === "reg" ? 64 : Infinity)) < sourceType(variable.type).size * 8;
  };
  const applies = ({ start, end }: LocationEntry) => func.unit.language === "go" || (start <= address && address < end);
  return verdict === "missing" && (variable.locations(At.location) ?? []).filter(applies).some(isShort);
}

export function describeFinding({ address, function: where, name, verdict, gdb, sonde, reason }: Finding): string {
  const short = (value: Json | undefined): string => `${JSON.stringify(value)}`.slice(0, 200);
  const [part, expected, actual] = worstPart(name, gdb, sonde);
  return `${verdict} ${formatAddress(address)} ${where.slice(0, 60)} ${part}: gdb ${short(expected)}, sonde ${short(actual)} ${reason ?? ""}`;
}
