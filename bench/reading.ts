/** Reading recordings: time against the peers, and memory and time as they grow. */
import assert from "node:assert/strict";
import fs from "node:fs";
import { byKey, ROOMY } from "./hits.ts";
import { best, countLines, inFolder, once, type Run, run } from "./measure.ts";
import { type Kind, program, work } from "./programs.ts";
import type { Line, Rows } from "./table.ts";
import { countsOf, exact, perfRecord, sonde, uftraceRecord, uftraceReport, withPerfProbes } from "./tools.ts";

export const MILLION = 1_000_000;
const PROBE = "work key serial";
const MEMORY = { under: 200 };

function recording(name: string, hits: number, command: () => string[], ...args: string[]): () => string {
  return once(() => {
    exact(hits, "record", ...args, "-o", name, "--", ...command());
    return name;
  });
}

export const ours = recording("1m.data", MILLION, () => work("flat", MILLION), PROBE);
const tenfold = recording("10m.data", 10 * MILLION, () => work("flat", 10 * MILLION), PROBE);
const withCalls = recording("calls.data", MILLION, () => work("nested", MILLION / 2), "--calls", "work", "branch");
const perfs = once(() => {
  withPerfProbes(program(), [PROBE], () => perfRecord(MILLION, work("flat", MILLION), ...ROOMY));
  fs.renameSync(inFolder("perf.data"), inFolder("perfs.data"));
  return "perfs.data";
});
const FILES = [
  ["sonde's file", ours],
  ["perf's file", perfs],
] as const;

function printed(result: Run): number {
  assert.equal(countLines(result), MILLION);
  return result.ms;
}

function print(): Line[] {
  return FILES.map(([whose, make]) => {
    const file = make();
    const [time, peer] = best(
      () => printed(sonde("trace", "-i", file)),
      () => printed(run("perf", "script", "-i", file)),
    );
    const target = { faster: 3 };
    return { work: `print 1 M hits of ${whose}`, unit: "ms", sonde: time, other: ["perf script", peer], target };
  });
}

function count(): Line[] {
  const file = perfs();
  const reported = (pattern: RegExp, ...options: string[]): number => {
    const result = run("perf", "report", "--stdio", "-n", "-i", file, ...options);
    assert.match(result.stdout().toString("utf8", 0, 2000), pattern);
    return result.ms;
  };
  const [total, peer, keyed, sorted] = best(
    () => exact(MILLION, "count", "-i", file).ms,
    () => reported(/Event count \(approx.\): 1000000\n/),
    () => {
      const result = exact(MILLION, "count", "-i", file, "--by", "key");
      assert.deepEqual(countsOf(result.records), byKey(MILLION));
      return result.ms;
    },
    () => reported(/( +6.25% +62500 +\d+\n){16}/, "--sort", "key"),
  );
  return [
    { work: "count 1 M recorded hits", unit: "ms", sonde: total, other: ["perf report", peer], target: { faster: 20 } },
    { work: "the same by an argument", unit: "ms", sonde: keyed, other: ["perf report --sort", sorted] },
  ];
}

function tree(): Line[] {
  const calls = 5 * MILLION;
  const expected = { branch: MILLION, work: 4 * MILLION };
  exact(2 * calls, "record", "--calls", "--no-values", "work", "branch", "--", ...work("nested", calls));
  uftraceRecord("nested", calls);
  const [time, peer] = best(
    () => {
      const result = exact(2 * calls, "graph", "-i", "sonde.data");
      assert.deepEqual(countsOf(result.records), expected);
      return result.ms;
    },
    () => uftraceReport(expected).ms,
  );
  const target = { faster: 2 };
  return [{ work: "call tree of 5 M calls", unit: "ms", sonde: time, other: ["uftrace report", peer], target }];
}

/** The best time and the worst memory. */
function usage(measure: () => Run): { ms: number; mb: number } {
  let mb = 0;
  const [ms] = best(() => {
    const result = measure();
    mb = Math.max(mb, result.mb);
    return result.ms;
  });
  return { ms, mb };
}

function growth(): Line[] {
  const views = {
    trace: (file: string) => sonde("trace", "-i", file, "-o", "/dev/null"),
    "count --by": (file: string, hits: number) => exact(hits, "count", "-i", file, "--by", "key"),
  };
  const files = [ours(), tenfold()] as const;
  return Object.entries(views).flatMap(([name, view]): Line[] => {
    const [small, large] = [usage(() => view(files[0], MILLION)), usage(() => view(files[1], 10 * MILLION))];
    const title = `\`${name}\` of 10 M recorded hits`;
    return [
      { work: title, unit: "ms", sonde: large.ms, other: ["1 M hits", small.ms], target: { within: 10 } },
      { work: "its memory", unit: "MB", sonde: large.mb, target: MEMORY },
    ];
  });
}

function exports(): Line[] {
  const file = withCalls();
  return ["html", "perfetto", "flamegraph", "folded", "parquet"].flatMap((format): Line[] => {
    const { ms, mb } = usage(() => sonde("export", "-i", file, "--to", format, "-o", "exported"));
    assert(fs.statSync(inFolder("exported")).size > 0);
    return [
      { work: `export 1 M hits as \`${format}\``, unit: "ms", sonde: ms, target: { under: 3000 } },
      { work: "its memory", unit: "MB", sonde: mb, target: MEMORY },
    ];
  });
}

/** The shorter run is long enough to have touched all of the rings' pages. */
function steady(view: string, kind: Kind, calls: number, hitsPerCall: number, ...args: string[]): Line {
  const peak = (size: number): number => exact(size * hitsPerCall, view, ...args, "--", ...work(kind, size)).mb;
  return {
    work: `memory of live \`${view}\`${kind === "churn" ? " as threads come and go" : ""}, four times as long`,
    unit: "MB",
    sonde: peak(4 * calls),
    other: ["the shorter run", peak(calls)],
    target: { within: 1.2 },
  };
}

export const READING_ROWS: Rows = {
  "read-print": print,
  "read-count": count,
  "read-tree": tree,
  "read-growth": growth,
  export: exports,
  "live-memory": () => [
    steady("count", "flat", 10 * MILLION, 1, "work", "--by", "key"),
    steady("latency", "flat", 5 * MILLION, 1, "work", "--by", "key"),
    steady("graph", "nested", 5 * MILLION, 2, "work", "branch"),
    steady("graph", "churn", 640_000, 2, "work"),
  ],
};
