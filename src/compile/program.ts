/** A compiled plan: all that an engine needs, and nothing about what the code is for. */
import type { Address } from "../model/address.ts";
import type { PlanObject } from "../model/plan.ts";
import type { Routine } from "./ebpf/instructions.ts";

/** What the compiler has to know about an engine. */
export interface EngineTraits {
  /** Vector and x87 registers can be read. */
  readonly floatRegisters: boolean;
  /** Pages of the shared memory cost nothing until they are touched, so tables can be large. */
  readonly lazyMemory: boolean;
  /** The code runs inside the traced process, and can load from memory that is proven readable there. */
  readonly inProcess?: true;
}

export interface Program {
  readonly objects: readonly PlanObject[];
  /** At most one for each object, address and `onReturn`. */
  readonly hooks: readonly Hook[];
  /** Hooks whose code differs only in its parameters share a routine. */
  readonly routines: readonly Routine[];
  /** Bytes of zeroed memory, shared by every traced thread and by sonde. A multiple of the page size. */
  readonly memorySize: number;
  /** Where in that memory the engine stamps the addresses of new libraries: see `actions/loads.ts`. */
  readonly stamps?: number | undefined;
}

/** Code to run just before an instruction does. */
export interface Hook {
  readonly object: number;
  /** As linked. */
  readonly address: Address;
  /** Run it when the kernel function at `address` returns instead. */
  readonly onReturn?: true;
  readonly semaphore?: Address;
  readonly routine: number;
  /** Integers that a double holds exactly. */
  readonly parameters: readonly number[];
  /** The indexes of the plan's sites that cannot work without it. */
  readonly sites: readonly number[];
}
