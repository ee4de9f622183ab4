import { beforeAll, expect, test } from "vitest";
import { type RecordingOptions, writeRecording } from "../../src/api/recording.ts";
import type { Format } from "../../src/model/payload.ts";
import { S64 } from "../../src/model/types.ts";
import { scratch } from "../support/run.ts";
import { batchOf, MAIN, read, sampler, streamOf } from "./streams.ts";

const path = `${scratch()}/sonde.data`;
beforeAll(() => writeRecording(sampler(8), path).then(() => {}));

/** The numbers of the hits that are kept. Hits 3 and 7 are of `rich__return`. */
async function kept(options: RecordingOptions): Promise<number[]> {
  return (await read(path, options)).hits.map((hit) => Number(hit.time % 1_000_000n) / 1001);
}

test.for<[string, number[]]>([
  ["n > 4", [5, 6]],
  ["n % 2 == 0 && n != 2", [0, 4, 6]],
  ["p->len <= -20", [2, 4, 6]],
  ["!(p->len < -20)", [0, 2]],
  ["p->len < -40 || n == 1", [1, 6]],
  ["!(p->len < 0 && n == 5)", [0, 1, 2, 4, 6]],
  ["12 / n == 6", [2]],
  ["!(12 / n == 6)", [1, 4, 5, 6]],
  ["-7 / 2 == -3 && -7 % 2 == -1 && -8 >> 1 == -4 && n == 0", [0]],
  ["(n << 62) < 0", [2, 6]],
  ["~n == -2", [1]],
  ["(n & 6) == 4", [4, 5]],
  ["big > -1 && big + 1 == 0 && big >> 63 == 1 && big == 0xffffffffffffffff", [3, 7]],
  ["big == -1", []],
  ['name == "item 4"', [4]],
  ['name != "item 4" && n > 0 && n < 6', [1, 2, 5]],
  ["name == NULL", [0, 6]],
  ['colour == "NONE"', [1, 5]],
  ["colour == 2 && !ok", [0, 2, 4, 6]],
  ['tag == "abcd" && at.y == -5', [5]],
  ["pair[0] == 7", [7]],
  ["$retval > 3.25", [7]],
  ["$duration < 5us", [3]],
  ['$comm == "renamed" || $tid == 101 && n == 1', [1, 4]],
  ["gone == 0 || !gone", []],
])("--if %s", async ([text, expected]) => {
  expect(await kept({ if: text })).toEqual(expected);
});

test("events are chosen by name, group and glob, and limits end the reading", async () => {
  expect(await kept({ events: ["app:rich__return"] })).toEqual([3, 7]);
  expect(await kept({ events: ["sonde:pl*"], maxHits: 4 })).toEqual([0, 1, 2, 4]);
  expect(await kept({ events: ["rich"], calls: true })).toEqual([3, 7]);
  expect(await kept({ duration: 2500e-9 })).toEqual([0, 1, 2]);
  const { hits, summary } = await read(path, { events: ["rich__return"] });
  expect(hits.map((hit) => hit.stack?.[0]?.function)).toEqual(["vfs_read", "vfs_read"]);
  expect(summary).toMatchObject({ sites: 1, hits: 5, lost: 3 });
});

test("naming what was not recorded is an error", async () => {
  await expect(kept({ if: "nme == 1" })).rejects.toThrow("the value nme was not recorded");
  await expect(kept({ events: ["plain"], if: "big" })).rejects.toThrow("big was not recorded");
  await expect(kept({ events: ["plian"] })).rejects.toThrow("no event plian was recorded");
  await expect(kept({ if: "at == 1" })).rejects.toThrow("at has several parts");
  await expect(kept({ if: "$retval % 2" })).rejects.toThrow("% takes integers");
  await writeRecording(sampler(1, false), `${path}.plain`);
  await expect(read(`${path}.plain`, { stacks: true })).rejects.toThrow("no stacks were recorded");
});

test("a condition on a parameter keeps both ends of the same calls", async () => {
  const value = (name: string) => ({ size: 24, frame: 16, fields: [{ name, type: S64, offset: 8 }] });
  const formats: Format[] = [
    { event: "f", kind: "entry", ...value("n") },
    { event: "f__return", kind: "return", ...value("$retval") },
  ];
  // f(1) calls f(2), which throws, and then f(3).
  const steps = [
    [0, 1, 90],
    [0, 2, 80],
    [0, 3, 80],
    [1, 30, 80],
    [1, 10, 90],
  ];
  const hits = steps.map(([format, amount, frame], time) => {
    const payload = Buffer.from(BigInt64Array.from([0, amount!, frame!], BigInt).buffer);
    return { format: format!, time, thread: MAIN, payload };
  });
  await writeRecording(streamOf({ formats, origin: 1 }, [batchOf(hits)]), `${path}.calls`);
  const { hits: chosen } = await read(`${path}.calls`, { calls: true, if: "n < 3" });
  expect(chosen.map((hit) => hit.values)).toEqual([{ n: 1 }, { n: 2 }, { $retval: 10 }]);
});
