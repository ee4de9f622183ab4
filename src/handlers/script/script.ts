/** What a script has declared, and what its callbacks can ask of the run. */
import { SondeError } from "../../model/errors.ts";
import type { Hit } from "../../model/hits.ts";
import type { Tally } from "../../model/records.ts";
import type { ProbeRequest, Scope } from "../../model/request.ts";
import type { KeptType, Row } from "./types.ts";

export type Callable = (...parameters: never[]) => unknown;

export interface Aggregate {
  readonly kind: "aggregate";
  readonly name: string;
  readonly shows: Tally["shows"];
  readonly print: boolean;
}

export interface TableDeclaration {
  readonly kind: "table";
  readonly name: string;
  /** A table of single values has one member, without a name. */
  readonly members: readonly { readonly name?: string; readonly type: KeptType }[];
  readonly capacity: number;
  readonly textBytes: number;
}

export interface Handler {
  readonly probes: readonly ProbeRequest[];
  readonly body: Callable;
}

export interface Running {
  rows(aggregate: Aggregate): Row[];
  stop(): void;
}

export class Script {
  /** The one whose top level or callbacks are running. */
  static current: Script | undefined;

  readonly handlers: Handler[] = [];
  /** By the object that the script holds. */
  readonly state = new Map<unknown, Aggregate | TableDeclaration>();
  readonly timers: { readonly seconds: number; readonly callback: () => unknown }[] = [];
  readonly enders: (() => unknown)[] = [];
  /** Filled in when handlers are compiled. */
  readonly listeners: ((hit: Hit) => unknown)[] = [];
  /** The top level has ended. */
  sealed = false;
  running: Running | undefined;

  /** @param scope of the probes that name none */
  constructor(readonly scope: Scope | undefined) {}

  static declaring(caller: string): Script {
    const script = Script.current;
    if (!script) throw new SondeError(`${caller}() is for scripts`, "Run this file with: sonde run FILE -- COMMAND");
    if (!script.sealed) return script;
    throw new SondeError(`${caller}() was called after tracing began`, "Call it from the top level of the script.");
  }
}
