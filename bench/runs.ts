/** Whole runs, from start to exit: placing probes, and defining them from debug information. */
import assert from "node:assert/strict";
import fs from "node:fs";
import { kernelFiles } from "../test/guest/kernels.ts";
import { best, CACHE, Lacking, type Run, run } from "./measure.ts";
import { MANY, program, wide, work } from "./programs.ts";
import type { Line, Rows } from "./table.ts";
import { bpftrace, exact, perfRecord, sonde, withPerfProbes } from "./tools.ts";

const ENGINES = ["jump", "kernel"] as const;
const PYTHON = "/usr/bin/python3.11";

function oneProbe(): Line[] {
  const command = work("flat", 100);
  const [ours, peer] = best(
    () => exact(100, "count", "work", "--", ...command).ms,
    () => bpftrace(`uprobe:${program()}:work { @ = count() }`, command, { "": 100 }).ms,
  );
  return [{ work: "whole run, one probe", unit: "ms", sonde: ours, other: ["bpftrace", peer], target: { faster: 3 } }];
}

function hundredProbes(): Line[] {
  const file = wide();
  const probes = Array.from({ length: 100 }, (_, index) => `f${String(index).padStart(4, "0")}`);
  const [peer, ...ours] = best(
    () => {
      const start = performance.now();
      withPerfProbes(file, probes, () => perfRecord(probes.length, [file]));
      return performance.now() - start;
    },
    ...ENGINES.map((engine) => () => exact(probes.length, "record", ...probes, "--engine", engine, "--", file).ms),
  );
  return ENGINES.map((engine, index) => ({
    work: `whole run, 100 probes, \`${engine}\``,
    unit: "ms",
    sonde: ours[index]!,
    other: ["perf probe and record", peer],
    target: { faster: 20 },
  }));
}

function manySites(): Line[] {
  const file = wide();
  return ENGINES.map((engine) => ({
    work: `whole run, 10,000 sites, \`${engine}\``,
    unit: "ms",
    sonde: best(() => exact(MANY, "count", "f[0-9]*", "--engine", engine, "--", file).ms)[0],
    target: { under: 2000 },
  }));
}

/** The values of each definition. The tools name sites differently, and sonde finds copies that perf misses. */
function valuesOf({ stdout }: Run): string[] {
  const lines = stdout().toString().trim().split("\n");
  return lines.map((line) => line.split(" ").slice(2).join(" "));
}

function define(title: string, faster: number, args: string[], cold: boolean): [time: Line, megabytes: number] {
  const found: string[][] = [];
  let megabytes = 0;
  const timed = (index: number, result: Run): number => {
    found[index] = valuesOf(result);
    return result.ms;
  };
  const [ours, peer] = best(
    () => {
      if (cold) fs.rmSync(CACHE, { recursive: true, force: true });
      const result = sonde("probe", ...args);
      megabytes = Math.max(megabytes, result.mb);
      return timed(0, result);
    },
    () => timed(1, run("perf", "probe", ...args)),
  );
  assert(found[0]!.length >= found[1]!.length, "sonde defined fewer sites than perf");
  assert.deepEqual(new Set(found[0]), new Set(found[1]));
  return [{ work: title, unit: "ms", sonde: ours, other: ["perf probe -D", peer], target: { faster } }, megabytes];
}

function inVmlinux(): Line[] {
  const skip = (reason?: unknown): never => {
    throw new Lacking(String(reason).replace("this machine lacks ", ""));
  };
  const { vmlinux } = kernelFiles({ skip }, "6.12");
  const [plain, mb] = define("define a probe in vmlinux, no cache", 4, ["-k", vmlinux, "-D", "vfs_read count"], true);
  const [inlined] = define("the same for an inlined function", 3, ["-k", vmlinux, "-D", "file_start_write"], true);
  return [plain, inlined, { work: "memory to define in vmlinux", unit: "MB", sonde: mb, target: { under: 300 } }];
}

function inPython(): Line[] {
  if (!fs.existsSync(PYTHON)) throw new Lacking(PYTHON);
  const args = ["-x", PYTHON, "-D", "PyRun_SimpleStringFlags flags"];
  sonde("probe", ...args);
  return [define("define a probe in python3.11, second time", 2, args, false)[0]];
}

export const RUN_ROWS: Rows = {
  "run-1": oneProbe,
  "run-100": hundredProbes,
  "run-10000": manySites,
  "define-vmlinux": inVmlinux,
  "define-python": inPython,
};
