import fs from "node:fs";
import path from "node:path";
import { describe, expect, test } from "vitest";
import { library as sonde } from "../handlers/library.ts";
import { built, ENGINES, needsEngine } from "../handlers/support.ts";
import { needs } from "../support/needs.ts";
import { sonde as command, jsonLines, ROOT, scratch, shell } from "../support/run.ts";

const subject = (...args: string[]) => [path.join(built(), "subject"), ...args];

async function all(source) {
  const found = [];
  for await (const hit of sonde.hits(source)) found.push(hit);
  return found;
}

test("a plan and a list start nothing", async (context) => {
  needsEngine(context, "jump");
  const scope = { kind: "file", path: subject()[0] };
  const { sites } = await sonde.resolvePlan({ probes: ["visit node->name"], scope });
  expect(sites).toMatchObject([{ event: "visit", values: [{ name: "node->name" }] }]);
  expect(await sonde.list("vis*", { scope })).toMatchObject([{ name: "visit", parameters: { length: 5 } }]);
  await expect(sonde.startSession({ probes: ["vist"], command: subject() })).rejects.toThrow(sonde.SondeError);
});

test("types are declared as the command declares them", async (context) => {
  needsEngine(context, "jump");
  const text = await sonde.declareTypes({ probes: ["visit", "visit%return"], command: subject() });
  expect(text).toMatch(/"visit%return".*\$retval/s);
  expect(text).toBe(command(built(), ["types", "visit", "visit%return", "--", ...subject()]).stdout);
});

test("the tally of an inexact event says why", async (context) => {
  needs(context, "clang");
  const folder = scratch();
  shell(folder, `clang -O2 -g -o prog "${ROOT}/test/cases/sites/counts-that-may-be-off.c"`);
  const command = ["sh", "-c", `exec ${folder}/prog >/dev/null`];
  const scope = { kind: "file", path: `${folder}/prog` };
  await using session = await sonde.startSession({ probes: ["sunk", "report"], scope, command, collect: "counts" });
  const { tallies } = await sonde.results(session);
  expect(Object.fromEntries(tallies.map(({ event, inexact }) => [event, inexact]))).toEqual({
    sunk: expect.stringContaining("free to move it"),
    report: undefined,
  });
});

test("lasting events are added together or not at all, listed and deleted", async (context) => {
  needs(context, "gcc", "root", "/sys/bus/event_source/devices/uprobe");
  const group = `sonde_library_${process.pid}`;
  context.onTestFinished(() => void command(built(), ["probe", "-d", `${group}:*`]));
  const add = (...probes: string[]) =>
    sonde.addEvents({ probes: probes.map((one) => `${group}:${one}`), scope: { kind: "file", path: subject()[0] } });
  expect(await add("a=visit k", "b=step")).toEqual([`${group}:a`, `${group}:b`]);
  await expect(add("c=step", "a=step")).rejects.toThrow(sonde.SondeError);
  expect(await sonde.listEvents(`${group}:*`)).toEqual([
    { name: `${group}:a`, description: `visit@${subject()[0]}.c in ${subject()[0]} with k` },
    { name: `${group}:b`, description: `step@${subject()[0]}.c in ${subject()[0]}` },
  ]);
  expect(await sonde.deleteEvents(`${group}:b`)).toEqual([`${group}:b`]);
  expect(await sonde.deleteEvents(`${group}:*`)).toEqual([`${group}:a`]);
  expect(await sonde.listEvents(`${group}:*`)).toEqual([]);
  await expect(sonde.deleteEvents(`${group}:*`)).rejects.toThrow(sonde.SondeError);
});

test("doctor finds that the jump engine works, and has a remedy for whatever does not", async () => {
  const findings = await sonde.doctor();
  expect(findings).toContainEqual({ what: "jump engine", works: true });
  for (const finding of findings.filter(({ works }) => !works))
    expect(finding).toMatchObject({ cause: expect.any(String), next: expect.any(String) });
});

describe.for(ENGINES)("on the %s engine", (engine) => {
  test("hits are the same live and from a recording", async (context) => {
    needsEngine(context, engine);
    const options = { probes: ["visit k node->name"], command: subject(), engine, if: "k != 0" };
    const file = path.join(built(), `${engine}.data`);
    await using live = await sonde.startSession(options);
    const seen = await all(live);
    expect(await live.ended).toBe(0);
    expect(seen.map(({ values }) => Object.values(values))).toEqual([
      [-2, "app.conf"],
      [-1, "app.conf"],
      [1, null],
      [2, "café.log"],
    ]);
    expect(seen[2].absent).toEqual({ "node->name": expect.stringContaining("null") });

    await using recorded = await sonde.startSession(options);
    expect(await sonde.writeRecording(recorded, file)).toMatchObject({ hits: 4, lost: 0 });
    using recording = await sonde.openRecording(file, { if: "k < 2" });
    expect((await all(recording)).map(({ values }) => values)).toEqual(seen.slice(0, 3).map(({ values }) => values));
    using again = await sonde.openRecording(file);
    await sonde.show(again, "count", { json: true, by: ["node->name"], output: `${file}.json` });
    expect(jsonLines(fs.readFileSync(`${file}.json`, "utf8"))[0]).toMatchObject({ key: ["app.conf"], count: 2 });
  });

  test("counts are made at the probe", async (context) => {
    needsEngine(context, engine);
    await using session = await sonde.startSession({
      probes: ["visit"],
      command: subject(),
      engine,
      collect: "counts",
      by: ["mode"],
    });
    const { tallies, summary } = await sonde.results(session);
    expect(Object.fromEntries(tallies.map(({ key, count }) => [key, count]))).toEqual({ READ: 3, WRITE: 2 });
    expect(summary).toMatchObject({ engine, hits: 5 });
  });

  test("sessions leave no descriptor or mapping, however they end", (context) => {
    needsEngine(context, engine);
    const program = `
      import fs from "node:fs";
      import { hits, startSession } from ${JSON.stringify(path.join(ROOT, "dist/index.js"))};
      const open = () => startSession({ probes: ["step i"], command: ["./subject", "threads"], engine: "${engine}", stack: true });
      async function round() {
        await (await open()).close();
        for (const end of ["close", "break", "read"]) {
          const session = await open();
          for await (const hit of hits(session)) {
            if (end === "close") await session.close();
            if (end === "break") break;
          }
          await session.close();
          await session.ended;
        }
      }
      async function held() {
        for (let turn = 0; turn < 3; turn++) gc(), await new Promise((done) => setTimeout(done, 10));
        const maps = fs.readFileSync("/proc/self/maps", "utf8").split("\\n");
        return [fs.readdirSync("/proc/self/fd").length, maps.filter((line) => / ...s |\\.debug|sections/.test(line)).length];
      }
      await round();
      const before = await held();
      await round();
      console.log(JSON.stringify([before, await held()]));`;
    fs.writeFileSync(path.join(built(), "leaks.mjs"), program);
    const [before, after] = JSON.parse(shell(built(), `"${process.execPath}" --expose-gc leaks.mjs`));
    expect(after).toEqual([before[0], 0]);
  });
});

test("a slow reader holds the command back, and loses nothing", async (context) => {
  needsEngine(context, "jump");
  await using session = await sonde.startSession({
    probes: ["step i top=+0(%sp):u64[64]"],
    command: subject("threads"),
    engine: "jump",
  });
  const hits = sonde.hits(session);
  let [count, ended] = [0, false];
  session.ended.then(() => (ended = true));
  for await (const _ of hits) {
    if (count++ > 0) continue;
    await new Promise((done) => setTimeout(done, 300));
    expect(ended).toBe(false);
  }
  expect([count, hits.summary.lost]).toEqual([80000, 0]);
});

test("the code timeline of a recording can be asked what the bytes were", async (context) => {
  needsEngine(context, "jump");
  const file = path.join(built(), "code.data");
  await using session = await sonde.startSession({ probes: ["visit"], command: subject(), engine: "jump", code: true });
  await sonde.writeRecording(session, file);
  const history = await sonde.openCodeHistory(file);
  const { time } = history.changes().find(({ step, symbol }) => step === "jump" && symbol?.startsWith("visit"));
  const first = (moment: number) => history.disassemble("visit", moment).instructions[0].text;
  expect(first(time)).toMatch(/^jmp/);
  expect(first(time - 1)).not.toMatch(/^jmp/);
});
