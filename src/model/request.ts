/** What a user asks to have traced, before any of it is looked up. */

export type Target =
  | { readonly kind: "command"; readonly argv: readonly string[] }
  | { readonly kind: "process"; readonly pid: number }
  | { readonly kind: "system" };

/** `-x`, `-m` and `-K`. */
export type Scope =
  | { readonly kind: "file"; readonly path: string }
  | { readonly kind: "module"; readonly name: string }
  | { readonly kind: "kernel" };

export interface ProbeRequest {
  /** `[[GROUP:]EVENT=]POINT [VALUE]...`, or GROUP:EVENT if `existing`. */
  readonly text: string;
  /** `-e`: a tracepoint, or an event made by `sonde probe` or `perf probe`. */
  readonly existing?: true;
  readonly scope?: Scope;
  /**
   * More VALUEs, for conditions and keys. Each is absent at the sites that lack it, and an
   * error only if every site that needs it does.
   */
  readonly needs?: readonly string[];
  /** What a handler reads. These follow `needs`, and none is an error: see `Value.unknown`. */
  readonly reads?: readonly Read[];
}

/** The way from a VALUE to a part of it. */
export interface Read {
  readonly name: string;
  readonly root: string;
  readonly steps: readonly Step[];
}

/** A word that the handler supplies stands in the plan as the IR variable whose id is the step's index. */
export type Step =
  | { readonly kind: "member"; readonly name: string }
  | { readonly kind: "item"; readonly index: number | "supplied" }
  /** Another pointer of the same type, which is supplied. */
  | { readonly kind: "alike" };

/** Tells the user something that is no result: where a name was found, or a download's progress. */
export type Notify = (message: string) => void;

export interface PlanRequest {
  readonly probes: readonly ProbeRequest[];
  /** Where names are looked up that have no scope. */
  readonly target?: Target;
  /**
   * Takes each probe as a function's calls. `returns` makes its sites returns, and keeps the event's
   * name. `both` gives an entry site and an `EVENT__return` site. `detailed` is `both` with `$params`
   * at the entry, unless the probe lists values, and `$retval` at the return, where types are known.
   */
  readonly calls?: "returns" | "both" | "detailed";
  /** Nothing will be placed, so `vmlinux` may be another kernel's, and a module need not be loaded. */
  readonly dryRun?: boolean;
  readonly vmlinux?: string;
  readonly debugDirs?: readonly string[];
  readonly notify?: Notify;
}
