import fc from "fast-check";
import { expect, test } from "vitest";
import type { Format } from "../../src/model/payload.ts";
import type { StreamHeader } from "../../src/model/records.ts";
import { OPEN_LIMIT } from "../../src/view/calls/lanes.ts";
import { CallPairing } from "../../src/view/calls/pairing.ts";
import { showGraph } from "../../src/view/graph.ts";
import { jsonLines } from "../support/run.ts";
import { batchOf, functions, hitStream, point, printed, script, streamOf } from "./streams.ts";

const NAMES = ["main", "f", "g", "h"];
const PERF: Partial<Format> = { frame: undefined, caller: undefined, duration: undefined };

/** "count/total/self", and the unfinished if any, by path. */
async function tree(text: string, more: Partial<Format> = {}, header: Partial<StreamHeader> = {}) {
  const stream = hitStream(functions(NAMES, more), script(NAMES, text), header);
  const calls = jsonLines(await printed((out) => showGraph(stream, out, { json: true }))).slice(0, -1);
  return Object.fromEntries(
    calls.map((c) => [c.path.join(" "), `${c.count}/${c.total}/${c.self}${c.unfinished ? ` -${c.unfinished}` : ""}`]),
  );
}

test("sums calls by path over threads", async () => {
  expect(await tree("main@90 f@80 main@990' g@70 f@980' /g@70 /f@80 /f@980' /main@90 /main@990'")).toEqual({
    main: "2/150/70",
    "main f": "2/80/60",
    "main f g": "1/20/20",
  });
});

test("a call that a throw unwound is unfinished, and is not the caller of the next", async () => {
  expect(await tree("main@90 f@80:1 g@70 /g@70 h@80:2 /h@80 f@80:1 /f@80 /main@90")).toEqual({
    main: "1/80/50",
    "main f": "2/10/10 -1",
    "main f g": "1/10/10",
    "main h": "1/10/10",
  });
});

test("a function that is called again after a throw does not nest in itself", async () => {
  expect(await tree("f@80 f@80 f@80 /f@80", { tail: "direct" })).toEqual({ f: "3/10/10 -2" });
});

test("frames on the kernel's stacks are told apart, and lie inside a program's", async () => {
  const [user, outer, inner] = [0x7ffc00000080n, 0xffffc90000003f28n, 0xffffc90000003ee8n];
  expect(await tree(`main@${user} f@${outer} g@${inner} /g@${inner} /f@${outer} /main@${user}`)).toEqual({
    main: "1/50/20",
    "main f": "1/30/20",
    "main f g": "1/10/10",
  });
});

test("calls that were open at an exec are not the callers of the next program's", async () => {
  const [before, after] = [0x7fff00000080n, 0x7ffd00000080n];
  expect(await tree(`f@${before} main@${after} g@${after - 64n} /g@${after - 64n} /main@${after}`)).toEqual({
    f: "1/0/0 -1",
    main: "1/30/20",
    "main g": "1/10/10",
  });
});

test("threads that end inside a call are given up in time, each once", async () => {
  const formats = functions(NAMES);
  const threads = 3 * OPEN_LIMIT;
  const one = batchOf(formats, [{ format: 0, time: 0, frame: 80 }]);
  let abandoned = 0;
  const pairing = new CallPairing({ formats, origin: 0 }, { enter() {}, leave() {}, abandon: () => void abandoned++ });
  for (let time = 0; time < threads; time++) {
    one.time[0] = time;
    pairing.take({ ...one, threads: [{ pid: time + 1, tid: time + 1, comm: "short" }] });
  }
  expect(threads - abandoned).toBeLessThan(2.3 * OPEN_LIMIT);
  pairing.finish();
  expect(abandoned).toBe(threads);
});

test("a tail call nests in its caller", async () => {
  expect(await tree("f@80 g@80 /g@80 /f@80", { tail: "direct" })).toEqual({ f: "1/30/20", "f g": "1/10/10" });
  expect(await tree("f@80 f@80 /f@80 /f@80", { tail: "cyclic" })).toEqual({ f: "1/30/20", "f f": "1/10/10" });
});

test("a fiber finds its callers again, also in another thread", async () => {
  const calls = await tree("main@900 f@90 g@80 /main@900 main@900 /g@80 h@80 /h@80' /f@90' /main@900");
  expect(Object.keys(calls)).toEqual(["main", "main f", "main f g", "main f h"]);
  expect(Object.values(calls).join()).not.toContain("-");
});

test("goroutines that share a thread keep their own callers", async () => {
  const at = (goroutine: bigint, depth: bigint) => (goroutine << 32n) - depth;
  const [a, b] = [0xc0000023n, 0xc0000024n];
  const text = `f@${at(b, 8n)} g@${at(a, 8n)} h@${at(b, 99n)}' /h@${at(b, 99n)}' /g@${at(a, 8n)} /f@${at(b, 8n)}'`;
  const objects = [{ kind: "file", name: "prog", path: "prog", go: true }] as const;
  expect(await tree(text, {}, { objects })).toEqual({ f: "1/50/40", "f h": "1/10/10", g: "1/30/30" });
});

test("pairs perf's hits, which have no frames, by their order in each thread", async () => {
  expect(await tree("/h main f f /f g /f /main", PERF)).toEqual({
    main: "1/60/20",
    "main f": "1/40/30",
    "main f f": "1/10/10",
    "main f g": "1/0/0 -1",
  });
});

test("finds the nesting of calls of which only the returns were kept", async () => {
  const formats = functions(NAMES);
  const hits = script(NAMES, "main@90 f@80 g@70 /g@70 g@70 /g@70 /f@80 h@80 /h@80 /main@90 g@90 /g@90");
  const show = (kept: typeof hits) => printed((out) => showGraph(hitStream(formats, kept), out, {}));
  expect(await show(hits.filter((hit) => hit.duration))).toBe(await show(hits));
});

test("self times add up to the outermost totals, in any batches", async () => {
  type Nest = { name: string; calls: Nest[] };
  const { nest } = fc.letrec<{ nest: Nest }>((tie) => ({
    nest: fc.record({
      name: fc.constantFrom(...NAMES),
      calls: fc.oneof({ maxDepth: 5 }, fc.constant([]), fc.array(tie("nest"), { maxLength: 3 })),
    }),
  }));
  const words = ({ name, calls }: Nest, frame: number): string[] => [
    `${name}@${frame}`,
    ...calls.flatMap((call) => words(call, frame - 8)),
    `/${name}@${frame}`,
  ];
  const property = fc.asyncProperty(nest, fc.nat(20), fc.boolean(), async (root, cut, perf) => {
    const [formats, hits] = [functions(NAMES, perf ? PERF : {}), script(NAMES, words(root, 900).join(" "))];
    const stream = streamOf(formats, [batchOf(formats, hits.slice(0, cut)), batchOf(formats, hits.slice(cut))]);
    const calls = jsonLines(await printed((out) => showGraph(stream, out, { json: true }))).slice(0, -1);
    expect(calls.reduce((sum, call) => sum + call.self, 0)).toBe(hits.at(-1)!.time);
    expect(calls.reduce((sum, call) => sum + call.count, 0)).toBe(hits.length / 2);
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});

test("takes any depth of recursion", async () => {
  const frames = Array.from({ length: 30_000 }, (_, depth) => 1e6 - 8 * depth);
  const text = [...frames.map((frame) => `f@${frame}`), ...frames.toReversed().map((frame) => `/f@${frame}`)].join(" ");
  const lines = (await printed((out) => showGraph(hitStream(functions(NAMES), script(NAMES, text)), out, {})))
    .trim()
    .split("\n");
  expect(lines.slice(1).reduce((sum, line) => sum + Number.parseInt(line.replace(",", ""), 10), 0)).toBe(30_000);
});

test("draws the tree, and lists each call with its values", async () => {
  const stream = () => hitStream(functions(NAMES), script(NAMES, "main@90 f@80 g@70 /g@70 h@80:1 /h@80 /main@90"));
  expect(await printed((out) => showGraph(stream(), out, {}))).toMatchInlineSnapshot(`
    "calls  total   self              function
        1  60 ns  40 ns  ██████████  main
        1  10 ns  10 ns  █▋          ├─ h
        1      -      -              └─ f  (1 unfinished)
        1  10 ns  10 ns  █▋             └─ g
    "
  `);
  expect(await printed((out) => showGraph(stream(), out, { calls: true }))).toMatchInlineSnapshot(`
    "             100 │ main(n=0) {
                 100 │   f(n=1) {
       10 ns     100 │     g(n=2) = 3
                 100 │   } f has not returned
       10 ns     100 │   h(n=4) = 5
       60 ns     100 │ } main = 6
    "
  `);
  const records = jsonLines(await printed((out) => showGraph(stream(), out, { calls: true, json: true })));
  expect(records[0]).toMatchObject({
    path: ["main", "f", "g"],
    time: 1e12 + 20,
    total: 10,
    values: { n: 2, $retval: 3 },
  });
  expect(records.at(-2)).toMatchObject({ path: ["main", "f"], unfinished: 1 });
});

test("says how to record what it needs", async () => {
  const shown = printed((out) => showGraph(hitStream([point("f")], []), out, {}));
  await expect(shown).rejects.toMatchObject({ next: expect.stringContaining("--calls") });
});
