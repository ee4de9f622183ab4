/** Runs sonde and its peers, and checks that each saw everything. */
import assert from "node:assert/strict";
import path from "node:path";
import { inFolder, jsonLines, Lacking, ROOT, type Run, run } from "./measure.ts";
import { instrumented, type Kind, work } from "./programs.ts";

/** The fields of sonde's JSON that the checks read. */
export interface SondeRecord {
  readonly type: string;
  readonly key?: readonly unknown[];
  readonly path?: readonly string[];
  readonly count?: number;
  readonly hits?: number;
  readonly lost?: number;
}

export type Counts = Record<string, number>;

function needRoot(): void {
  if (process.getuid?.() !== 0) throw new Lacking("root");
}

export function sonde(...args: string[]): Run {
  if (args.includes("kernel")) needRoot();
  return run(process.execPath, path.join(ROOT, "dist/sonde.cjs"), ...args);
}

type JsonRun = Run & { readonly records: SondeRecord[] };

/** Runs a command of sonde's that must lose nothing. */
export function jsonRun(view: string, ...args: string[]): JsonRun {
  const result = sonde(view, "--json", ...args);
  const records = jsonLines<SondeRecord>(result);
  assert.equal(records.at(-1)?.lost, 0);
  return { ...result, records };
}

export function exact(hits: number, view: string, ...args: string[]): JsonRun {
  const result = jsonRun(view, ...args);
  assert.equal(result.records.at(-1)?.hits, hits);
  return result;
}

export function countsOf(records: readonly SondeRecord[]): Counts {
  const rows = records.filter(({ count }) => count);
  return Object.fromEntries(rows.map(({ key, path, count }) => [String(key ?? path?.at(-1) ?? ""), count!]));
}

type BpftraceMap = number | Counts | { readonly count: number }[];

/** The script's one map is `@`. A plain count, and a histogram's total, have the key "". */
export function bpftrace(script: string, command: string[], expected: Counts): Run {
  needRoot();
  const result = run("bpftrace", "-f", "json", "-e", script, "-c", command.join(" "));
  const maps = jsonLines<{ data: { "@"?: BpftraceMap } }>(result).map(({ data }) => data["@"]);
  const map = maps.find((one) => one) ?? {};
  const total = Array.isArray(map) ? map.reduce((sum, { count }) => sum + count, 0) : map;
  assert.deepEqual(typeof total === "number" ? { "": total } : total, expected);
  return result;
}

const GROUP = `bench${process.pid}`;
const PERF_EVENTS = `${GROUP}:*`;

/** Defines perf's events in a group of this run's own, and removes that group afterwards. */
export function withPerfProbes<Result>(file: string, probes: readonly string[], use: () => Result): Result {
  needRoot();
  const named = probes.flatMap((probe) => ["-a", `${GROUP}:${probe.split(" ")[0]}=${probe}`]);
  run("perf", "probe", "-x", file, ...named);
  try {
    return use();
  } finally {
    run("perf", "probe", "-d", PERF_EVENTS);
  }
}

export function perfRecord(hits: number, command: string[], ...options: string[]): Run {
  const result = run("perf", "record", "-N", "-e", PERF_EVENTS, "-o", "perf.data", ...options, "--", ...command);
  assert.match(result.stderr, new RegExp(`\\(${hits} samples\\)`));
  return result;
}

export function uftraceRecord(kind: Kind, calls: number): Run {
  const command = work(kind, calls, 1, instrumented());
  return run("uftrace", "record", "--no-libcall", "--no-event", "-d", inFolder("uftrace.data"), ...command);
}

export function uftraceReport(expected: Counts): Run {
  const result = run("uftrace", "report", "-f", "call", "-d", inFolder("uftrace.data"));
  const report = result.stdout().toString();
  for (const [name, calls] of Object.entries(expected)) assert.match(report, new RegExp(` ${calls} +${name}\n`));
  return result;
}
