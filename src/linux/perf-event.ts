/** Opening perf events, and hanging BPF programs on them. */
import fs from "node:fs";
import { pack } from "./struct.ts";
import { type Argument, checked, syscallInBackground, trySyscall } from "./syscall.ts";

const Syscall = { ioctl: 16, perfEventOpen: 298 } as const;
const PERF_FLAG_FD_CLOEXEC = 8;
const PERF_EVENT_IOC_SET_BPF = 0x40042408;
const CLOCK_MONOTONIC = 1;

export const PerfType = { software: 1, tracepoint: 2 } as const;
/** It counts nothing, and is there for its side records. */
export const DUMMY_EVENT = { type: PerfType.software, config: 9 } as const;
export const PerfSample = { tid: 1 << 1, time: 1 << 2, read: 1 << 4 } as const;

const ATTRIBUTES_SIZE = 128;
const ATTRIBUTES = {
  type: [0, 4],
  size: [4, 4],
  config: [8, 8],
  samplePeriod: [16, 8],
  sampleType: [24, 8],
  flags: [40, 8],
  wakeup: [48, 4],
  config1: [56, 8],
  config2: [64, 8],
  clock: [92, 4],
} as const;

const FLAG_BITS = {
  disabled: 0,
  inherit: 1,
  excludeKernel: 5,
  mmap: 8,
  comm: 9,
  task: 13,
  watermark: 14,
  sampleIdAll: 18,
  mmap2: 23,
  useClock: 25,
  ksymbol: 29,
  textPoke: 33,
  buildId: 34,
  inheritThread: 35,
} as const;

export type PerfFlag = keyof typeof FLAG_BITS;

export interface PerfEventOptions {
  readonly type: number;
  readonly config: number | bigint;
  /** For the uprobe PMU: the address of a path, and an offset in that file. */
  readonly config1?: number;
  readonly config2?: number;
  /** Without it, every task; `cpu` is then needed. */
  readonly pid?: number;
  readonly cpu?: number;
  readonly flags?: readonly PerfFlag[];
  readonly sampleType?: number;
  readonly samplePeriod?: number;
  /** Samples between wake-ups, or bytes with the flag `watermark`. */
  readonly wakeup?: number;
}

function argumentsOf({ pid = -1, cpu = -1, flags = [], ...members }: PerfEventOptions): Argument[] {
  const bits = [...flags, "useClock" as const].reduce((sum, flag) => sum | (1n << BigInt(FLAG_BITS[flag])), 0n);
  const all = { ...members, size: ATTRIBUTES_SIZE, flags: bits, clock: CLOCK_MONOTONIC };
  return [pack(ATTRIBUTES, ATTRIBUTES_SIZE, all), pid, cpu, -1, PERF_FLAG_FD_CLOEXEC];
}

/** Gives the event's descriptor. Its times are CLOCK_MONOTONIC. */
export function openPerfEvent(options: PerfEventOptions): number {
  return checked("perf_event_open", trySyscall(Syscall.perfEventOpen, ...argumentsOf(options)));
}

/**
 * The machine's first event on a task waits some 10 ms for an RCU grace period (`account_event`). This has that
 * wait in the background, and spares it to events that are opened up to a second later.
 */
export function prepareTaskEvents(): Promise<void> {
  const given = argumentsOf({ ...DUMMY_EVENT, pid: 0, flags: ["disabled", "excludeKernel"] });
  return syscallInBackground(Syscall.perfEventOpen, ...given).then((event) => {
    if (event >= 0) fs.closeSync(event);
  });
}

/** The program then runs at every hit of the trace event, whichever task or CPU `event` was opened for. */
export function setPerfEventProgram(event: number, program: number): void {
  checked("attaching a BPF program", trySyscall(Syscall.ioctl, event, PERF_EVENT_IOC_SET_BPF, program));
}

export function onlineCpus(): number[] {
  const ranges = fs.readFileSync("/sys/devices/system/cpu/online", "latin1").trim().split(",");
  return ranges.flatMap((range) => {
    const [first = 0, last = first] = range.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  });
}
