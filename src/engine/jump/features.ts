/** Finds out what this processor and kernel offer the generated code. */

import fs from "node:fs";
import { Auxiliary, clockOffsetOf, type MapEntry, readAuxiliary, readMaps } from "../../linux/proc.ts";
import { foreign } from "../../linux/syscall.ts";
import { PAGE_SIZE } from "../../model/address.ts";
import { type ClockLayout, type Features, TSC_MODE } from "./code/context.ts";

const FSGSBASE = 2;
const COUNTER_MASK = 2n ** 64n - 1n;
/** From the mask in the kernel's `vdso_clock`. Some kernels have one more word before it. */
const FROM_MASK = { starts: [-16, -24], multiplier: 8, shift: 12, seconds: 32, nanoseconds: 40 } as const;
const SEARCHED = 512;

/** The kernel does not promise this layout, so it is found by its content, and believed only if it tells the time. */
function findClock(maps: readonly MapEntry[]): ClockLayout | undefined {
  const start = maps.find(({ name }) => name === "[vvar]")?.start;
  if (start === undefined) return undefined;
  const page = Buffer.from(foreign().koffi.view(BigInt(start), PAGE_SIZE));
  for (let mask = 16; mask < SEARCHED; mask += 8) {
    if (page.readBigUInt64LE(mask) !== COUNTER_MASK) continue;
    const sequence = FROM_MASK.starts
      .map((offset) => mask + offset)
      .find((at) => at >= 0 && page.readUInt32LE(at + 4) === TSC_MODE);
    if (sequence === undefined) continue;
    const layout = {
      sequence,
      mode: sequence + 4,
      lastCycles: sequence + 8,
      multiplier: mask + FROM_MASK.multiplier,
      shift: mask + FROM_MASK.shift,
      seconds: mask + FROM_MASK.seconds,
      nanoseconds: mask + FROM_MASK.nanoseconds,
    };
    const fraction = page.readBigUInt64LE(layout.nanoseconds) >> BigInt(page.readUInt8(layout.shift));
    const age = Number(-page.readBigUInt64LE(layout.seconds) * 1_000_000_000n - fraction + process.hrtime.bigint());
    if (age >= 0 && age < 1e8) return layout;
  }
  return undefined;
}

/** The first processor's flags are near the start, and the whole file is slow to make. */
function hasFlag(flag: string): boolean {
  const file = fs.openSync("/proc/cpuinfo", "r");
  const head = Buffer.alloc(PAGE_SIZE);
  const text = head.toString("latin1", 0, fs.readSync(file, head));
  fs.closeSync(file);
  return text.split(/\s/).includes(flag);
}

export interface Machine extends Features {
  /** The offset of `clock_gettime` in the vDSO, which every 64-bit process shares. */
  readonly clockFunction: number;
}

let machine: Machine | undefined;

export function thisMachine(): Machine {
  if (machine) return machine;
  const auxiliary = readAuxiliary("self");
  const { koffi } = foreign();
  const symbol = koffi.load("linux-vdso.so.1").symbol("__vdso_clock_gettime");
  const clock = findClock(readMaps("self"));
  machine = {
    segmentBases: ((auxiliary.get(Auxiliary.hardware2) ?? 0) & FSGSBASE) !== 0,
    rdpid: hasFlag("rdpid"),
    clockFunction: Number(koffi.address(symbol)) - auxiliary.get(Auxiliary.vdso)!,
    ...(clock && { clock }),
  };
  return machine;
}

/** How many nanoseconds a process's monotonic clock is ahead of sonde's, in a time namespace. */
export function clockOffset(pid: number): number {
  return Number(clockOffsetOf(pid) - clockOffsetOf("self"));
}
