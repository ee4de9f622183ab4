/** A plan and a job to a program for an engine, with what is needed to read its shared memory. */
import { SondeError } from "../model/errors.ts";
import type { Plan } from "../model/plan.ts";
import { stampsIn } from "./actions/loads.ts";
import type { Routine } from "./ebpf/instructions.ts";
import { lower } from "./ebpf/lower.ts";
import type { Job, Message } from "./hit.ts";
import { shapesClosed } from "./hooks/closing.ts";
import { framesOf, TailTo } from "./hooks/frames.ts";
import { Likeness } from "./hooks/likeness.ts";
import { familiesOf, type Roles, rolesOf } from "./hooks/roles.ts";
import { type Compilation, type Outline, writeHook } from "./hooks/routine.ts";
import { type FrameShape, SiteKinds } from "./hooks/sites.ts";
import { Layout, type Region } from "./memory/layout.ts";
import type { EngineTraits, Hook, Program } from "./program.ts";

export const SITE_LIMIT = 1_000_000;

export interface Compiled {
  readonly plan: Plan;
  readonly program: Program;
  readonly regions: ReadonlyMap<string, Region>;
  /** By site. */
  readonly messages: readonly (readonly Message[])[];
}

function returnAmong(plan: Plan, sites: readonly number[]): number | undefined {
  return sites.find((site) => plan.sites[site]!.kind === "return");
}

function outlineOf(
  { plan, kinds }: Compilation,
  roles: Roles,
  familyOf: (site: number) => number,
  closedAt: (exit: Roles) => FrameShape[],
): { outline: Outline; parameters: number[] } {
  const parameters = [roles.address];
  const pass = (value: number): number => parameters.push(value) - 1;
  const guards = new Map<number, number>();
  const guardOf = (mark: number): number | undefined => {
    if (mark !== 0 && !guards.has(mark)) guards.set(mark, pass(mark));
    return guards.get(mark);
  };
  const opening = (leader: number): NonNullable<Outline["opens"]> => {
    const { entry, tail } = plan.sites[leader]!.call!;
    return {
      key: entry,
      shape: kinds.shapeOf(roles.entering),
      sites: roles.entering.map(pass),
      tail: pass(tail === undefined ? TailTo.none : tail === "indirect" ? TailTo.any : familyOf(leader)),
      family: pass(familyOf(leader)),
      cyclic: tail === "cyclic",
      guard: guardOf(roles.enteringMark),
    };
  };
  const leader = returnAmong(plan, roles.entering) ?? roles.entering[0];
  const outline = {
    inKernel: kinds.inKernel(roles.object),
    hits: roles.hits.map(({ site, mark }) => ({ kind: kinds.bySite[site]!, site: pass(site), guard: guardOf(mark) })),
    ...(leader !== undefined && { opens: opening(leader) }),
    exits: [...roles.exits.values()],
    closes: roles.exits.size > 0 ? closedAt(roles) : [],
    marks: [...roles.marks].map(([mark, taken]) => ({ mark: pass(mark), taken })),
  };
  return { outline, parameters };
}

function signatureOf({ inKernel, hits, opens, exits, closes, marks }: Outline, likeness: Likeness): string {
  return [
    inKernel,
    hits.map(({ kind, guard }) => `${kind.number} ${guard}`),
    opens && `${likeness.ofFrame(opens.key)} ${opens.shape.number} ${opens.cyclic} ${opens.guard}`,
    exits.map((exit) => likeness.ofFrame(exit)),
    closes.map((shape) => shape.number),
    marks.map(({ taken }) => likeness.ofExpr(taken)),
  ].join(";");
}

export function compile(plan: Plan, job: Job, traits: EngineTraits): Compiled {
  if (plan.sites.length > SITE_LIMIT) {
    throw new SondeError(
      `the probes have ${plan.sites.length} sites, and the limit is ${SITE_LIMIT}`,
      "Use a narrower glob.",
    );
  }
  const likeness = new Likeness();
  const layout = new Layout(traits, plan.sites.length);
  const kinds = new SiteKinds(plan, job, traits, likeness);
  const allRoles = rolesOf(plan, likeness);
  for (const { hits, entering } of allRoles) {
    const timed = returnAmong(plan, entering) !== undefined;
    for (const { site } of hits) kinds.sort(site, timed && !plan.sites[site]!.inlined);
    for (const site of entering) if (plan.sites[site]!.kind === "return") kinds.sort(site, true);
  }
  const compilation: Compilation = {
    plan,
    job,
    traits,
    layout,
    kinds,
    frames: () =>
      framesOf(
        layout,
        [...kinds.shapes.values()].reduce((most, { size }) => Math.max(most, size), 0),
      ),
    chains: plan.sites.some((site) => site.call?.tail !== undefined),
  };
  const familyOf = familiesOf(plan, allRoles);
  // This makes every shape of frame, which must come before any code.
  const closedAt = shapesClosed(plan, allRoles, kinds);
  const routines: Routine[] = [];
  const numbers = new Map<string, number>();
  const hooks = allRoles.map((roles): Hook => {
    const { object, address, onReturn, semaphore, needed } = roles;
    const { outline, parameters } = outlineOf(compilation, roles, familyOf, closedAt);
    const signature = signatureOf(outline, likeness);
    if (!numbers.has(signature)) numbers.set(signature, routines.push(lower(writeHook(compilation, outline))) - 1);
    const optional = { ...(onReturn && { onReturn }), ...(semaphore !== undefined && { semaphore }) };
    return { object, address, ...optional, routine: numbers.get(signature)!, parameters, sites: [...needed] };
  });
  return {
    plan,
    program: { objects: plan.objects, hooks, routines, memorySize: layout.size, stamps: stampsIn(layout.regions) },
    regions: layout.regions,
    messages: kinds.bySite.map((kind) => kind.messages),
  };
}
