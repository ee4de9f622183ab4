/** What a plan asks of an engine, for choosing between them. */
import { walk } from "../model/expression.ts";
import type { Plan, Site, Value } from "../model/plan.ts";
import { readsFloats } from "./values/fetch.ts";
import { exprsOf } from "./values/place.ts";
import { reach } from "./values/pointers.ts";

function valuesOf(site: Site): Value[] {
  return [...site.values, ...site.needed];
}

export function needsFloats(plan: Plan): boolean {
  return plan.sites.some((site) => valuesOf(site).some((value) => exprsOf(value.place).some(readsFloats)));
}

function readsOf({ place, type }: Value): number {
  let reads = Number(place.kind === "memory" && place.space === "user") + Number(reach(type) > 0);
  for (const expr of exprsOf(place))
    walk(expr, (node) => void (node.op === "load" && node.space === "user" && reads++));
  return reads;
}

/** About how many reads of memory that may not be there a hit makes, averaged over the sites. */
export function readsPerHit({ sites }: Plan): number {
  return sites.flatMap(valuesOf).reduce((sum, value) => sum + readsOf(value), 0) / sites.length;
}
