import fs from "node:fs";
import path from "node:path";
import { describe, expect, test } from "vitest";
import { jsonLines, SONDE, scratch, shell, sonde } from "../support/run.ts";
import { built, ENGINES, HEAD, needsEngine, runScript } from "./support.ts";

const column = (values: Record<string, unknown>[], name: string) => values.map((one) => one[name]);
const tallied = (counts: { event: string; key: unknown[] }[], event: string, figure = "count") =>
  Object.fromEntries(counts.filter((one) => one.event === event).map((one) => [one.key.join(), one[figure]]));

describe.for(ENGINES)("on the %s engine", (engine) => {
  const run = (body: string, args: string[] = [], options: string[] = []) =>
    runScript(body, ["--engine", engine, ...options], args);

  test("a handler reads members, items, lists, strings and enums", (context) => {
    needsEngine(context, engine);
    const { values, summary } = run(`
      const NAMES = ["zero", "one"], ENDS = [".conf", ".txt"], MODES = { READ: 4, WRITE: 2 };
      const total = (items: readonly number[]) => {
        let sum = 0;
        for (let i = 0; i < items.length; i++) sum += items[i];
        return sum;
      };
      probe("visit", ({ vars: { node, k, text, mode }, function: name }) => {
        let ids = 0;
        for (let i = 0, at = node; i < 10 && at; i++, at = at.next) ids += at.id;
        emit({
          ids, name, sum: node ? total(node.items) : 0, item: node.items[k], length: node.length,
          word: NAMES[k] ?? "other", text: text || "none", bits: MODES[mode], writes: mode === "WRITE",
          config: ENDS.some((end) => node.name?.endsWith(end)), accent: node.name?.includes("é"),
          same: node.name === node.next.name, tag: node.tag === "last", isNull: text === null, gone: text === undefined,
        });
      });`);
    expect(Object.fromEntries(Object.keys(values[0]).map((name) => [name, column(values, name)]))).toEqual({
      ids: [21, 21, 21, 0, 20],
      name: Array(5).fill("visit"),
      sum: [10, 10, 10, 0, 26],
      item: [null, null, 1, null, 7],
      length: [3, 3, 3, null, 9],
      word: ["other", "other", "zero", "one", "other"],
      text: ["hello", "none", "none", "help", "none"],
      bits: [4, 2, 4, 2, 4],
      writes: [false, true, false, true, false],
      config: [true, true, true, false, false],
      accent: [false, false, false, null, true],
      same: [false, false, false, true, false],
      tag: [false, false, false, false, true],
      isNull: [false, true, false, false, false],
      gone: [false, false, false, false, true],
    });
    expect(summary).toMatchObject({ engine, hits: 5, lost: 0 });
  });

  test("aggregates are printed as count records, and a run that does several things is one hit", (context) => {
    needsEngine(context, engine);
    const { counts, summary, stdout } = run(`
      const all = counts("all"), modes = counts("modes"), sum = sums("sum"), hidden = counts("hidden", { print: false });
      const least = minima("least"), most = maxima("most"), spread = histogram("spread");
      probe("visit", ({ vars: { k, mode } }) => {
        all.add(); hidden.add(k > 0); modes.add(mode, k < 0 ? "below" : "above");
        sum.add(k * k, mode); least.add(k); most.add(k); spread.add(Math.abs(k) * 50);
      });
      onEnd(() => console.log(JSON.stringify([hidden.get(true), all.get(), spread.rows()[0].distribution.p50])));`);
    expect(tallied(counts, "all")).toEqual({ "": 5 });
    expect(tallied(counts, "modes")).toEqual({ "READ,below": 1, "READ,above": 2, "WRITE,below": 1, "WRITE,above": 1 });
    expect(tallied(counts, "sum", "sum")).toEqual({ READ: 8, WRITE: 2 });
    expect([tallied(counts, "least", "min"), tallied(counts, "most", "max")]).toEqual([{ "": -2 }, { "": 2 }]);
    expect(counts.find(({ event }) => event === "spread")).toMatchObject({ count: 5, total: 300, min: 0, max: 100 });
    expect(tallied(counts, "hidden")).toEqual({});
    expect(JSON.parse(stdout)).toEqual([2, 5, 50]);
    expect(summary).toMatchObject({ hits: 5, lost: 0 });
  });

  test("a table carries numbers, strings and stacks from one probe to another", (context) => {
    needsEngine(context, engine);
    const { hits, values } = run(`
      const open = table("open", { k: "number", name: "string", began: "number", stack: "stack" }, { textBytes: 8 });
      const seen = table("seen");
      probe("visit", ({ tid, time, stack, vars: { k, node } }) => {
        if (k !== 0) open.set([tid, "visit"], { k, name: node.name, began: time, stack });
      });
      probe("visit%return", (hit) => {
        const key = [hit.tid, hit.function];
        const entry = open.get(key);
        if (!entry) return;
        open.delete(key);
        emit({ k: entry.k, name: entry.name, stack: entry.stack, result: hit.retval, later: hit.time >= entry.began,
          kept: open.has(key), nth: seen.add(hit.vars.node.name, 1) });
      });`);
    expect(values).toEqual([
      { k: -2, name: "app.conf", result: -1, later: true, kept: false, nth: 1 },
      { k: -1, name: "app.conf", result: 0, later: true, kept: false, nth: 2 },
      { k: 1, name: null, result: -1, later: true, kept: false, nth: 1 },
      { k: 2, name: "café.lo", result: 22, later: true, kept: false, nth: 1 },
    ]);
    expect(hits[3].truncated).toEqual(["name"]);
    expect(hits[0].stack.slice(0, 2).map((frame) => frame.function)).toEqual(["visit", "main"]);
  });

  test("threads share state exactly, and a full table is reported as loss", (context) => {
    needsEngine(context, engine);
    const { counts, summary, stderr } = run(
      `const turns = table("turns"), small = table("small", "number", { capacity: 100 });
      const most = maxima("most"), stored = counts("stored");
      probe("step", ({ vars: { i }, tid }) => {
        most.add(turns.add(0, 1));
        small.set([tid, i], 1);
        if (small.has([tid, i])) stored.add();
      });`,
      ["threads"],
    );
    const kept = tallied(counts, "stored")[""];
    expect(tallied(counts, "most", "max")).toEqual({ "": 80000 });
    expect(kept).toBeGreaterThanOrEqual(100);
    expect(summary).toMatchObject({ hits: 80000, lost: 80000 - kept });
    expect(stderr).toMatch(/script\.ts:6:9: [\d,]+ times, the table small is full/);
  });

  test("where JavaScript would throw, the handler stops, and that is counted and shown", (context) => {
    needsEngine(context, engine);
    const { values, summary, stderr } = run(`probe("visit", ({ vars }) => emit({ he: vars.text.startsWith("he") }));`);
    expect(column(values, "he")).toEqual([true, false, true]);
    expect(summary).toMatchObject({ hits: 5, lost: 2 });
    expect(stderr).toMatch(/script\.ts:2:41: 2 times, the handler stopped, since startsWith\(\)/);
  });

  test("a timer reads aggregates and stops the run, and a listener takes records", (context) => {
    needsEngine(context, engine);
    const { stdout, hits, status } = run(
      `import fs from "node:fs";
      const steps = counts("steps"), got: unknown[] = [];
      const take = async ({ values }) => void got.push(await values.i);
      probe("step", ({ vars: { i } }) => { steps.add(); if (i < 4) i % 2 ? emit({ i }) : emit({ i }, take); });
      every(0.01, () => steps.get() > 10 && stop());
      onEnd(async () => { await 0; console.log(got.join()); fs.writeFileSync("done", ""); });`,
      ["slow"],
    );
    fs.rmSync(path.join(built(), "done"));
    expect([status, stdout, hits.map(({ values }) => values.i)]).toEqual([0, "0,2\n", [1, 3]]);
  });

  test("one handler serves a glob and knows its site, and --max-hits ends it", (context) => {
    needsEngine(context, engine);
    const { counts } = run(
      `const calls = counts("calls");
      probe(["vis*", "main"], (hit) => calls.add(hit.function, hit.function.startsWith("v"), hit.comm));`,
      [],
      ["--max-hits", "4"],
    );
    expect(tallied(counts, "calls")).toEqual({ "main,false,subject": 1, "visit,true,subject": 3 });
  });
});

test("floats can be compared and emitted", (context) => {
  needsEngine(context, "jump");
  const { values } = runScript(
    `probe("visit", ({ vars: { ratio, k } }) => { if (ratio > 0.7 && ratio != k) emit({ ratio }); });`,
  );
  expect(column(values, "ratio")).toEqual([1, 1.5]);
});

test("a script imports modules and packages, takes arguments, and may have a BOM and CRLF in any folder", (context) => {
  needsEngine(context, "jump");
  const folder = path.join(scratch(), "mes scripts é");
  fs.mkdirSync(path.join(folder, "node_modules/double"), { recursive: true });
  const files = {
    "node_modules/double/package.json": '{ "name": "double", "main": "index.js" }',
    "node_modules/double/index.js": "const TWO = 2; exports.double = (x) => x * TWO;",
    "limits.ts": "export enum Limit { Low = 1 }\nexport const here = import.meta.filename;",
    "script.ts": `\ufeff${HEAD}import { double } from "double";\nimport { here, Limit } from "./limits.js";
      const label: string = await Promise.resolve(process.argv[2]);
      probe("visit", ({ vars: { k } }) => { if (k > Limit.Low) emit({ k: double(k), label, here }); });`.replaceAll(
      "\n",
      "\r\n",
    ),
  };
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(path.join(folder, name), text);
  const { stdout } = sonde(built(), ["run", path.join(folder, "script.ts"), "a b", "--json", "--", "./subject"]);
  expect(jsonLines(stdout)[0].values).toEqual({ k: 4, label: "a b", here: path.join(folder, "limits.ts") });
});

test("what a script prints leaves the command's pipe blocking", (context) => {
  needsEngine(context, "jump");
  const folder = scratch({ "script.ts": `${HEAD}console.log("hello"); probe("__libc_start_main", () => {});` });
  const flags = shell(folder, `"${process.execPath}" "${SONDE}" run script.ts -- grep flags /proc/self/fdinfo/1 | cat`);
  expect(flags).toBe("hello\nflags:\t01\n");
});

test("a callback that throws, or changes what was compiled in, ends the run and is shown", (context) => {
  needsEngine(context, "jump");
  const { status, stderr } = runScript(`const wanted = new Set([1]);
    const more = () => wanted.add(2);
    probe("visit", ({ vars: { k } }) => { if (wanted.has(k)) emit({ k }, more); });`);
  expect(status).toBe(125);
  expect(stderr).toMatch(/script\.ts:3:\d+: this changes what a handler has compiled in/);
});
