/** The code at the start of every arena: the services, the watches and the program's routines. */
import { Assembler } from "../../../arch/x86/assembler.ts";
import type { Routine } from "../../../compile/ebpf/instructions.ts";
import { ARENA_HEADER_SIZE } from "../layout.ts";
import { emitClock } from "./clock.ts";
import { type Context, declareFunctions, type Features } from "./context.ts";
import { emitIdentity } from "./identity.ts";
import { emitReading } from "./reading.ts";
import { emitRoutine } from "./routine.ts";
import { emitUnwinding } from "./unwinding.ts";
import { emitWaiting } from "./waiting.ts";
import { emitWatching } from "./watching.ts";

export type WatchName = "watchSyscall" | "watchLoader" | "watchRename" | "watchUnwinder";

export interface Runtime {
  /** From the start of the arena, with room for its header. It runs at any address. */
  readonly code: Buffer;
  /** How much of it an object needs that has only watches. */
  readonly servicesSize: number;
  /** Where a watch starts, or a routine by its index. */
  entry(handler: WatchName | number): number;
}

export function buildRuntime(routines: readonly Routine[], features: Features, children: boolean): Runtime {
  const context: Context = { code: new Assembler(), functions: declareFunctions(), features, children };
  const { code, functions } = context;
  code.bytes(new Uint8Array(ARENA_HEADER_SIZE));
  for (const emit of [emitClock, emitIdentity, emitReading, emitWaiting, emitWatching, emitUnwinding]) {
    code.align(64);
    emit(context);
  }
  const servicesSize = code.here;
  const starts = routines.map((routine) => emitRoutine(context, routine));
  code.align(16);
  return {
    code: code.code,
    servicesSize,
    entry: (handler) => (typeof handler === "number" ? starts[handler]! : functions[handler].address!),
  };
}
