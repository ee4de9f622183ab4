import fs from "node:fs";
import { expect, test, vi } from "vitest";
import { openRecording, writeRecording } from "../../src/api/recording.ts";
import type { RecordStream, Stack } from "../../src/model/records.ts";
import { ADDITION_MAGIC, AdditionRecord, FORMAT_VERSION, StackLimit } from "../../src/recording/additions.ts";
import { needs } from "../support/needs.ts";
import { scratch, shell } from "../support/run.ts";
import { batchOf, collect, MAIN, PLAIN, plainPayload, read, sampler, streamOf } from "./streams.ts";

async function written(stream: RecordStream): Promise<string> {
  const path = `${scratch()}/é sonde.data`;
  await writeRecording(stream, path);
  return path;
}

/** The stream without its end, as when sonde is killed: `snapshot` is called while the file is still open. */
function interrupted(stream: RecordStream, snapshot: () => Promise<void>): RecordStream {
  async function* records() {
    for await (const record of stream) {
      if (record.type === "summary") await snapshot();
      yield record;
    }
  }
  const summary = () => ({ type: "summary", engine: "kernel", sites: 2, hits: 9, lost: 2, skipped: [] }) as const;
  return { header: stream.header, summary, [Symbol.asyncIterator]: records };
}

test.for([true, false])("a stream comes back as it was written, with stacks: %s", async (stacks) => {
  const path = await written(sampler(8000, stacks));
  using recording = await openRecording(path);
  expect(recording.header).toEqual(sampler(0, stacks).header);
  expect(await collect(recording)).toEqual(await collect(sampler(8000, stacks)));
});

test("a recording of format version 1 is still read", async () => {
  expect(await read(`${import.meta.dirname}/version-1.data`)).toEqual(await collect(sampler()));
});

test("a newer format version is refused by name", async () => {
  const path = await written(sampler());
  const bytes = fs.readFileSync(path);
  bytes.writeUInt16LE(
    FORMAT_VERSION + 1,
    bytes.indexOf(ADDITION_MAGIC) - AdditionRecord.magic + AdditionRecord.version,
  );
  fs.writeFileSync(path, bytes);
  await expect(openRecording(path)).rejects.toThrow(`has format version ${FORMAT_VERSION + 1}, which is newer`);
});

const PERF_LINES = [
  'sonde:plain: n=0 p->len=0 colour=BLUE name="(null)" tag="abcd" ok=false small=-5 at.x=0 at.y=0 gone=(absent)',
  'sonde:plain: n=1 p->len=(absent) colour=NONE name="item 1" tag="abcd" ok=true small=-5 at.x=1 at.y=-1 gone=(absent)',
  'sonde:plain: n=2 p->len=-20 colour=BLUE name="item 2" tag="abcd" ok=false small=-5 at.x=2 at.y=-2 gone=(absent)',
  'app:rich__return: $retval=3.25 pair=[3, 7] label="é" big=18446744073709551615 duration=3000',
];

function perfLines(path: string): string[] {
  const lines = shell("/", 'perf script -i "$FILE" -F event,trace', { FILE: path }).trim().split("\n");
  return lines.map((line) => line.trim());
}

test("perf prints every kind of value, and no number for one that is absent", async (context) => {
  needs(context, "perf");
  const path = await written(sampler(4, false));
  expect(perfLines(path)).toEqual(PERF_LINES);
  const perf = (words: string) => shell("/", `perf ${words} -i "$FILE"`, { FILE: path });
  expect(perf("report --stdio --sort colour")).toMatch(/Total Lost Samples: 3\n[\s\S]*66.67% +BLUE\n +33.33% +NONE/);
  expect(perf("script --ns -F comm,tid,time")).toMatch(/wörker +101 17280005.000001001/);
  expect(perf("buildid-list")).toMatch(/^0123456789abcdef +\/bin\/my app$/m);
});

test("within a second everything is in the file, which perf and sonde read although it has no end", async (context) => {
  needs(context, "perf");
  const folder = scratch();
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  const snapshot = async () => {
    await vi.advanceTimersByTimeAsync(1000);
    // The clock now stands still, while the writes that have begun come to their end.
    while ((await read(`${folder}/live`)).side.length < 5) await new Promise((resolve) => setTimeout(resolve, 10));
    fs.copyFileSync(`${folder}/live`, `${folder}/cut`);
  };
  try {
    await writeRecording(interrupted(sampler(4, false), snapshot), `${folder}/live`);
  } finally {
    vi.useRealTimers();
  }
  const [whole, cut] = [await read(`${folder}/live`), await read(`${folder}/cut`)];
  expect([cut.hits, cut.side]).toEqual([whole.hits, whole.side]);
  expect(cut.summary).toMatchObject({ cut: true, engine: "kernel", hits: 6, lost: 2 });
  expect(perfLines(`${folder}/cut`)).toEqual(PERF_LINES);
});

test("an older file is kept, a link is not written through, and only the owner may read", async () => {
  const folder = scratch({ "a.data": "older", victim: "untouched" });
  fs.symlinkSync("victim", `${folder}/link`);
  for (const name of ["a.data", "link"]) await writeRecording(sampler(), `${folder}/${name}`);
  expect(shell(folder, "cat a.data.old victim; stat -c ' %a %F' a.data link")).toBe(
    "olderuntouched 600 regular file\n 600 regular file\n",
  );
});

test("a file that cannot be made or written is a plain error, before the stream is read", async () => {
  const untouched: RecordStream = { header: sampler().header, [Symbol.asyncIterator]: () => expect.unreachable() };
  await expect(writeRecording(untouched, "/dev/full")).rejects.toThrow(
    "cannot write /dev/full: no space left on device",
  );
  await expect(writeRecording(untouched, `${scratch()}/no/such`)).rejects.toThrow(/cannot create .*: no such file/);
});

test("ten thousand sites are one event to perf", async (context) => {
  needs(context, "perf");
  const formats = Array.from({ length: 10_000 }, (_, index) => ({ ...PLAIN, function: `f${index}` }));
  const hits = [0, 5000, 9999].map((format) => ({ format, time: format, thread: MAIN, payload: plainPayload(1) }));
  const path = await written(streamOf({ formats, origin: 1 }, [batchOf(hits)]));
  expect((await read(path)).hits.map((hit) => hit.format.function)).toEqual(["f0", "f5000", "f9999"]);
  expect(perfLines(path)).toEqual(Array(3).fill(PERF_LINES[1]));
});

test("stacks stay right when there are more than the tables hold", async () => {
  const depth = 64;
  const stacks = Array.from(
    { length: (1.5 * StackLimit.frames) / depth },
    (_, n): Stack => Array.from({ length: depth }, (_, level) => ({ address: 1 + n * depth + level, inlined: false })),
  );
  const given = [...stacks, stacks[0]!, stacks.at(-1)!];
  const hits = given.map((stack, time) => ({ format: 0, time, thread: MAIN, payload: plainPayload(1), stack }));
  const { hits: back } = await read(
    await written(streamOf({ formats: [PLAIN], origin: 1, stacks: true }, [batchOf(hits)])),
  );
  expect(JSON.stringify(back.map((hit) => hit.stack))).toBe(JSON.stringify(given));
});

test("a thread that takes back an earlier name has it again", async () => {
  const other = { ...MAIN, comm: "other" };
  const hits = [MAIN, other, MAIN, other].map((thread, time) => ({
    format: 0,
    time,
    thread,
    payload: plainPayload(1),
  }));
  const { hits: back } = await read(await written(streamOf({ formats: [PLAIN], origin: 1 }, [batchOf(hits)])));
  expect(back.map((hit) => hit.comm)).toEqual(["main", "other", "main", "other"]);
});
