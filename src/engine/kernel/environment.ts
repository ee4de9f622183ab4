/** What linked code has to know about the running kernel, and about the namespaces that sonde is in. */

import fs from "node:fs";
import { clockOffsetOf } from "../../linux/proc.ts";
import { readKernelBtf } from "../../target/kernel/btf.ts";
import type { Environment } from "./link/conventions.ts";

const FIRST_PID_NAMESPACE = 0xeffffffc;

export function kernelOffset(struct: string, path: string): number | undefined {
  return readKernelBtf()?.offsetOf(struct, path);
}

export function environmentOf(memory: number, control: number): Environment {
  const { dev, ino } = fs.statSync("/proc/self/ns/pid");
  const namespace = ino === FIRST_PID_NAMESPACE ? undefined : { device: dev, inode: ino };
  return { memory, control, namespace, clockOffset: clockOffsetOf("self"), offsetOf: kernelOffset };
}
