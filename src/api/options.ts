/** The options that the library's functions take, and the requests that they stand for. */
import { SondeError } from "../model/errors.ts";
import type { PlanRequest, ProbeRequest, Scope, Target } from "../model/request.ts";
import type { RunRequest } from "./session.ts";

export interface ProbeList {
  /** As on the command line. `{ text: "GROUP:EVENT", existing: true }` is `-e`. */
  readonly probes: readonly (string | Pick<ProbeRequest, "text" | "existing" | "scope">)[];
}

export interface LookupOptions extends Pick<PlanRequest, "calls" | "vmlinux" | "debugDirs" | "notify"> {
  /** What to trace: one of a program to start, a process, and the whole machine. */
  readonly command?: readonly string[] | undefined;
  readonly pid?: number | undefined;
  readonly all?: boolean | undefined;
  /** `-x`, `-m` or `-K`, for the probes that have no scope of their own. */
  readonly scope?: Scope | undefined;
}

export type LiveOptions = LookupOptions & Omit<RunRequest, keyof PlanRequest>;

export function targetOf({ command = [], pid, all }: LookupOptions): Target | undefined {
  const targets: Target[] = [];
  if (command.length > 0) targets.push({ kind: "command", argv: command });
  if (pid !== undefined) targets.push({ kind: "process", pid });
  if (all) targets.push({ kind: "system" });
  if (targets.length <= 1) return targets[0];
  throw new SondeError("there is more than one thing to trace", "Give one of -- COMMAND, -p PID and -a.");
}

export function requestOf<Options extends LookupOptions & Partial<ProbeList>>(
  options: Options,
): Omit<Options, "probes"> & PlanRequest {
  const { probes = [], scope } = options;
  const listed = probes.map((probe) => ({ scope, ...(typeof probe === "string" ? { text: probe } : probe) }));
  return { ...options, probes: listed, target: targetOf(options) };
}

export function targeted<Request extends { readonly target?: Target }>(
  request: Request,
): Request & { readonly target: Target } {
  if (request.target) return { ...request, target: request.target };
  throw new SondeError("there is nothing to trace", "Give -- COMMAND, -p PID or -a.");
}

/** Lasting events are in the kernel unless they say otherwise. */
export function scopedProbes(options: ProbeList & LookupOptions): { text: string; scope: Scope }[] {
  return requestOf(options).probes.map(({ text, scope = { kind: "kernel" } }) => ({ text, scope }));
}
