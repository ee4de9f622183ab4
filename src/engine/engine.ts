/** What every engine does: it runs a program's routines at its hooks, and shares memory with them. */
import type { EngineTraits, Program } from "../compile/program.ts";
import type { SideRecord } from "../model/records.ts";
import type { Notify, Target } from "../model/request.ts";

export type EngineName = "kernel" | "jump";

export interface Engine {
  readonly name: EngineName;
  readonly traits: EngineTraits;
  /** Why this user on this machine cannot use the engine for the target, if so. It is quick. */
  unavailable(target: Target): Obstacle | undefined;
  /** The hooks that cannot be placed, by index, each with the reason. It touches no process. */
  unplaceable(program: Program): ReadonlyMap<number, string>;
  /**
   * Places every hook or none. A COMMAND has run none of its own code when this ends, in either way.
   * @throws EngineRefusal where another engine might succeed
   */
  attach(program: Program, target: Target, options: AttachOptions): Promise<Attachment>;
}

export interface Obstacle {
  readonly cause: string;
  /** The command or change that removes it. */
  readonly next?: string;
}

export interface AttachOptions {
  /** `StreamHeader.origin`, which the times of side records count from. */
  readonly origin: number;
  /** Report `Mapping` and `Fork` records, those that hold at the start too. */
  readonly mappings: boolean;
  /** Report `Poke` and `CodeSymbol` records, from before the first hook is placed until the last is freed. */
  readonly code: boolean;
  readonly notify: Notify;
}

export interface Attachment {
  /** `Program.memorySize` bytes. It is valid until `close`. */
  readonly memory: ArrayBuffer;
  /** Of the COMMAND or the process. */
  readonly pid?: number;
  /** Lets a COMMAND run. */
  start(): void;
  /** Settles when the target ends, even after `detach`: for a COMMAND, with its status as a shell gives it. */
  readonly ended: Promise<number | undefined>;
  /** The side records since the last call, in time order. */
  sideRecords(): SideRecord[];
  /** How often a hook was reached and its routine did not run. */
  missed(): number;
  /** Removes every hook. The target runs on. A thread that waits for room in a ring gives up. */
  detach(): Promise<void>;
  /** Detaches if need be and frees everything. A COMMAND that was never started is killed. */
  close(): Promise<void>;
}
