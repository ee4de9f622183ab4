import fs from "node:fs";
import { expect, test } from "vitest";
import { RecordType } from "../../src/model/perf-records.ts";
import { Attr, AttrFlag, AttrType, FileHeader, MAGIC, Sample } from "../../src/recording/layout.ts";
import { record, TimedRecords, u32, u64 } from "../../src/recording/write/encode.ts";
import { jsonLines, SONDE, scratch, shell } from "../support/run.ts";
import { read } from "./streams.ts";

const ROUND = record(RecordType.finishedRound, 0);
/** A year after boot. */
const START = 31_536_000n * 1_000_000_000n;

function pipeForm(parts: Buffer[], more = 0): string {
  const attr = Buffer.alloc(Attr.end);
  attr.writeUInt32LE(AttrType.software, Attr.type);
  attr.writeUInt32LE(Attr.end, Attr.size);
  attr.writeUInt32LE(1, Attr.period);
  attr.writeUInt32LE(Sample.tid | Sample.time | more, Attr.sampleType);
  attr.writeUInt32LE(AttrFlag.sampleIdAll, Attr.flags);
  const path = `${scratch()}/perf.data`;
  fs.writeFileSync(
    path,
    Buffer.concat([Buffer.from(MAGIC), u64(FileHeader.pipeEnd), record(RecordType.attr, 0, {}, attr), ...parts]),
  );
  return path;
}

/** One processor's samples, at `first`, `first + step` and so on. Each has its time as its tid too. */
function samples(first: number, step: number, count: number, padding = 0): Buffer {
  const one = record(RecordType.sample, 0, { 8: u32(1), 24: Buffer.alloc(padding) });
  const all = Buffer.alloc(one.length * count, one);
  for (let index = 0; index < count; index++) {
    all.writeUInt32LE(first + index * step, index * one.length + 12);
    all.writeBigUInt64LE(START + BigInt(first + index * step), index * one.length + 16);
  }
  return all;
}

async function expectSequence(path: string, count: number): Promise<void> {
  const { hits } = await read(path, { places: false, stacks: false });
  expect(hits).toHaveLength(count);
  expect(hits.findIndex(({ tid, time }, index) => tid !== index + 1 || time !== START + BigInt(tid))).toBe(-1);
}

test("a record may come one round late", async () => {
  const path = pipeForm([samples(2, 2, 3), ROUND, samples(1, 2, 4), samples(9, 1, 2), ROUND, samples(8, 1, 1), ROUND]);
  await expectSequence(path, 10);
});

test("hundreds of processors are merged, also without rounds", async () => {
  await expectSequence(pipeForm(Array.from({ length: 300 }, (_, cpu) => samples(300 - cpu, 300, 100))), 30_000);
});

test("a round that is larger than the memory allowed is still put in order, from a file or a pipe", () => {
  const count = 30_000;
  const path = pipeForm([samples(2, 2, count, 4000), samples(1, 2, count, 4000), ROUND]);
  const peak = `${process.execPath} -e 'process.on("exit", () => console.error(process.resourceUsage().maxRSS)); require(process.argv[1])' ${SONDE}`;
  for (const command of [`${peak} trace --json -i ${path}`, `cat ${path} | ${peak} trace --json -i -`]) {
    const lines = jsonLines(shell("/", `${command} 2>&1`));
    expect(lines.pop()).toBeLessThan(200 * 1024);
    expect(lines.pop()).toMatchObject({ hits: 2 * count });
    expect(lines.findIndex(({ tid }, index) => tid !== index + 1)).toBe(-1);
  }
});

test("an address in an out-of-line page has the name of its moment, although the symbols come later in the file", async () => {
  const address = -0x3f00_0000;
  const sample = (time: number) =>
    record(RecordType.sample, 0, { 8: u64(address + 16), 24: u64(START + BigInt(time)) });
  const timed = new TimedRecords(Number(START / 1_000_000_000n), false);
  const symbol = (time: number, name: string, registered: boolean) =>
    timed.side({ type: "symbol", time, name, address, size: 4096, kind: "ool", registered });
  const symbols = [
    symbol(2, "kprobe_insn_page", true),
    symbol(4, "kprobe_insn_page", false),
    symbol(6, "ftrace_trampoline", true),
  ];
  const { hits } = await read(pipeForm([...[1, 3, 5, 7].map(sample), ...symbols], Sample.ip), { stacks: true });
  expect(hits.map(({ stack }) => stack?.[0]?.function)).toEqual([
    undefined,
    "kprobe_insn_page",
    undefined,
    "ftrace_trampoline",
  ]);
});
