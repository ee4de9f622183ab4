/** Goes through a program's hooks object by object: to check them, and to place them. */
import { X86 } from "../../arch/registers.ts";
import { THREAD_POINTER_MEMBER } from "../../arch/x86/uprobes.ts";
import type { Hook, Program } from "../../compile/program.ts";
import { EngineRefusal } from "../../model/errors.ts";
import { openBinary } from "../../target/binaries.ts";
import { kernelOffset } from "./environment.ts";
import { placeKernelHooks, placeTracepoint } from "./kernel-hooks.ts";
import { registersRead } from "./link/program.ts";
import { canRead } from "./link/routine.ts";
import { stampLoads } from "./loads.ts";
import type { Placing } from "./placing.ts";
import { placeUserHooks } from "./user-hooks.ts";
import { type UserSpot, userSpot } from "./user-spots.ts";

function registerObstacle(numbers: readonly number[]): string | undefined {
  if (!numbers.every(canRead)) return "it needs a register that the kernel does not save";
  if (numbers.includes(X86.fsBase) && kernelOffset("task_struct", THREAD_POINTER_MEMBER) === undefined) {
    return "thread-local variables need a kernel with BTF";
  }
  return undefined;
}

/** For each hook in a file, its spot or the reason why it has none. */
function userSpots({ objects, hooks }: Program): Map<Hook, UserSpot | string> {
  const spots = new Map<Hook, UserSpot | string>();
  objects.forEach((object, index) => {
    const own = hooks.filter((hook) => hook.object === index);
    if (object.kind !== "file" || own.length === 0) return;
    const binary = openBinary(object.path);
    const hooked = new Set(own.map((hook) => hook.address));
    for (const hook of own) spots.set(hook, userSpot(binary, hook, hooked));
  });
  return spots;
}

export function unplaceable(program: Program): Map<number, string> {
  const spots = userSpots(program);
  const byRoutine = program.routines.map((routine) => registerObstacle(registersRead(routine)));
  const reasons = new Map<number, string>();
  program.hooks.forEach((hook, index) => {
    const reason = byRoutine[hook.routine] ?? spots.get(hook);
    if (typeof reason === "string") reasons.set(index, reason);
  });
  return reasons;
}

export function placeHooks(placing: Placing): void {
  const { program } = placing;
  const spots = [...userSpots(program).values()].map((spot) => {
    if (typeof spot === "string") throw new EngineRefusal(spot);
    return spot;
  });
  program.objects.forEach((object, index) => {
    const own = spots.filter(({ hook }) => hook.object === index);
    if (object.kind === "file" && own.length > 0) placeUserHooks(placing, object.path, own);
  });
  if (program.stamps !== undefined) stampLoads(placing, program.stamps);

  const objectOf = (hook: Hook) => program.objects[hook.object]!;
  const rest = program.hooks.filter((hook) => objectOf(hook).kind !== "file");
  if (rest.length === 0) return;
  const filter = placing.everyTask();
  const inCode = rest.filter((hook) => objectOf(hook).kind !== "tracepoint");
  if (inCode.length > 0) placeKernelHooks(placing, inCode, filter);
  for (const hook of rest) {
    if (objectOf(hook).kind === "tracepoint") placeTracepoint(placing, objectOf(hook).name, hook, filter);
  }
}
