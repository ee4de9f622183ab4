/** TypeScript declarations of the variables at probes. */
import { declare, variablesAt } from "../define/values/declarations.ts";
import type { PlanRequest } from "../model/request.ts";
import { parseProbe } from "../syntax/probe.ts";
import { resolveScopes } from "./resolve.ts";

/** The text of a `.d.ts` file that adds each probe to the interface `Probes`. */
export async function declareTypes(request: PlanRequest): Promise<string> {
  const probes = request.probes.filter(({ text }, index, all) => all.findIndex((one) => one.text === text) === index);
  const scopes = await resolveScopes({ ...request, probes });
  return declare(
    probes.map(({ text, existing }, index) => ({
      text,
      variables: variablesAt(scopes[index] ?? [], existing ? [] : parseProbe(text).values),
    })),
  );
}
