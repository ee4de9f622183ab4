/** Places hooks in the kernel and its modules, and on tracepoints. */
import { END_BRANCH_LENGTH } from "../../arch/x86/uprobes.ts";
import type { Hook } from "../../compile/program.ts";
import { linkKprobes } from "../../linux/bpf.ts";
import { openPerfEvent, PerfType, setPerfEventProgram } from "../../linux/perf-event.ts";
import { SystemError } from "../../linux/syscall.ts";
import { DefinitionRefusal, readEventId, readKernelFile } from "../../linux/tracefs.ts";
import { type Address, formatAddress } from "../../model/address.ts";
import { SondeError } from "../../model/errors.ts";
import { linesOf } from "../../target/kernel/modules.ts";
import { type KernelSymbols, readKernelSymbols } from "../../target/kernel/symbols.ts";
import type { Spot } from "./batches.ts";
import type { TaskFilter } from "./link/conventions.ts";
import type { Placing } from "./placing.ts";

/**
 * A link of return probes has room for only two open calls per function and CPU, which a few sleeping
 * tasks use up. Up to this many functions get an event instead, whose room sonde can choose.
 */
const RETURNS_BY_EVENT = 32;
/** Open calls that an event has room for: of each function, and of all together. */
const OpenCalls = { most: 4096, least: 128, total: 1 << 17 } as const;

interface KernelSpot extends Spot {
  /** In the running kernel. */
  readonly address: Address;
  /** The first byte of the function, if the spot is that or stands in for it. */
  readonly entry?: Address;
}

function spotOf({ program }: Placing, symbols: KernelSymbols, text: Address, hook: Hook): KernelSpot {
  const object = program.objects[hook.object];
  const base = object?.kind === "kernel" ? text - object.text : 0;
  const address = hook.address + base;
  const start = symbols.covering(address)?.address;
  return { hook, base, address, entry: hook.onReturn || start === address ? start : undefined };
}

/** With either switch off the kernel takes probes without complaint, and they never fire. */
function refuseDisarmed(): void {
  if (readKernelFile("debugfs", "kprobes/enabled")?.startsWith("0")) {
    throw new SondeError("kprobes are switched off", "As root: echo 1 >/sys/kernel/debug/kprobes/enabled");
  }
  if (linesOf("/proc/sys/kernel/ftrace_enabled")[0] === "0") {
    throw new SondeError(
      "ftrace, which kprobes run through, is switched off",
      "As root: sysctl kernel.ftrace_enabled=1",
    );
  }
}

export function placeKernelHooks(placing: Placing, hooks: readonly Hook[], filter: TaskFilter): void {
  refuseDisarmed();
  const symbols = readKernelSymbols();
  const { text } = symbols;
  const all = hooks.map((hook) => spotOf(placing, symbols, text, hook));
  for (const onReturn of [true, false]) {
    const spots = all.filter(({ hook }) => (hook.onReturn ?? false) === onReturn);
    const linkable = spots.every(({ entry }) => entry) && spots.length > (onReturn ? RETURNS_BY_EVENT : 0);
    const rest = linkable ? placeByLink(placing, spots, filter, onReturn) : spots;
    try {
      placeByEvent(placing, rest, filter, onReturn, text);
    } catch (error) {
      if (!(error instanceof DefinitionRefusal)) throw error;
      const address = text + Number(/\+(\d+)$/.exec(error.definition)?.[1]);
      const symbol = symbols.covering(address);
      const place = symbol ? `${symbol.name}+${address - symbol.address}` : formatAddress(address);
      throw new SondeError(`the kernel cannot probe ${place}: ${error.reason.replace(/ \(at ".*/, "")}`);
    }
  }
}

/** Gives the spots that are left: the kernel may have no such links, or a function no call to ftrace. */
function placeByLink(
  placing: Placing,
  all: readonly KernelSpot[],
  filter: TaskFilter,
  onReturn: boolean,
): KernelSpot[] {
  const left = new Set(all);
  for (const { program, spots } of placing.load(all, { space: "kernel", key: "cookie", filter })) {
    try {
      const link = linkKprobes(
        program,
        spots.map((spot) => spot.entry!),
        onReturn,
      );
      placing.kprobeLinks.push(placing.descriptors.keep(link));
    } catch (error) {
      if (error instanceof SystemError && error.code !== "EMFILE") break;
      throw error;
    }
    for (const spot of spots) left.delete(spot);
  }
  return [...left];
}

function placeByEvent(
  placing: Placing,
  all: readonly KernelSpot[],
  filter: TaskFilter,
  onReturn: boolean,
  text: Address,
): void {
  const room = Math.min(OpenCalls.most, Math.max(OpenCalls.least, Math.floor(OpenCalls.total / all.length)));
  const keysOf = ({ address, entry }: KernelSpot): Address[] => {
    if (onReturn) return [entry ?? address];
    return entry ? [entry, entry + END_BRANCH_LENGTH] : [address];
  };
  const key = onReturn ? "function" : "address";
  for (const { program, spots } of placing.load(all, { space: "kernel", key, keysOf, filter })) {
    // The kernel takes sites given by bare addresses for duplicates of each other.
    const places = spots.map((spot) => `_text+${(spot.entry ?? spot.address) - text}`);
    const id = placing.events.define("kprobe", onReturn ? `r${room}` : "p", places);
    setPerfEventProgram(placing.events.open(id, { cpu: 0 }), program);
  }
}

/** @param name GROUP:EVENT */
export function placeTracepoint(placing: Placing, name: string, hook: Hook, filter: TaskFilter): void {
  const [group = "", event = ""] = name.split(":");
  const config = readEventId(group, event);
  if (config === undefined) throw new SondeError(`the kernel has no event ${name}`);
  for (const { program } of placing.load([{ hook, base: 0 }], { space: "tracepoint", key: "none", filter })) {
    const opened = openPerfEvent({ type: PerfType.tracepoint, config, cpu: 0, flags: ["disabled"] });
    setPerfEventProgram(placing.descriptors.keep(opened), program);
  }
}
