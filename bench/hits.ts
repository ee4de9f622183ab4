/** What one hit costs the traced program. */
import assert from "node:assert/strict";
import { best } from "./measure.ts";
import { cost, KEYS, type Kind, program, threadless, work } from "./programs.ts";
import type { Line, Rows } from "./table.ts";
import {
  bpftrace,
  type Counts,
  countsOf,
  exact,
  perfRecord,
  uftraceRecord,
  uftraceReport,
  withPerfProbes,
} from "./tools.ts";

/** Enough calls for a few tenths of a second, with a trap for each and without. */
export const TRAPPED = 400_000;
export const JUMPED = 8_000_000;
/** perf's buffer holds a whole run, so it loses nothing. */
export const ROOMY = ["-m", "256M"];

const evenly = (keys: readonly unknown[]) => (calls: number) =>
  Object.fromEntries(keys.map((key) => [String(key), calls / keys.length]));
export const byKey = evenly([...Array(KEYS).keys()]);
const all = evenly([""]);

interface Aggregation {
  readonly title: string;
  readonly faster: number;
  readonly args: readonly string[];
  readonly engine: "jump" | "kernel" | "auto";
  /** `FILE` stands for the program. */
  readonly script: string;
  readonly expected: (calls: number) => Counts;
  readonly kind?: Kind;
  readonly file?: string;
}

function againstBpftrace(aggregation: Aggregation): Line[] {
  const { title, faster, args, engine, script, expected, kind = "flat", file = program() } = aggregation;
  const calls = engine === "jump" ? JUMPED : TRAPPED;
  const hits = Object.values(expected(calls)).reduce((sum, count) => sum + count, 0);
  const [sonde, peer] = best(
    () => {
      const result = exact(hits, args[0]!, ...args.slice(1), "--engine", engine, "--", ...work(kind, calls, 1, file));
      assert.deepEqual(countsOf(result.records), expected(calls));
      return cost(result);
    },
    () => cost(bpftrace(script.replaceAll("FILE", file), work(kind, TRAPPED, 1, file), expected(TRAPPED))),
  );
  return [{ work: `${title}, \`${engine}\``, unit: "ns", sonde, other: ["bpftrace", peer], target: { faster } }];
}

const COUNT = {
  title: "count a call",
  args: ["count", "work"],
  script: "uprobe:FILE:work { @ = count() }",
  expected: all,
};

const BY_STRING = {
  faster: 1,
  args: ["count", "serve", "--by", "request->kind->name"],
  engine: "auto",
  script: "uprobe:FILE:serve { @[str(*(uint64 *)*(uint64 *)(arg0 + 8))] = count() }",
  expected: evenly(["select", "insert", "update", "delete"]),
  kind: "named",
} as const;

function recordCost(hits: number, command: string[], ...args: string[]): number {
  return cost(exact(hits, "record", ...args, "--", ...command));
}

const PROBE = "work key serial";

function twoArguments(): Line[] {
  const [sonde, peer] = withPerfProbes(program(), [PROBE], () =>
    best(
      () => recordCost(JUMPED, work("flat", JUMPED), PROBE, "--engine", "jump"),
      () => cost(perfRecord(TRAPPED, work("flat", TRAPPED), ...ROOMY)),
    ),
  );
  const title = "record a call with two arguments, `jump`";
  return [{ work: title, unit: "ns", sonde, other: ["perf record", peer], target: { faster: 15 } }];
}

/** perf copies 8 KB of stack for each. */
const COPIED = 20_000;

function stacks(kind: Kind, size: string): Line[] {
  const engines = ["jump", "kernel"];
  const [peer, ...ours] = withPerfProbes(program(), [PROBE], () =>
    best(
      () => cost(perfRecord(COPIED, work(kind, COPIED), ...ROOMY, "--call-graph", "dwarf")),
      ...engines.map((engine) => () => recordCost(TRAPPED, work(kind, TRAPPED), PROBE, "--stack", "--engine", engine)),
    ),
  );
  return engines.map((engine, index) => ({
    work: `record a stack of ${size} frames, \`${engine}\``,
    unit: "ns",
    sonde: ours[index]!,
    other: ["perf record --call-graph dwarf", peer],
    target: { faster: 2 },
  }));
}

function entryAndReturn(): Line[] {
  const calls = 4_000_000;
  const [sonde, peer] = best(
    () => recordCost(2 * calls, work("flat", calls), "--calls", "--no-values", "work", "--engine", "jump"),
    () => cost(uftraceRecord("flat", calls)),
  );
  uftraceReport({ work: calls });
  const target = { faster: 2 };
  return [{ work: "record entry and return, `jump`", unit: "ns", sonde, other: ["uftrace", peer], target }];
}

function twoThreads(engine: "jump" | "kernel"): Line {
  const calls = engine === "jump" ? 4 * JUMPED : TRAPPED;
  const counting = (threads: number) => () =>
    cost(exact(threads * calls, "count", "work", "--engine", engine, "--", ...work("flat", calls, threads)));
  const [sonde, one] = best(counting(2), counting(1));
  const title = `count in two busy threads, \`${engine}\``;
  return { work: title, unit: "ns", sonde, other: ["one thread", one], target: { within: 1.3 } };
}

export const HIT_ROWS: Rows = {
  count: () => againstBpftrace({ ...COUNT, engine: "jump", faster: 30 }),
  "count-by": () =>
    againstBpftrace({
      title: "count by an argument",
      faster: 20,
      args: ["count", "work", "--by", "key"],
      engine: "jump",
      script: "uprobe:FILE:work { @[arg0] = count() }",
      expected: byKey,
    }),
  "count-if": () =>
    againstBpftrace({
      title: "`--if` that is false but once",
      faster: 20,
      args: ["count", "work", "--if", "serial == 7"],
      engine: "jump",
      script: "uprobe:FILE:work /arg1 == 7/ { @ = count() }",
      expected: () => all(1),
    }),
  record: twoArguments,
  latency: () =>
    againstBpftrace({
      title: "latency histogram",
      faster: 10,
      args: ["latency", "work"],
      engine: "jump",
      script: `uprobe:FILE:work { @start[tid] = nsecs }
        uretprobe:FILE:work /@start[tid]/ { @ = hist(nsecs - @start[tid]); delete(@start[tid]) }`,
      expected: all,
    }),
  "record-calls": entryAndReturn,
  "count-string": () => [
    ...againstBpftrace({ ...BY_STRING, title: "count by a string behind two pointers", file: threadless() }),
    ...againstBpftrace({ ...BY_STRING, title: "the same in a program that can start threads" }),
  ],
  "count-kernel": () => againstBpftrace({ ...COUNT, engine: "kernel", faster: 1 }),
  stack: () => [...stacks("flat", "6"), ...stacks("deep", "36")],
  threads: () => [twoThreads("jump"), twoThreads("kernel")],
};
