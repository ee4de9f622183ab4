/** Scripts in the library: from a file to its plan, or to a session. */

import { compile } from "../compile/compile.ts";
import { Handlers } from "../handlers/job.ts";
import type { Plan } from "../model/plan.ts";
import type { PlanRequest } from "../model/request.ts";
import { requireLiveTracing } from "./engines.ts";
import { resolvePlan } from "./resolve.ts";
import { loadScript, type ScriptOptions } from "./script-loading.ts";
import { ScriptSession } from "./script-session.ts";
import { type RunRequest, startJob } from "./session.ts";

async function prepare(path: string, request: Omit<PlanRequest, "probes"> & ScriptOptions) {
  const { script, bundle } = await loadScript(path, request);
  const handlers = new Handlers(script, bundle);
  const plan = await resolvePlan({ ...request, probes: handlers.probes });
  return { script, bundle, handlers, plan };
}

/** Runs the top level, checks the handlers, and gives their sites. */
export async function planScript(path: string, request: Omit<PlanRequest, "probes"> & ScriptOptions): Promise<Plan> {
  const { handlers, plan } = await prepare(path, request);
  compile(plan, handlers.jobFor(plan), { floatRegisters: true, lazyMemory: true });
  return plan;
}

export async function startScript(
  path: string,
  request: Omit<RunRequest, "probes"> & ScriptOptions,
): Promise<ScriptSession> {
  requireLiveTracing();
  const { script, bundle, handlers, plan } = await prepare(path, request);
  const session = await startJob(
    plan,
    handlers.jobFor(plan, request.maxHits),
    { ...request, probes: handlers.probes },
    true,
  );
  return new ScriptSession(session, script, bundle, handlers, request.notify);
}
