/** From probes as typed to the plan. It starts and touches nothing. */
import { PlanBuilder, pointFor } from "../define/plan.ts";
import { SondeError } from "../model/errors.ts";
import type { Plan } from "../model/plan.ts";
import { isGroup, type Probe, type ValueNode, type ValueSpec } from "../model/probe.ts";
import type { PlanRequest, Read } from "../model/request.ts";
import { parseProbe } from "../syntax/probe.ts";
import { parseValue } from "../syntax/value.ts";
import { Lookup } from "./lookup.ts";

/** A notice names at most so many probes. */
const NAMED_IN_NOTICE = 4;

export async function resolvePlan(request: PlanRequest): Promise<Plan> {
  const { calls } = request;
  const probes = request.probes.map(({ text, existing }) => (existing ? undefined : parseProbe(text)));
  const lookup = new Lookup(request);
  const events = probes.flatMap((probe) => probe?.event ?? []);
  const builder = new PlanBuilder({ calls, events, loaded: () => lookup.files() });
  const foundIn = new Map<string, Set<string>>();
  for (const [index, { text, scope, needs: texts = [], reads = [] }] of request.probes.entries()) {
    const probe = probes[index] ?? (await import("./events.ts")).parseExisting(text);
    const needs = [...texts.map((text) => neededValue(text, probe)), ...reads.map((read) => readValue(read, probe))];
    if (!probes[index]) {
      if (calls) throw new SondeError(`${text} is an event, so it has no calls to time`, "Name a function.");
      const { planExisting } = await import("./events.ts");
      await planExisting(builder, { index, probe, needs }, (one) => lookup.subjectOf(one));
      continue;
    }
    const found = await lookup.find(pointFor(probe, calls), scope);
    builder.add({ index, probe, needs }, found);
    for (const { subject } of scope ? [] : found) {
      const where = subject.object.kind === "kernel" ? "the kernel" : subject.object.name;
      foundIn.set(where, (foundIn.get(where) ?? new Set()).add(nameOf(probe)));
    }
  }
  const plan = builder.finish();
  for (const [where, names] of foundIn) {
    const what = names.size > NAMED_IN_NOTICE ? `${names.size} probes` : [...names].join(", ");
    request.notify?.(`found ${what} in ${where}`);
  }
  return plan;
}

/** A NAME that the probe gives stands for its value. */
function neededValue(text: string, probe: Probe): ValueSpec {
  const spec = parseValue(text);
  if (isGroup(spec.value)) throw new SondeError(`${text} stands for many values, where only one can be used`);
  const listed = probe.values.find((one) => (one.name ?? one.text) === spec.text);
  return { ...(listed ?? spec), ...(spec.type && { type: spec.type }), name: text };
}

function readValue({ name, root, steps }: Read, probe: Probe): ValueSpec {
  const spec = neededValue(root, probe);
  if (steps.length === 0) return { ...spec, name, optional: true };
  const value = steps.reduce<ValueNode>(
    (base, step, id) => {
      if (step.kind === "member") return { kind: "member", base, name: step.name, arrow: false };
      if (step.kind === "alike") return { kind: "supplied", id, like: base };
      const index: ValueNode =
        step.index === "supplied" ? { kind: "supplied", id } : { kind: "immediate", value: BigInt(step.index) };
      return { kind: "index", base, index };
    },
    spec.type ? { kind: "whole", spec } : spec.value,
  );
  return { text: name, name, value, optional: true, ...(spec.user && { user: true }) };
}

function nameOf({ point, text }: Probe): string {
  if (point.kind === "function") return point.name;
  return point.kind === "source" ? point.source : text.trim().replace(/^\S*?=|\s.*/gs, "");
}
