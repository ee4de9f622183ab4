/** Builds the plan: gives each spot of each probe its event, its values and, where it needs one, its call. */

import type { Binary } from "../binary/binary.ts";
import type { Address } from "../model/address.ts";
import { SondeError } from "../model/errors.ts";
import { addToGroup } from "../model/groups.ts";
import type { Call, Plan, PlanObject, Site, Skipped, Value } from "../model/plan.ts";
import type { Point, Probe, ValueNode, ValueSpec } from "../model/probe.ts";
import type { PlanRequest } from "../model/request.ts";
import { Calls, type Entry } from "./calls/calls.ts";
import { defaultEventName, EventNames } from "./events.ts";
import { hostsOf } from "./functions/instance.ts";
import { scopeOf, ValueFinder, valuesIfDescribed, withoutRepeats } from "./site-values.ts";
import type { Located, Spot } from "./spot.ts";
import { fileSubject, type Subject } from "./subject.ts";
import { usesEntry } from "./values/resolve.ts";
import type { ValueScope } from "./values/scope.ts";

export const SITE_LIMIT = 500_000;
const RETURN_SUFFIX = "__return";
const PARAMS: ValueSpec = { text: "$params", value: { kind: "special", name: "params" } };
const RETVAL: ValueSpec = { text: "$retval", value: { kind: "special", name: "retval" } };

export interface Found {
  readonly subject: Subject;
  readonly located: Located;
}

/** A probe of the request, parsed. Each of its `needs` is named by its text. */
export interface Wanted {
  readonly index: number;
  readonly probe: Probe;
  readonly needs: readonly ValueSpec[];
}

export interface PlanOptions extends Pick<PlanRequest, "calls"> {
  /** The target's files, in the loader's order. */
  readonly loaded: () => Iterable<Binary>;
  /** The events that probes name themselves. */
  readonly events: readonly string[];
}

/** The point to locate for a probe: a function's return, if calls are wanted. */
export function pointFor({ point, text }: Probe, calls: PlanRequest["calls"]): Point {
  if (!calls) return point;
  if ((point.kind === "function" || point.kind === "address") && ["entry", "return"].includes(point.at.kind)) {
    return { ...point, at: { kind: "return" } };
  }
  throw new SondeError(
    `"${text}" is no function, so it has no calls to time`,
    "Name a function, or use trace or count.",
  );
}

/** What a site reports. `extra` is added where types are known. */
interface Shown {
  readonly event: string;
  readonly specs: readonly ValueSpec[];
  readonly extra: ValueSpec | undefined;
  readonly glob: boolean;
}

export class PlanBuilder {
  private readonly objects: PlanObject[] = [];
  private readonly indexes = new Map<string, number>();
  private readonly sites: Site[] = [];
  private readonly skipped = new Map<string, Skipped>();
  private readonly values = new ValueFinder();
  private readonly names: EventNames;
  private readonly calls: Calls;
  /** The functions whose calls are taken, so that overlapping probes do not nest each call in itself. */
  private readonly paired = new Set<string>();

  constructor(private readonly options: PlanOptions) {
    this.names = new EventNames(options.events);
    const indexes = new Map<Binary, number>();
    this.calls = new Calls(options.loaded, (binary) => {
      if (!indexes.has(binary)) indexes.set(binary, this.indexOf(fileSubject(binary).object));
      return indexes.get(binary)!;
    });
  }

  add(wanted: Wanted, found: readonly Found[]): void {
    const skipped = found.flatMap(({ located }) => located.skipped);
    let placed = 0;
    for (const { subject, located } of found) {
      const spots = located.spots.filter((spot) => {
        const name = spot.function ?? wanted.probe.text;
        const reason = subject.refusal?.(spot.address, name, located.glob);
        if (reason && !located.glob && !spot.inlined) throw new SondeError(`cannot probe ${name}: ${reason}`);
        if (reason) skipped.push({ function: name, reason });
        return !reason;
      });
      placed += spots.length;
      if (this.sites.length + spots.length > SITE_LIMIT) {
        throw new SondeError(`the probes have more than ${SITE_LIMIT} sites, which is the limit`, "Narrow the glob.");
      }
      this.addSpots(wanted, subject, spots, located.glob);
    }
    if (placed === 0) throw nothingLeft(wanted.probe, skipped);
    for (const one of skipped) this.skipped.set(`${one.function} ${one.reason}`, one);
  }

  /** Adds a site that is no place in code, such as a tracepoint. */
  addScoped(wanted: Wanted, object: PlanObject, scope: ValueScope, label: Pick<Site, "event" | "group">): void {
    const values = this.valuesAt(scope, wanted.probe.values, wanted.needs);
    this.sites.push({
      ...label,
      kind: "point",
      probe: wanted.index,
      object: this.indexOf(object),
      address: 0,
      ...values,
    });
  }

  finish(): Plan {
    this.values.check();
    return { objects: this.objects, sites: this.sites, skipped: [...this.skipped.values()] };
  }

  private indexOf(object: PlanObject): number {
    const key = object.kind === "file" ? object.path : `${object.kind} ${object.name}`;
    if (!this.indexes.has(key)) this.indexes.set(key, this.objects.push(object) - 1);
    return this.indexes.get(key)!;
  }

  private addSpots(wanted: Wanted, subject: Subject, spots: readonly Spot[], glob: boolean): void {
    const { probe, index } = wanted;
    const { calls } = this.options;
    const pairs = calls === "both" || calls === "detailed";
    const bodies = new Map<string | undefined, Address[]>();
    for (const { kind, inlined, function: name, address } of spots) {
      if (kind !== "point" && !inlined) addToGroup(bodies, name, address);
    }
    for (const spot of spots.toSorted((a, b) => a.address - b.address || turnOf(a) - turnOf(b))) {
      if (pairs) {
        const key = `${this.indexOf(subject.object)} ${spot.address}`;
        if (this.paired.has(key)) continue;
        this.paired.add(key);
      }
      const suffix = spot.kind === "return" && !calls ? RETURN_SUFFIX : "";
      const suffixes = pairs ? ["", RETURN_SUFFIX] : [suffix];
      const event =
        probe.event ?? this.names.claim(index, defaultEventName(probe.point, spot, glob), suffixes) + suffix;
      const start = this.startOf(probe.point, subject, spot, bodies.get(spot.function) ?? []);
      const add = (name: string, at: Spot, specs: readonly ValueSpec[], extra?: ValueSpec): void => {
        const shown = { event: name, specs, extra: calls === "detailed" ? extra : undefined, glob };
        this.sites.push(this.siteOf(wanted, subject, at, start, shown));
      };
      if (!pairs) add(event, spot, probe.values);
      else {
        const late = probe.values.filter(({ value }) => isOfReturn(value));
        const early = probe.values.filter((spec) => !late.includes(spec));
        add(event, { ...spot, kind: "entry" }, early, early.length === 0 ? PARAMS : undefined);
        add(event + RETURN_SUFFIX, spot, late, RETVAL);
      }
    }
  }

  /** Where the probe goes, which for a function may be a little after its first instruction. */
  private startOf(point: Point, subject: Subject, spot: Spot, namesakes: readonly Address[]): Entry {
    const { address, reentries, kind } = spot;
    const literal =
      kind === "entry" && (point.kind === "address" || (point.kind === "function" && point.at.kind === "offset"));

    const asFound = kind === "point" || spot.inlined || literal || subject.object.kind !== "file";
    if (asFound) return { address, ...(reentries && { reentries }) };
    return this.calls.entryOf(subject.binary, address, namesakes);
  }

  private siteOf(
    wanted: Wanted,
    subject: Subject,
    spot: Spot,
    start: Entry,
    { event, specs, extra, glob }: Shown,
  ): Site {
    const { kind, function: name, file, line, inlined, inexact, marker } = spot;
    const { binary } = subject;
    const resolve = (noCall: boolean) => {
      if (specs.length === 0 && wanted.needs.length === 0 && !extra) return { values: [], needed: [] };
      const scope = scopeOf(subject, spot, { others: this.options.loaded, ...(noCall && { noCall }) });
      return this.valuesAt(scope, specs, wanted.needs, extra ? valuesIfDescribed(scope, extra) : []);
    };
    const isUser = subject.object.kind === "file";
    let values = resolve(!isUser && kind !== "return");
    let call: Call | undefined;
    if (kind === "return") call = this.callOf(subject, spot, start);
    else if (usesEntry([...values.values, ...values.needed])) {
      call = this.calls.callAround(binary, start.address);
      if (!call) values = resolve(true);
    }
    const { address, reentries } = start;
    return {
      event,
      group: wanted.probe.group ?? (marker && `sdt_${marker.provider}`),
      kind,
      probe: wanted.index,
      object: this.indexOf(subject.object),
      address,
      function: name,
      file,
      line,
      inlined,
      inexact,
      hosts: spot.die && hostsOf(binary, spot.die),
      optional: glob || undefined,
      reentries: kind === "return" ? undefined : reentries,
      semaphore: marker?.semaphore,
      values: values.values,
      needed: values.needed,
      call,
    };
  }

  private callOf(subject: Subject, spot: Spot, start: Entry): Call | undefined {
    if (subject.call) return subject.call(spot.address, this.indexOf(subject.object));
    // Other architectures' files can be planned but not traced.
    return subject.binary.machine === "x86-64" ? this.calls.callOf(subject.binary, spot.address, start) : undefined;
  }

  private valuesAt(scope: ValueScope, specs: readonly ValueSpec[], needs: readonly ValueSpec[], more: Value[] = []) {
    const values = withoutRepeats([...specs.flatMap((spec) => this.values.find(scope, spec)), ...more]);
    return { values, needed: needs.map((spec) => this.values.find(scope, spec, spec.name)[0]!) };
  }
}

/** The order of the spots at one address. A function's own entry has no view, and comes first. */
function turnOf({ view, kind }: Spot): number {
  return view ?? (kind === "point" ? 0 : -1);
}

function isOfReturn(node: ValueNode): boolean {
  if ("base" in node) return isOfReturn(node.base);
  return node.kind === "special" && (node.name === "retval" || node.name === "duration");
}

function nothingLeft({ text }: Probe, skipped: readonly Skipped[]): SondeError {
  const reasons = [...new Set(skipped.map((one) => `${one.function}: ${one.reason}`))];
  const more = reasons.length > 5 ? `\n  and ${reasons.length - 5} more` : "";
  const inlined = skipped.some(({ reason }) => reason.includes("has no return"));
  const next = inlined ? "Time the function that it is inlined into, or probe only its entry." : undefined;
  return new SondeError(`"${text}" cannot be placed anywhere\n  ${reasons.slice(0, 5).join("\n  ")}${more}`, next);
}
