/** Chooses an engine for a plan. Each is loaded only if it is tried. */
import { type Compiled, compile } from "../compile/compile.ts";
import { needsFloats } from "../compile/cost.ts";
import type { Job } from "../compile/hit.ts";
import type { Engine, EngineName, Obstacle } from "../engine/engine.ts";
import { SondeError } from "../model/errors.ts";
import type { Plan, Site } from "../model/plan.ts";
import type { Target } from "../model/request.ts";
import { suitsTraps } from "./suitability.ts";

export type EngineChoice = EngineName | "auto";

const MANY_HOOKS = 1000;
const NEARLY_ALL = 0.9;

export async function loadEngine(name: EngineName): Promise<Engine> {
  if (name === "jump") return (await import("../engine/jump/index.ts")).jumpEngine;
  return (await import("../engine/kernel/index.ts")).kernelEngine;
}

export function requireLiveTracing(): void {
  if (process.platform === "linux" && process.arch === "x64") return;
  throw new SondeError(`live tracing needs Linux on x86-64, and this is ${process.platform} on ${process.arch}`);
}

function preferences(plan: Plan, target: Target, choice: EngineChoice): EngineName[] {
  if (choice !== "auto") return [choice];
  if (target.kind === "system" || plan.objects.some((object) => object.kind !== "file")) return ["kernel"];
  if (needsFloats(plan)) return ["jump", "kernel"];
  // Attaching by ptrace stops the process for a moment, which it can notice.
  const trapped = target.kind === "process" || suitsTraps(plan, target.argv);
  return trapped ? ["kernel", "jump"] : ["jump", "kernel"];
}

export interface Candidate {
  readonly engine: Engine;
  readonly compiled: Compiled;
}

function nameOf(site: Site): string {
  return site.function ?? site.event;
}

/** Leaves out, whole, each function that a glob matched and that has a hook which cannot be placed. */
function without(plan: Plan, reasons: ReadonlyMap<Site, string>): Plan {
  const keyOf = (site: Site): string => `${site.probe} ${site.object} ${nameOf(site)}`;
  const dropped = new Map([...reasons].map(([site, reason]) => [keyOf(site), { function: nameOf(site), reason }]));
  const sites = plan.sites.filter((site) => !dropped.has(keyOf(site)));
  return { ...plan, sites, skipped: [...plan.skipped, ...dropped.values()] };
}

function fit(engine: Engine, plan: Plan, job: Job): Candidate | Obstacle {
  const compiled = compile(plan, job, engine.traits);
  const reasons = new Map<Site, string>();
  for (const [hook, reason] of engine.unplaceable(compiled.program)) {
    for (const site of compiled.program.hooks[hook]!.sites) reasons.set(plan.sites[site]!, reason);
  }
  if (reasons.size === 0) return { engine, compiled };
  const rest = without(plan, reasons);
  const probes = new Set(rest.sites.map((site) => site.probe));
  const [site, reason] = [...reasons].find(([one]) => !one.optional || !probes.has(one.probe)) ?? [];
  return site ? { cause: `${nameOf(site)} cannot be probed: ${reason}` } : fit(engine, rest, job);
}

/** Why each engine that was tried cannot run the plan. */
export class Obstacles {
  private readonly found = new Map<EngineName, Obstacle>();

  add(engine: EngineName, obstacle: Obstacle): void {
    this.found.set(engine, obstacle);
  }

  error(): SondeError {
    const all = [...this.found];
    const next = [...new Set(all.flatMap(([, obstacle]) => obstacle.next ?? []))].join("\n") || undefined;
    const causes = all.map(([engine, { cause }]) => `the ${engine} engine cannot do this: ${cause}`);
    return new SondeError(causes.join("\n"), next);
  }
}

/** Placing this many uprobes takes seconds, which a few more functions of a glob are not worth. */
function isNearlyAll({ plan, program }: Compiled, whole: Plan): boolean {
  return program.hooks.length >= MANY_HOOKS && plan.sites.length >= NEARLY_ALL * whole.sites.length;
}

/** The engines that can run the plan, best first. One that must leave functions out comes after those that need not. */
export async function* candidates(
  plan: Plan,
  job: Job,
  target: Target,
  choice: EngineChoice,
  obstacles: Obstacles,
): AsyncGenerator<Candidate> {
  const partial: Candidate[] = [];
  for (const name of preferences(plan, target, choice)) {
    const engine = await loadEngine(name);
    const result = engine.unavailable(target) ?? fit(engine, plan, job);
    if ("cause" in result) obstacles.add(name, result);
    else if (result.compiled.plan === plan || (name === "jump" && isNearlyAll(result.compiled, plan))) yield result;
    else partial.push(result);
  }
  yield* partial.sort((a, b) => b.compiled.plan.sites.length - a.compiled.plan.sites.length);
}
