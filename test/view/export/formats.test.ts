import fs from "node:fs";
import path from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { expect, test } from "vitest";
import { S64, U64 } from "../../../src/model/types.ts";
import { sampler } from "../../recording/streams.ts";
import { ROOT, sonde } from "../../support/run.ts";
import { batchOf, HOSTILE, hitStream, point, streamOf, TEXT } from "../streams.ts";
import { exported, smallStream, TEMPLATE, visit } from "./recordings.ts";

async function query(sql: string) {
  const connection = await (await DuckDBInstance.create()).connect();
  return (await connection.runAndReadAll(sql)).getRowObjectsJS();
}

test("DuckDB reads each value from Parquet with its type", async () => {
  const file = await exported(sampler(), "hits.parquet");
  const rows = await query(`select * from '${file}'`);
  expect(rows).toHaveLength(6);
  expect(rows[1]).toMatchObject({
    ...{
      time: (200n * 86400n + 5n) * 10n ** 9n + 1001n,
      event: "plain",
      line: 3n,
      address: "0x1130",
      tid: 101n,
      comm: "wörker",
    },
    ...{
      n: 1n,
      "p->len": null,
      colour: "NONE",
      name: "item 1",
      tag: "abcd",
      ok: true,
      small: -5n,
      at: '{"x":1,"y":-1}',
    },
    ...{ duration: null, host: "box", timestamp: new Date(1.7e12 + 5000), origin: new Date(1.7e12 - 200 * 86400e3) },
  });
  expect(JSON.parse(`${rows[1]!.absent}`)).toHaveProperty("p->len");
  expect(JSON.parse(`${rows[1]!.stack}`)[0].function).toBe("vfs_read");
  expect(rows[3]).toMatchObject({
    $retval: 3.25,
    pair: "[3,7]",
    label: "é",
    big: 2n ** 64n - 1n,
    duration: 3000n,
    n: null,
  });
});

test("a value keeps its own column when its name is taken, or its types differ", async () => {
  const formats = [point("a", { Time: S64, v: S64, s: TEXT }), point("b", { v: U64 })];
  const hits = [
    { format: 0, time: 0, values: [5, -1, HOSTILE] },
    { format: 1, time: 1, values: [-1] },
  ];
  expect(
    await query(`select value_Time, v, s from '${await exported(hitStream(formats, hits), "x.parquet")}'`),
  ).toEqual([
    { value_Time: 5n, v: "-1", s: HOSTILE },
    { value_Time: null, v: "18446744073709551615", s: null },
  ]);
});

test("Parquet has many row groups or none, and several files can be queried together", async () => {
  const formats = [point("even", { n: S64 }), point("odd")];
  const batch = batchOf(
    formats,
    Array.from({ length: 1000 }, (_, n) => ({ format: n % 2, time: 0, values: n % 2 ? [] : [n] })),
  );
  const many = await exported(streamOf(formats, Array(300).fill(batch), { host: "a" }), "a.parquet");
  const none = await exported(streamOf(formats, [], { host: "b" }), "b.parquet");
  const sql = `select host, event, count(*)::int as hits, sum(n)::int as n from read_parquet(['${many}', '${none}']) group by all order by 2`;
  expect(await query(sql)).toEqual([
    { host: "a", event: "even", hits: 150_000, n: 300 * 249_500 },
    { host: "a", event: "odd", hits: 150_000, n: null },
  ]);
});

test("folded stacks are weighed by time or by hits, from calls or from stacks", async () => {
  const folded = async (...given: Parameters<typeof exported>) =>
    fs
      .readFileSync(await exported(...given), "utf8")
      .trim()
      .split("\n");
  expect(await folded(smallStream(), "x.folded")).toEqual([
    "main 50000",
    "main;parse 20000",
    `main;parse;${TEMPLATE} 10000`,
    "parse 20000",
  ]);
  expect(await folded(smallStream(), "x", "--to", "folded", "--weight", "hits")).toContain("main;fail 1");
  expect(await folded(sampler(), "x.folded", "--weight", "hits")).toEqual([
    "main;plain;inner 2",
    "main;vfs_read 3",
    "plain 1",
  ]);
});

test("a recorded integer can be the weight, from either end of a call", async () => {
  const weighed = async (value: string) =>
    fs.readFileSync(await exported(smallStream(), "x.folded", "--weight", value), "utf8");
  expect(await weighed("n")).toBe(`main;fail 6\nmain;parse 1\nmain;parse;${TEMPLATE} 2\nparse 5\n`);
  expect(await weighed("$retval")).toBe(`main 8\nmain;parse 4\nmain;parse;${TEMPLATE} 3\nparse 7\n`);
  await expect(weighed("text")).rejects.toThrow("text is not an amount");
});

test("Perfetto's trace has named threads, spans with arguments, and instants", async () => {
  const { traceEvents } = JSON.parse(fs.readFileSync(await exported(smallStream(), "trace.json"), "utf8"));
  const of = (tid: number) => traceEvents.filter((event: { tid: number }) => event.tid === tid);
  expect(of(101)).toMatchObject([
    { ph: "M", name: "thread_name", args: { name: "worker" } },
    { ph: "B", name: "parse", pid: 100, ts: 1e9 + 50, args: { n: 5 } },
    { ph: "E", ts: 1e9 + 70, args: { $retval: 7 } },
    { ph: "i", name: "note", args: { text: HOSTILE } },
  ]);
  expect(of(100).at(-2)).toMatchObject({ ph: "E", name: "fail", args: { "(unfinished)": true } });
});

test.for(["trace.json", "stacks.folded"])("speedscope finds the calls in %s", async (name, context) => {
  const page = await visit(context, path.join(ROOT, "node_modules/speedscope/dist/release/index.html"));
  await page.setInputFiles("input[type=file]", await exported(smallStream(), name));
  await page.getByText("Sandwich").click();
  const row = page.locator("tr", { hasText: TEMPLATE });
  expect(await row.innerText()).toMatch(/^\s*10(\.00µs|,000)/);
});

test("Chromium draws the flame graph, with names as text and widths as weights", async (context) => {
  const page = await visit(context, await exported(smallStream(), "flame.svg"));
  const frames = await page.$$eval("g", (all) =>
    all.map((g) => [g.querySelector("title")!.textContent, g.querySelector("rect")!.getBBox().width]),
  );
  expect(frames).toEqual([
    ["all (100 µs, 100.0%)", 1180],
    ["main (80.0 µs, 80.0%)", 944],
    ["parse (30.0 µs, 30.0%)", 354],
    [`${TEMPLATE} (10.0 µs, 10.0%)`, 118],
    ["parse (20.0 µs, 20.0%)", 236],
  ]);
});

test("refuses what would lose data or cannot be meant", async () => {
  const folder = path.dirname(await exported(hitStream([point("f")], []), "empty.svg"));
  const refusal = (...args: string[]) => {
    const { status, stderr } = sonde(folder, ["export", ...args]);
    expect(status).toBe(1);
    return stderr;
  };
  expect(refusal("-o", "x.png")).toContain("--to");
  expect(refusal("--to", "html", "-o", "sonde.data")).toContain("the recording itself");
  expect(sonde(folder, ["count", "-i", "sonde.data", "-o", "./sonde.data"]).stderr).toContain("the recording itself");
  expect(refusal("-o", "x.folded", "--weight", "time")).toContain("--calls");
  expect(fs.existsSync(`${folder}/x.folded`)).toBe(false);
  expect(refusal("--to", "html", "-o", "/dev/full")).toContain("no space left");
});
