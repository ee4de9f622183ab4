/** Where the threads of a stopped process are, and where they go back to from their signal handlers. */
import { SYSCALL_LENGTH } from "../../../arch/x86/syscalls.ts";
import { SignalFrame, USER_CODE_SEGMENT } from "../../../arch/x86/thread-state.ts";
import type { MapEntry } from "../../../linux/proc.ts";
import type { ProcessMemory } from "../../../linux/process-memory.ts";
import type { Tracee } from "../../../linux/ptrace.ts";
import { member } from "../../../linux/struct.ts";
import type { Address } from "../../../model/address.ts";
import type { Detour } from "../code/arena.ts";
import { stateOf } from "./stopping.ts";

/** A stack inside the heap has no end that can be seen. */
const STACK_LIMIT = 8 << 20;

interface Interruption {
  /** Where the signal frame keeps `rip`. */
  readonly slot: Address;
  readonly rip: Address;
  readonly rsp: Address;
}

/** It also finds frames that are left over in live stack, which it is harmless to heed. */
function interruptions(memory: ProcessMemory, maps: readonly MapEntry[], rsp: Address): Interruption[] {
  const found: Interruption[] = [];
  const scanned: [Address, Address][] = [];
  const pending = [rsp];
  for (const from of pending) {
    const stack = maps.find(({ start, end }) => start <= from && from < end);
    if (!stack || scanned.some(([start, end]) => start <= from && from < end)) continue;
    const start = from - (from % 8);
    const bytes = memory.readSome(start, Math.min(stack.end - start, STACK_LIMIT));
    scanned.push([start, Math.max(start + bytes.length, from + 1)]);
    const halves = new Uint32Array(bytes.buffer, bytes.byteOffset, bytes.length >> 2);
    for (let at = -SignalFrame.stackPointer; at + SignalFrame.codeSegment + 8 <= bytes.length; at += 8) {
      // The selectors cs and gs, then fs and ss.
      if (halves[(at + SignalFrame.codeSegment) >> 2] !== USER_CODE_SEGMENT) continue;
      if (halves[((at + SignalFrame.codeSegment) >> 2) + 1] !== SignalFrame.stackSegment << 16) continue;
      const frame = {
        slot: start + at,
        rip: member(bytes, [at, 8]),
        rsp: member(bytes, [at + SignalFrame.stackPointer, 8]),
      };
      found.push(frame);
      pending.push(frame.rsp);
    }
  }
  return found;
}

/** Moves every thread that would go on at a moved instruction to its copy. */
export function evacuate(
  threads: readonly Tracee[],
  memory: ProcessMemory,
  maps: readonly MapEntry[],
  detours: ReadonlyMap<Address, Detour>,
): void {
  for (const thread of threads) {
    const state = stateOf(thread);
    const call = state.restarts ? detours.get(state.get("rip") - SYSCALL_LENGTH) : undefined;
    const rip = call
      ? call.instruction + SYSCALL_LENGTH
      : state.restarts
        ? undefined
        : detours.get(state.get("rip"))?.arrival;
    if (rip !== undefined) thread.setRegisters(state.with({ rip }).bytes);
    for (const frame of interruptions(memory, maps, state.get("rsp"))) {
      const detour = detours.get(frame.rip);
      if (detour) memory.setInteger(frame.slot, 8, detour.arrival);
    }
  }
}

/** Every address at which some thread is, or was interrupted. */
export function programCounters(
  threads: readonly Tracee[],
  memory: ProcessMemory,
  maps: readonly MapEntry[],
): Address[] {
  return threads.map(stateOf).flatMap((state) => {
    return [state.get("rip"), ...interruptions(memory, maps, state.get("rsp")).map(({ rip }) => rip)];
  });
}
