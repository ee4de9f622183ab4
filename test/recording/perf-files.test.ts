import fs from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { has, needs } from "../support/needs.ts";
import { jsonLines, SONDE, scratch, shell, sonde } from "../support/run.ts";
import { read } from "./streams.ts";

const THREADS = `
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
__attribute__((noinline)) long leaf(long n, const char *name) { asm volatile("" ::: "memory"); return n + name[0]; }
__attribute__((noinline)) long middle(long n) { return 1 + leaf(n, n & 1 ? "odd" : "even"); }
static long count;
static pthread_barrier_t done;
static void *work(void *name) {
  prctl(PR_SET_NAME, name);
  long sum = 0;
  for (long n = 0; n < count; n++) sum += middle(-n);
  // When a thread ends, the kernel can take perf's breakpoints from the whole process, and counts no loss.
  pthread_barrier_wait(&done);
  return (void *)sum;
}
int main(int argc, char **argv) {
  pthread_t other;
  count = atol(argv[1]);
  pthread_barrier_init(&done, 0, 2);
  pthread_create(&other, 0, work, "second");
  work("first");
  pthread_join(other, 0);
}`;

const folder = scratch({ "threads.c": THREADS });
const group = `sonde_test_${process.pid}`;
const NEEDS = ["root", "perf", "gcc"];
const RECORD = `perf record -q -N --no-bpf-event -e '${group}:*'`;

beforeAll(() => {
  if (!NEEDS.every(has)) return;
  shell(folder, "gcc -O2 -g -pthread threads.c -o threads");
  // Not by perf probe, which fails on any repeated or overlong line among the machine's definitions.
  const probes = ["leaf n=%di:s64 name=+0(%si):string", "leaf%return r=$retval:s64"];
  const added = sonde(folder, ["probe", "-x", "threads", ...probes.flatMap((one) => ["-a", `${group}:leaf=${one}`])]);
  expect(added.status, added.stderr).toBe(0);
});
afterAll(() => sonde(folder, ["probe", "-d", `${group}:*`]));

/** Hits as perf prints them, without the probe's address. */
function perfSees(file: string): string[] {
  const lines = shell(folder, `perf script -i ${file} --ns -F comm,tid,time,event,trace 2> /dev/null`)
    .trim()
    .split("\n");
  return lines.map((line) =>
    line
      .replace(/\(.*?\) /, "")
      .replace(/[.]|\w+:(?=\w)/g, "")
      .trim()
      .split(/:? +/)
      .join(" "),
  );
}

async function sondeSees(file: string): Promise<string[]> {
  const { hits, summary } = await read(`${folder}/${file}`);
  expect(summary.cut).toBeUndefined();
  return hits.map(({ comm, tid, time, event, values }) =>
    [comm, tid, time, event, ...Object.entries(values).map(([name, value]) => `${name}=${JSON.stringify(value)}`)].join(
      " ",
    ),
  );
}

describe("perf's recordings give the hits that perf prints, in time order", () => {
  test.for([
    ["the file form", "plain", "-m 16 -o plain ./threads 3000"],
    ["the pipe form", "pipe", "-o - ./threads 1000 > pipe"],
    ["compressed", "small", "-z -m 16 -o small ./threads 3000"],
    ["compressed in the pipe form", "zpipe", "-z -o - ./threads 1000 > zpipe"],
    ["a folder with a file for each thread", "parts", "--threads -z -o parts ./threads 1000"],
    [
      "with counters and call chains before the raw data",
      "wide",
      "-g -d -s -T -P --sample-identifier -o wide ./threads 100",
    ],
  ] as const)("%s", async ([, file, options], context) => {
    needs(context, ...NEEDS);
    shell(folder, `${RECORD} ${options}`);
    const [ours, theirs] = [await sondeSees(file), perfSees(file)];
    expect(ours.length).toBeGreaterThan(300);
    expect(ours.toSorted().join("\n")).toBe(theirs.toSorted().join("\n"));
    const times = ours.map((line) => Number(line.split(" ")[2]));
    expect(times.every((time, index) => index === 0 || time >= times[index - 1]!)).toBe(true);
  });
});

test("every view reads perf's file, with selection, and sites and stacks get their names", async (context) => {
  needs(context, ...NEEDS);
  shell(folder, `${RECORD} --call-graph dwarf,2048 -o stacks ./threads 5`);
  const view = (...words: string[]) => jsonLines(sonde(folder, [...words, "-i", "stacks", "--json"]).stdout);
  const [hit] = view("trace", "-e", `${group}:leaf`, "--if", 'n == -3 && $comm == "second"');
  expect(hit).toMatchObject({ function: "leaf", line: 5, values: { n: -3, name: "odd" } });
  expect(hit.stack.slice(0, 3).map((frame: { function: string }) => frame.function)).toEqual([
    "leaf",
    "middle",
    "work",
  ]);
  expect(view("count", "-e", "leaf", "--by", "name")).toMatchObject([
    { key: ["even"], count: 6 },
    { key: ["odd"], count: 4 },
    { hits: 10 },
  ]);
  expect(view("latency", "--if", "n < -2")[0]).toMatchObject({ event: "leaf", count: 4, unfinished: 0 });
  expect(view("graph")[0]).toMatchObject({ path: ["leaf"], count: 10 });
});

test("a pipe is read as it comes", (context) => {
  needs(context, ...NEEDS);
  const counted = shell(folder, `${RECORD} -o - ./threads 50 | ${process.execPath} ${SONDE} count -i - --json`);
  expect(jsonLines(counted).at(-1)).toMatchObject({ hits: 200, lost: 0 });
});

test("what perf lost is counted once", async (context) => {
  needs(context, ...NEEDS);
  // perf is stopped while the program runs, so its one page overflows. A loss is told only with a later record
  // of the same processor, so all stays on one. perf sleeps again once it has emptied the page.
  const emptied = "until read _ _ state _ </proc/$PPID/stat; [ $state = S ]; do :; done";
  shell(
    folder,
    `taskset -c "$(awk '{ print $39 }' /proc/self/stat)" ${RECORD} -m 1 -o lossy sh -c 'kill -STOP $PPID; ./threads 500; kill -CONT $PPID; ${emptied}; ./threads 1'`,
  );
  const { hits, summary } = await read(`${folder}/lossy`);
  expect(hits.length).toBeLessThan(1000);
  // A few mappings and exits are lost along with the 2,004 hits.
  expect(summary.hits).toBeGreaterThanOrEqual(2004);
  expect(summary.hits).toBeLessThan(2050);
});

test("a file that is cut anywhere gives the hits before the cut, or a plain error", async (context) => {
  needs(context, ...NEEDS);
  shell(folder, `${RECORD} -o whole ./threads 200; ${RECORD} -o - ./threads 200 > whole-pipe`);
  for (const file of ["whole", "whole-pipe"]) {
    const bytes = fs.readFileSync(`${folder}/${file}`);
    const end = file === "whole" ? Number(bytes.readBigUInt64LE(40) + bytes.readBigUInt64LE(48)) : bytes.length;
    fs.writeFileSync(`${folder}/cut`, bytes.subarray(0, end - 20_001));
    const { hits, summary } = await read(`${folder}/cut`);
    expect(hits.length).toBeGreaterThan(500);
    expect(summary).toMatchObject({ cut: true, hits: hits.length });
    fs.writeFileSync(`${folder}/cut`, bytes.subarray(0, 120));
    await expect(read(`${folder}/cut`)).rejects.toThrow(/cannot be read: .*cut short/);
  }
});

test("a profile's samples have their own address as their stack", async (context) => {
  needs(context, ...NEEDS);
  shell(folder, "perf record -q -N --no-bpf-event -e cpu-clock:u -c 200000 -o profile ./threads 20000000");
  const { hits } = await read(`${folder}/profile`);
  expect(hits[0]!.event).toBe("cpu-clock:u");
  const inProgram = hits.filter(({ stack }) => ["leaf", "middle", "work"].includes(stack?.[0]?.function ?? ""));
  expect(inProgram.length).toBeGreaterThan(hits.length / 2);
});

test("events that were only counted are not shown as never hit", async (context) => {
  needs(context, ...NEEDS);
  shell(
    folder,
    "perf record -q -N --no-bpf-event -e '{page-faults,cpu-clock}:S' -o led true; perf stat record -o totals true",
  );
  const counts = jsonLines(sonde(folder, ["count", "--json", "-i", "led"]).stdout).slice(0, -1);
  expect(counts.map(({ event }) => event)).toEqual(["page-faults"]);
  await expect(read(`${folder}/totals`)).rejects.toThrow("totals and no hits");
});
