import fs from "node:fs";
import fc from "fast-check";
import { beforeAll, expect, test } from "vitest";
import { openRecording, writeRecording } from "../../src/api/recording.ts";
import { SondeError } from "../../src/model/errors.ts";
import { showCode } from "../../src/view/code/show.ts";
import { openOutput } from "../../src/view/output.ts";
import { showTrace } from "../../src/view/trace.ts";
import { needs } from "../support/needs.ts";
import { scratch, shell } from "../support/run.ts";
import { read, sampler } from "./streams.ts";

const RUNS = Number(process.env.SONDE_FUZZ_RUNS ?? 250);
const folder = scratch({
  empty: "",
  text: "a line of text that is long enough to hold a header\n".repeat(9),
  swapped: "2ELIFREP".padEnd(104),
});
beforeAll(() => writeRecording(sampler(12), `${folder}/own`).then(() => {}));

test.for([
  ["empty", "is empty"],
  ["text", "is not a recording"],
  ["swapped", "big-endian"],
  ["missing", "no such file"],
  [".", "is a folder without a recording"],
])("%s is refused plainly", async ([name, cause]) => {
  await expect(read(`${folder}/${name}`)).rejects.toThrow(cause);
});

test("a file cut at any byte gives a prefix of its hits, and says that it was cut", async () => {
  const bytes = fs.readFileSync(`${folder}/own`);
  const { hits } = await read(`${folder}/own`);
  const end = bytes.indexOf("it is too short");
  const counts = new Set<number>();
  for (let size = 1; size < end; size += 29) {
    fs.writeFileSync(`${folder}/cut`, bytes.subarray(0, size));
    const cut = await read(`${folder}/cut`).catch((error) => void expect(error).toBeInstanceOf(SondeError));
    if (!cut) continue;
    expect(cut.summary.cut).toBe(true);
    expect(cut.hits).toEqual(hits.slice(0, cut.hits.length));
    counts.add(cut.hits.length);
  }
  expect(counts.size).toBe(hits.length + 1);
});

/** Overwrites bytes, words and digits, and shows the result. Anything but a `SondeError` fails. */
async function fuzz(name: string): Promise<void> {
  const original = fs.readFileSync(`${folder}/${name}`);
  const patches = [
    [0],
    [0xff],
    [0x80],
    [1],
    [9],
    [0x39],
    [0x2d],
    [0, 0, 0, 0],
    [0xff, 0xff, 0xff, 0x7f],
    Array(8).fill(0xff),
  ];
  const patch = fc.oneof(fc.constantFrom(...patches), fc.array(fc.nat(255), { minLength: 1, maxLength: 4 }));
  const place = fc.oneof(fc.noBias(fc.nat(original.length - 1)), fc.noBias(fc.nat(700)));
  let shown = 0;
  const survives = fc.asyncProperty(
    fc.array(fc.tuple(place, patch), { minLength: 1, maxLength: 6 }),
    async (changes) => {
      const bytes = Buffer.from(original);
      for (const [at, values] of changes) Buffer.from(values).copy(bytes, at);
      fs.writeFileSync(`${folder}/fuzzed`, bytes);
      for (const show of [showTrace, showCode]) {
        try {
          using recording = await openRecording(
            `${folder}/fuzzed`,
            show === showTrace ? {} : { places: false, stacks: false },
          );
          using out = openOutput("/dev/null");
          await show(recording, out, { json: true });
          shown++;
        } catch (error) {
          if (!(error instanceof SondeError)) throw error;
        }
      }
    },
  );
  await fc.assert(survives, { seed: 4, numRuns: RUNS, endOnFailure: true });
  expect(shown).toBeGreaterThan(RUNS / 4);
}

test("damage to sonde's file gives what is readable or a plain error", () => fuzz("own"));

test.for([
  ["file", "-o file"],
  ["pipe", "-o - > pipe"],
  ["compressed", "-z -o compressed"],
] as const)("so does damage to perf's, as %s", async ([name, options], context) => {
  needs(context, "root", "perf");
  shell(
    folder,
    `perf record -q -N -g --no-bpf-event -e sched:sched_process_exec -e page-faults/period=9/ ${options} true`,
  );
  await fuzz(name);
});
