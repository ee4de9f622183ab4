/** The arguments of one event: the same names and types at each of its sites. */
import { type Fetch, fetchOf, Unfetchable } from "../../compile/tracefs/fetch.ts";
import { scopeOf } from "../../define/site-values.ts";
import type { Spot } from "../../define/spot.ts";
import { UnknownValue } from "../../define/values/operand.ts";
import { resolveValue } from "../../define/values/resolve.ts";
import { formatAddress } from "../../model/address.ts";
import type { Value } from "../../model/plan.ts";
import { isGroup, type ValueNode, type ValueSpec } from "../../model/probe.ts";
import type { Notify } from "../../model/request.ts";
import { inOneLine, ProbeFailure } from "./failure.ts";
import { fieldName, freeFieldName } from "./names.ts";
import { fetchSite } from "./places.ts";
import type { ProbeSubject } from "./subject.ts";

/** One value at every site, or why not. */
type Column = { readonly name?: string; readonly fetches: readonly string[] } | ProbeFailure;

/** Whether the kernel takes a value as it was typed. Only its own events know arguments and symbols. */
function isKernelSyntax(node: ValueNode, inKernel: boolean): boolean {
  if (node.kind === "fetch") return isKernelSyntax(node.base, inKernel);
  if (node.kind === "special") return ["retval", "comm", "stack"].includes(node.name);
  if (node.kind === "argument" || node.kind === "symbol") return inKernel;
  return ["register", "stackSlot", "absolute", "fileOffset", "immediate", "immediateText"].includes(node.kind);
}

export function siteName({ binary }: ProbeSubject, { address }: Spot): string {
  const symbol = binary.symbols.covering(address);
  return symbol ? `${symbol.name}+${address - symbol.address}` : formatAddress(address);
}

export function tryFetch(subject: ProbeSubject, spot: Spot, value: Value, spec?: ValueSpec): Fetch | Unfetchable {
  try {
    const fetch = fetchOf(value, spec?.type, fetchSite(subject, spot.address));
    // perf shows unsigned variables in hex, and a marker's unsigned arguments in decimal.
    return spot.marker && !spec?.type ? { ...fetch, type: fetch.type.replace(/^x/, "u") } : fetch;
  } catch (error) {
    if (error instanceof Unfetchable) return error;
    throw error;
  }
}

function notFound(name: string, why: string, code = "ENOENT"): ProbeFailure {
  return new ProbeFailure(code, `Failed to find the location of the '${name}' variable at this address: ${why}`);
}

function resolved(subject: ProbeSubject, spot: Spot, spec: ValueSpec): Value[] {
  try {
    return resolveValue(scopeOf(subject, spot), spec);
  } catch (error) {
    if (!(error instanceof UnknownValue)) throw error;
    const isMissing = /^(there is no|cannot find) /.test(error.message);
    throw notFound(spec.text, inOneLine(error), isMissing ? "ENOENT" : "EINVAL");
  }
}

function column(
  subject: ProbeSubject,
  spots: readonly Spot[],
  values: readonly (Value | undefined)[],
  spec: ValueSpec,
): Column {
  const key = isGroup(spec.value) ? values.find(Boolean)!.name : spec.text;
  const fetches: Fetch[] = [];
  for (const [index, spot] of spots.entries()) {
    const value = values[index];
    const fetch = value ? tryFetch(subject, spot, value, spec) : new Unfetchable("it is not in scope", false);
    if (!(fetch instanceof Unfetchable)) fetches.push(fetch);
    else if (!fetch.traceable && spots.length === 1) return notFound(key, fetch.message);
    else {
      const where = `at ${siteName(subject, spot)}, ${fetch.message}`;
      return notFound(
        key,
        `${where}; ${fetch.traceable ? "the kernel's events cannot record that, but sonde trace can" : "sonde trace records it at the sites that have it"}`,
        fetch.traceable ? "ENOTSUP" : "ENOENT",
      );
    }
  }
  if (fetches.some(({ type }) => type !== fetches[0]?.type)) {
    return notFound(key, "its type differs between the sites; give a :TYPE, or use sonde trace", "EINVAL");
  }
  const name = isGroup(spec.value) ? key.replace(/^\$/, "") : fieldName(spec);
  return { name, fetches: fetches.map(({ location, type }) => `${location}:${type}`) };
}

function columnsOf(subject: ProbeSubject, spots: readonly Spot[], spec: ValueSpec): Column[] {
  if (isKernelSyntax(spec.value, subject.object.kind !== "file") && !spec.user) {
    const text = spec.type ? `${spec.text}:${spec.type.text}` : spec.text;
    return [{ name: spec.name, fetches: spots.map(() => text) }];
  }
  const named = spots.map((spot) => resolved(subject, spot, spec));
  // Functions that only share a name have one event, in which their parameters go by position.
  const differ = spec.text === "$params" && new Set(named.map((all) => `${all.map(({ name }) => name)}`)).size > 1;
  const found = differ ? named.map((all) => all.map((value, at) => ({ ...value, name: `arg${at + 1}` }))) : named;
  const keys = new Set(found.flatMap((values) => values.map(({ name }) => name)));
  return [...keys].map((key) =>
    column(
      subject,
      spots,
      found.map((values) => values.find(({ name }) => name === key)),
      spec,
    ),
  );
}

/** For each site, its `[NAME=]FETCH[:TYPE]`s. `$params` and `$vars` leave out what cannot be fetched, and say so. */
export function argumentsOf(
  subject: ProbeSubject,
  spots: readonly Spot[],
  specs: readonly ValueSpec[],
  notify: Notify,
): string[][] {
  const sites = spots.map((): string[] => []);
  const taken = new Set<string>();
  for (const spec of specs) {
    for (const found of columnsOf(subject, spots, spec)) {
      if (found instanceof ProbeFailure) {
        if (!isGroup(spec.value)) throw found;
        notify(`${found.message}. It is left out of ${spec.text} of ${spots[0]?.function}.`);
        continue;
      }
      const name = found.name && freeFieldName(found.name, taken);
      if (name) taken.add(name);
      for (const [index, fetch] of found.fetches.entries()) sites[index]!.push(name ? `${name}=${fetch}` : fetch);
    }
  }
  return sites;
}
