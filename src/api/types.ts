/** TypeScript declarations of the variables at probes. */

import { pointFor } from "../define/plan.ts";
import { scopeOf } from "../define/site-values.ts";
import { declare } from "../define/values/declarations.ts";
import { variablesAt } from "../define/values/declared-variables.ts";
import type { ValueScope } from "../define/values/scope.ts";
import type { Probe } from "../model/probe.ts";
import type { PlanRequest, ProbeRequest } from "../model/request.ts";
import { parseProbe } from "../syntax/probe.ts";
import { parseValue } from "../syntax/value.ts";
import { parseExisting, planExisting, type SiteTaker } from "./events.ts";
import { Lookup } from "./lookup.ts";
import type { ScriptOptions } from "./script-loading.ts";

/** What can be named at each site of a probe. */
async function scopesOf(lookup: Lookup, probe: Probe, { existing, scope }: ProbeRequest): Promise<ValueScope[]> {
  const scopes: ValueScope[] = [];
  const others = () => lookup.files();
  const taker: SiteTaker = {
    add(_, found) {
      for (const { subject, located } of found)
        for (const spot of located.spots) scopes.push(scopeOf(subject, spot, { others }));
    },
    addScoped: (_, __, one) => void scopes.push(one),
  };
  const wanted = { index: 0, probe, needs: [] };
  if (existing) await planExisting(taker, wanted, (one) => lookup.subjectOf(one));
  else taker.add(wanted, await lookup.find(pointFor(probe, undefined), scope));
  return scopes;
}

/** The text of a `.d.ts` file that adds each probe to the interface `Probes`. */
export async function declareTypes(request: PlanRequest): Promise<string> {
  const lookup = new Lookup(request);
  const declared = [];
  // A script may have several handlers on one text, and in several places.
  for (const text of new Set(request.probes.map((one) => one.text))) {
    const alike = request.probes.filter((one) => one.text === text);
    const probe = alike[0]!.existing ? parseExisting(text) : parseProbe(text);
    const scopes: ValueScope[] = [];
    for (const one of alike) scopes.push(...(await scopesOf(lookup, probe, one)));
    const roots = new Set(alike.flatMap(({ reads = [] }) => reads.map(({ root }) => root)));
    declared.push({ text, variables: variablesAt(scopes, probe.values, [...roots].map(parseValue)) });
  }
  return declare(declared);
}

/** Runs a script's top level, and gives its probes with what their handlers read. */
export async function probesOfScript(path: string, options: ScriptOptions): Promise<readonly ProbeRequest[]> {
  const { script, bundle } = await (await import("./script-loading.ts")).loadScript(path, options);
  return new (await import("../handlers/job.ts")).Handlers(script, bundle).probes;
}
