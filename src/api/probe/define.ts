/** From probes to named events, and the definition of each of their sites. */

import type { Spot } from "../../define/spot.ts";
import { type Definition, nameOf } from "../../engine/tracefs/definition.ts";
import { formatAddress } from "../../model/address.ts";
import { groupBy } from "../../model/groups.ts";
import { isReturn, type Probe } from "../../model/probe.ts";
import type { Scope } from "../../model/request.ts";
import { argumentsOf } from "./arguments.ts";
import { inOneLine, ProbeFailure } from "./failure.ts";
import { eventName, freeEventName, groupOfFile } from "./names.ts";
import { placeOf } from "./places.ts";
import { locatePoint, notFound, pointText, usableSpots } from "./spots.ts";
import type { ProbeContext, ProbeSubject, ProbeSubjects } from "./subject.ts";

export interface DefineOptions extends ProbeContext {
  readonly inlines?: boolean;
  readonly maxProbes?: number;
}

export interface ScopedProbe {
  readonly probe: Probe;
  readonly scope: Scope;
}

export interface DefinedSite extends Definition {
  /** The probe in a user's words: `f:3 in /bin/prog with x`. */
  readonly description: string;
}

const DEFAULT_MAX_PROBES = 128;

/** Its sites, under the name that it would like. */
interface Draft {
  readonly sites: readonly DefinedSite[];
  readonly probe: Probe;
  readonly viaGlob: boolean;
}

function describe({ object }: ProbeSubject, probe: Probe): string {
  const values = probe.values.map(
    ({ name, text, type }) => `${name ? `${name}=` : ""}${text}${type ? `:${type.text}` : ""}`,
  );
  const where = object.kind === "kernel" ? "" : ` in ${object.kind === "file" ? object.path : object.name}`;
  return `${pointText(probe)}${where}${values.length > 0 ? ` with ${values.join(" ")}` : ""}`;
}

function namesOf(
  { object }: ProbeSubject,
  probe: Probe,
  spot: Spot,
  viaGlob: boolean,
): Pick<Definition, "group" | "event"> {
  const { point } = probe;
  const usual = object.kind === "file" ? groupOfFile(object.path) : "probe";
  const group = probe.group ?? (spot.marker ? `sdt_${spot.marker.provider.replace(/\W/g, "_")}` : usual);
  const typed =
    point.kind === "function" && !viaGlob && point.name !== "_text"
      ? point.name.replace(/\.(isra|part|constprop|cold)\b.*|(?<=\w)\(.*/, "")
      : undefined;
  const absolute = `abs_${formatAddress(spot.address).slice(2)}`;
  const site = spot.marker?.name ?? (point.kind === "address" ? absolute : (typed ?? spot.function ?? absolute));
  return { group, event: eventName(probe, site) };
}

function draftsOf(subject: ProbeSubject, probe: Probe, options: DefineOptions): Draft[] {
  const { inlines = true, maxProbes = DEFAULT_MAX_PROBES, notify } = options;
  const located = locatePoint(subject, probe, options);
  const wanted = located.spots.filter((spot) => inlines || !spot.inlined);
  const spots = usableSpots(subject, probe, { ...located, spots: wanted }, options);
  if (spots.length > maxProbes) {
    throw new ProbeFailure(
      "ERANGE",
      `Too many( > ${maxProbes}) probe point found.`,
      `There are ${spots.length}: raise --max-probes.`,
    );
  }
  const events = groupBy(spots, (spot) => nameOf(namesOf(subject, probe, spot, located.glob)));
  const drafts = [...events].flatMap(([name, own]): Draft[] => {
    try {
      const fetches = argumentsOf(subject, own, probe.values, notify);
      const shared = { ...namesOf(subject, probe, own[0]!, located.glob), isReturn: isReturn(probe.point) };
      const description = describe(subject, probe);
      const sites = own.map((spot, index) => ({
        ...shared,
        description,
        place: placeOf(subject, spot),
        arguments: fetches[index]!,
      }));
      return [{ sites, probe, viaGlob: located.glob }];
    } catch (error) {
      if (!(error instanceof ProbeFailure) || events.size === 1 || !located.glob) throw error;
      notify(`Skipped ${name}: ${inOneLine(error)}`);
      return [];
    }
  });
  if (drafts.length === 0) throw notFound(probe);
  return drafts;
}

/** A marker's probe without values records all the marker's arguments. */
function withDefaults(probe: Probe): Probe {
  if (probe.point.kind !== "marker" || probe.values.length > 0) return probe;
  return { ...probe, values: [{ text: "$params", value: { kind: "special", name: "params" } }] };
}

/**
 * Probes that repeat an EVENT become one event.
 * @param existing GROUP:EVENT of the events that there are
 * @param renames whether a name that is taken gets a number, or is an error
 */
export function defineProbes(
  subjects: ProbeSubjects,
  probes: readonly ScopedProbe[],
  options: DefineOptions,
  { existing, renames }: { readonly existing: (name: string) => boolean; readonly renames: boolean },
): DefinedSite[] {
  const drafts = probes.flatMap(({ probe, scope }) => draftsOf(subjects.open(scope), withDefaults(probe), options));
  const given = new Set<string>();
  const labelled = new Map<string, string>();
  return drafts.flatMap(({ sites, probe, viaGlob }) => {
    const { group, event: wanted } = sites[0]!;
    const isTaken = (event: string): boolean =>
      given.has(nameOf({ group, event })) || existing(nameOf({ group, event }));
    const shared = probe.event === undefined ? undefined : labelled.get(nameOf(sites[0]!));
    const event = shared ?? freeEventName(wanted, isTaken);
    if (event !== wanted && !shared && !renames && (!viaGlob || existing(nameOf(sites[0]!)))) {
      if (!isTaken(wanted)) throw new ProbeFailure("E2BIG", `Error: the name "${wanted}" is too long.`);
      const hint = "delete it with 'sonde probe -d', or add another with 'sonde probe -f'";
      throw new ProbeFailure("EEXIST", `Error: event "${wanted}" already exists.`, hint);
    }
    given.add(nameOf({ group, event }));
    if (probe.event !== undefined) labelled.set(nameOf(sites[0]!), event);
    return sites.map((site) => ({ ...site, event }));
  });
}
