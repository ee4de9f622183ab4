/** Damages recordings of every kind, and shows them in every view. Anything but a `SondeError` fails. */
import fs from "node:fs";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { openRecording, type RecordingOptions, writeRecording } from "../../src/api/recording.ts";
import { SondeError } from "../../src/model/errors.ts";
import type { RecordStream } from "../../src/model/records.ts";
import { showCode } from "../../src/view/code/show.ts";
import { showCounts } from "../../src/view/counts.ts";
import { exportRecording } from "../../src/view/export/index.ts";
import { showGraph } from "../../src/view/graph.ts";
import { showLatency } from "../../src/view/latency.ts";
import { type Output, openOutput, standardError } from "../../src/view/output.ts";
import { showTrace } from "../../src/view/trace.ts";
import { needs } from "../support/needs.ts";
import { scratch, shell } from "../support/run.ts";
import { functions, hitStream, script } from "../view/streams.ts";
import { sampler } from "./streams.ts";

const BARE = { places: false, stacks: false };
const CALLS = { calls: true };
const VIEWS: [RecordingOptions, (stream: RecordStream, out: Output) => Promise<void>][] = [
  [{}, (stream, out) => showTrace(stream, out, { json: true })],
  [{ ...BARE, if: "$pid != 1" }, (stream, out) => showTrace(stream, out, {})],
  [BARE, (stream, out) => showCode(stream, out, { json: true })],
  [BARE, (stream, out) => showCode(stream, out, {})],
  [BARE, (stream, out) => showCounts(stream, out, { by: [stream.header.formats[0]?.fields[0]?.name ?? "$comm"] })],
  [{ ...CALLS, wholeCalls: true }, (stream, out) => showLatency(stream, out, {})],
  [CALLS, (stream, out) => showGraph(stream, out, {})],
  [CALLS, (stream, out) => showGraph(stream, out, { calls: true })],
  [CALLS, (stream, out) => exportRecording(stream, out, "perfetto")],
  [CALLS, (stream, out) => exportRecording(stream, out, "flamegraph")],
  [{}, (stream, out) => exportRecording(stream, out, "parquet")],
];

const BYTES = [[0], [0xff], [0x80], [1], [9], [0, 0, 0, 0], [0xff, 0xff, 0xff, 0x7f], Array(8).fill(0xff)];
const NUMBERS = ["0", "1", "9", "-1", "99", "0.5", "9e9", "1e15", "1e99"];

/** Overwrites a few bytes, or a number in the text of an addition or an event's format. */
function changesTo(original: Buffer) {
  const anywhere = (limit: number) => fc.noBias(fc.nat(limit - 1));
  const patch = fc.oneof(fc.constantFrom(...BYTES), fc.array(fc.nat(255), { minLength: 1, maxLength: 4 }));
  const bytes = fc.tuple(fc.oneof(anywhere(original.length), anywhere(700)), patch);
  const found = [...original.toString("latin1").matchAll(/(?<=: ?)\d+/g)];
  const numbers = fc.tuple(anywhere(found.length || 1), fc.constantFrom(...NUMBERS)).map(([index, text]) => {
    const { 0: digits = "", index: at = 0 } = found[index] ?? {};
    return [
      at,
      [...Buffer.from(text.length > digits.length ? "9".repeat(digits.length) : text.padEnd(digits.length))],
    ] as const;
  });
  return fc.array(fc.oneof(bytes, numbers), { minLength: 1, maxLength: 4 });
}

async function fuzz(path: string, runs: number): Promise<void> {
  const quiet = vi.spyOn(standardError(), "line").mockReturnValue();
  onTestFinished(() => quiet.mockRestore());
  const original = fs.readFileSync(path);
  let shown = 0;
  const survives = fc.asyncProperty(changesTo(original), fc.noBias(fc.nat(VIEWS.length - 1)), async (changes, view) => {
    const bytes = Buffer.from(original);
    for (const [at, values] of changes) Buffer.from(values).copy(bytes, at);
    fs.writeFileSync(`${path}.fuzzed`, bytes);
    const [options, show] = VIEWS[view]!;
    try {
      using recording = await openRecording(`${path}.fuzzed`, options);
      using out = openOutput("/dev/null");
      await show(recording, out);
      shown++;
    } catch (error) {
      if (!(error instanceof SondeError)) throw error;
    }
  });
  await fc.assert(survives, { seed: Number(process.env.SONDE_SEED ?? 4), numRuns: runs, endOnFailure: true });
  expect(shown).toBeGreaterThan(runs / 8);
}

export function fuzzRecordings(runs: number): void {
  const names = ["main", "f", "g"];
  const calls = "main@90 f@80 f@980' g@70 /g@70 /f@80 g@80 /f@980' f@80 /f@80 /main@90";
  test.for([
    ["with stacks", () => sampler(12)],
    ["without stacks", () => sampler(12, false)],
    ["of calls", () => hitStream(functions(names), script(names, calls))],
  ] as const)("damage to sonde's file %s gives what is readable or a plain error", async ([, stream]) => {
    const path = `${scratch()}/own`;
    await writeRecording(stream(), path);
    await fuzz(path, runs);
  });

  const mixed = "-g --user-callchains -e sched:sched_process_exec -e page-faults/period=9/";
  test.for([
    ["as a file", `${mixed} -o data true`],
    ["as a pipe", `${mixed} -o - true > data`],
    ["compressed", `${mixed} -z -o data true`],
    ["of tracepoints", "-e raw_syscalls:sys_enter -e raw_syscalls:sys_exit -o data true"],
    ["with copies of the stack", "--call-graph dwarf,256 -e page-faults/period=9/ -o data true"],
  ] as const)("so does damage to perf's, %s", async ([, options], context) => {
    needs(context, "root", "perf");
    const folder = scratch();
    shell(folder, `perf record -q -N --no-bpf-event ${options}`);
    await fuzz(`${folder}/data`, runs / 2);
  });
}
