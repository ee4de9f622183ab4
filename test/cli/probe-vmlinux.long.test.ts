import { expect, test } from "vitest";
import { kernelFiles } from "../guest/kernels.ts";
import { needs } from "../support/needs.ts";
import { Vmlinux } from "./probe-sample.ts";

test("over 100 definitions in a real kernel agree with perf's, but where perf is wrong", (context) => {
  needs(context, "root", "perf", "gdb", "nm");
  const vmlinux = new Vmlinux(kernelFiles(context, "6.12").vmlinux);
  const verdicts = vmlinux.sample(160).map((probe) => vmlinux.compare(probe));
  const count = (wanted: string | undefined) => verdicts.filter((verdict) => verdict === wanted).length;
  console.log(`same: ${count("same")}, explained: ${count("perf is wrong")}, refused by perf: ${count(undefined)}`);
  expect(count("same")).toBeGreaterThanOrEqual(100);
});
