import fs from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { writeRecording } from "../../src/api/recording.ts";
import { SondeError } from "../../src/model/errors.ts";
import { scratch } from "../support/run.ts";
import { fuzzRecordings } from "./fuzz.ts";
import { read, sampler } from "./streams.ts";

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

fuzzRecordings(160);
