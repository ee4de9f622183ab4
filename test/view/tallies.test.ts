import { expect, test } from "vitest";
import { bucketOf } from "../../src/model/histogram.ts";
import type { Tallies, Tally } from "../../src/model/records.ts";
import { S64 } from "../../src/model/types.ts";
import { showCounts } from "../../src/view/counts.ts";
import { showLatency } from "../../src/view/latency.ts";
import { showRun } from "../../src/view/run.ts";
import { jsonLines } from "../support/run.ts";
import { functions, hitStream, point, printed, script, streamOf, TEXT, WORKER } from "./streams.ts";

const formats = [
  point("get", { key: TEXT, n: S64 }),
  point("get", { n: S64, key: TEXT }),
  point("put", { n: S64 }),
  point("idle"),
];
const hits = [
  { format: 0, time: 1, values: ["a", 1] },
  { format: 1, time: 2, values: [1, "a"], thread: WORKER },
  { format: 0, time: 3, values: ["é\n", 1] },
  { format: 0, time: 4, values: [null, 1] },
  { format: 2, time: 5, values: [-7] },
];
const tallies = (...list: Tally[]): Tallies => ({ type: "tallies", tallies: list, unfinished: new Map() });

test("counts recorded hits by value, across the sites of an event", async () => {
  const count = async (...by: string[]) =>
    jsonLines(await printed((out) => showCounts(hitStream(formats, hits), out, { json: true, by })))
      .slice(0, -1)
      .map((record) => [record.event, ...record.key, record.count]);
  expect(await count()).toEqual([
    ["get", 4],
    ["put", 1],
    ["idle", 0],
  ]);
  expect(await count("key", "n")).toEqual([
    ["get", "a", 1, 2],
    ["get", "é\n", 1, 1],
    ["get", null, 1, 1],
    ["put", null, -7, 1],
  ]);
  expect(await count("$comm")).toEqual([
    ["get", "prog", 3],
    ["get", "worker", 1],
    ["put", "prog", 1],
  ]);
  await expect(count("kye")).rejects.toThrow(/kye was not recorded/);
});

test("keeps thousands of keys apart", async () => {
  const many = Array.from({ length: 15_000 }, (_, time) => ({ format: 2, time, values: [(time % 5000) * 65_536] }));
  const records = jsonLines(
    await printed((out) => showCounts(hitStream(formats, many), out, { json: true, by: ["n"] })),
  );
  expect(records.filter((record) => record.count === 3)).toHaveLength(5000);
});

test("counts by stack, also where equal stacks are different objects", async () => {
  const stack = (name: string) => [{ address: 1, function: name, inlined: false }];
  const stream = hitStream(
    formats,
    ["a", "b", "a"].map((name, time) => ({ format: 3, time, stack: stack(name) })),
  );
  const records = jsonLines(await printed((out) => showCounts(stream, out, { json: true, stack: true })));
  expect(records).toMatchObject([{ count: 2, stack: [{ function: "a" }] }, { count: 1 }, { type: "summary" }]);
});

test("shows the same table live as from a recording", async () => {
  const row = (event: string, key: number, count: number) => ({ event, key: [key], keyTypes: [S64], count });
  const live = streamOf(formats, [tallies(row("get", 1, 1)), tallies(row("put", -7, 1), row("get", 1, 4))]);
  const text = await printed((out) => showCounts(live, out, { by: ["n"], live: true }));
  expect(text).toBe(await printed((out) => showCounts(hitStream(formats, hits), out, { by: ["n"] })));
  expect(text).toMatchInlineSnapshot(`
    "count                               event  n
        4  80.0%  ████████████████████  get    1
        1  20.0%  █████                 put    -7
    "
  `);
});

test("percentiles are right within 1%", async () => {
  const durations = Array.from({ length: 2001 }, (_, index) => Math.round(50 * 1.011 ** index));
  const stream = () =>
    hitStream(
      functions(["f"]),
      durations.map((duration, index) => ({ format: 1, time: 1e12 + index, duration })),
    );
  const [record] = jsonLines(await printed((out) => showLatency(stream(), out, { json: true })));
  const total = durations.reduce((a, b) => a + b);
  expect(record).toMatchObject({
    type: "latency",
    event: "f",
    count: 2001,
    unfinished: 0,
    total,
    min: 50,
    max: durations.at(-1),
  });
  for (const percent of [50, 90, 99])
    expect(Math.abs(record[`p${percent}`] / durations[20 * percent]! - 1)).toBeLessThan(0.01);
  for (const { from, to, count } of record.buckets)
    expect(durations.filter((one) => one >= from && one < to)).toHaveLength(count);
});

test("latency has unfinished calls, and keys from both ends of a call", async () => {
  const stream = () => hitStream(functions(["f"]), script(["f"], "f@90 f@80 /f@80 f@80 /f@90"));
  expect(await printed((out) => showLatency(stream(), out, {}))).toMatchInlineSnapshot(`
    "f  2 calls, 50 ns in all, 1 unfinished
      min 10 ns   p50 10 ns   p90 40 ns   p99 40 ns   max 40 ns
      10 ns  –  11 ns  1  ████████████████████████████████████████
             ⋮
      40 ns  –  47 ns  1  ████████████████████████████████████████
    "
  `);
  expect(
    jsonLines(await printed((out) => showLatency(stream(), out, { json: true, by: ["n", "$retval"] }))),
  ).toMatchObject([
    { event: "f", key: [0, 4], count: 1, total: 40, unfinished: 0 },
    { event: "f", key: [1, 2], count: 1, total: 10, unfinished: 0 },
    { event: "f", count: 0, unfinished: 1 },
    { type: "summary" },
  ]);
});

test("prints what handlers tallied, each by the number that it was kept for", async () => {
  const amounts = {
    total: 1030n,
    min: 2n,
    max: 1024n,
    buckets: new Map([2, 4, 1024].map((amount) => [bucketOf(amount), 1])),
  };
  const kept = (["sum", "max", "histogram"] as const).map((shows) => ({
    event: shows,
    key: ["k"],
    keyTypes: [TEXT],
    count: 3,
    shows,
    amounts,
  }));
  const show = (json: boolean) =>
    printed((out) => showRun(streamOf([], [tallies(...kept)]), out, { json, live: true }));
  expect(jsonLines(await show(true)).slice(0, 3)).toMatchObject([
    { type: "count", count: 3, sum: 1030 },
    { max: 1024 },
    { p50: 4 },
  ]);
  expect(await show(false)).toMatchInlineSnapshot(`
    "  sum                                event  key
    1,030  100.0%  ████████████████████  sum    "k"

      max                        event  key
    1,024  ████████████████████  max    "k"

    histogram "k"  3 values
      min 2   p50 4   p90 1,024   p99 1,024   max 1,024
          2  –      3  1  ████████████████████████████████████████
          4  –      7  1  ████████████████████████████████████████
             ⋮
      1,024  –  2,047  1  ████████████████████████████████████████
    "
  `);
});
