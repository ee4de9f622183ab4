/** The variables that an event could fetch at a point, for `sonde probe -V`. */
import { At, Tag } from "../../binary/dwarf/constants.ts";
import type { Die } from "../../binary/dwarf/types.ts";
import { Unfetchable } from "../../compile/tracefs/fetch.ts";
import { scopeOf } from "../../define/site-values.ts";
import type { Spot } from "../../define/spot.ts";
import { sourceType } from "../../define/values/dwarf/types.ts";
import { placed } from "../../define/values/place.ts";
import type { SourceType } from "../../define/values/source-type.ts";
import type { Address } from "../../model/address.ts";
import { parseFilter } from "../../syntax/filter.ts";
import { parseProbe } from "../../syntax/probe.ts";
import { siteName, tryFetch } from "./arguments.ts";
import { ProbeFailure, ProbeSyntaxError, parsed } from "./failure.ts";
import type { ProbeText } from "./index.ts";
import { locatePoint } from "./spots.ts";
import { type ProbeContext, type ProbeSubject, ProbeSubjects } from "./subject.ts";

export interface ListedVariable {
  readonly name: string;
  /** As perf spells it: `struct file*`. */
  readonly type: string;
  readonly kind: "parameter" | "local" | "global";
  /** Why an event cannot fetch it here, if so. */
  readonly absent?: string;
  /** Where it has a location, as offsets in the function that holds the site. */
  readonly ranges?: readonly (readonly [from: number, to: number])[];
}

export interface SiteVariables {
  /** SYMBOL+OFFSET. */
  readonly site: string;
  readonly address: Address;
  readonly variables: readonly ListedVariable[];
}

export interface VariableOptions extends ProbeContext {
  readonly filter?: string;
  readonly externs?: boolean;
  readonly ranges?: boolean;
}

const DEFAULT_FILTER = "!__k???tab_* & !__crc_*";

function spell(type: SourceType): string {
  if (type.name.includes("(")) return type.kind === "array" ? "(function_type)*[]" : "(function_type)*";
  return type.name
    .replace(/\b(const|volatile|restrict)\b/g, "")
    .replace(/\[\d*\]/g, "[]")
    .replace(/\s+(?=[*[\s]|$)|^\s+/g, "");
}

function rangesOf({ binary }: ProbeSubject, spot: Spot, name: string): ListedVariable["ranges"] {
  const start = binary.symbols.covering(spot.address)?.address ?? 0;
  for (const scope of [...(binary.dwarf?.scopesAt(spot.address) ?? []), ...(spot.die ? [spot.die] : [])]) {
    const variable = scope.children.find((child) => child.name === name && child.has(At.location));
    const entries = variable?.locations(At.location)?.filter((one) => one.operations.length > 0 && one.end > one.start);
    if (!entries) continue;
    return (entries[0]?.start === -Infinity ? scope.ranges : entries).map((one) => [
      one.start - start,
      one.end - start,
    ]);
  }
  return [];
}

/** Those of the site's source file that the program has. */
function globalsOf({ binary }: ProbeSubject, spot: Spot): Die[] {
  const unit = spot.die?.origin.unit ?? binary.dwarf?.unitAt(spot.address);
  return (unit?.root.children ?? []).filter(
    (die) => die.tag === Tag.variable && (die.has(At.location) || binary.symbols.named(die.name ?? "").length > 0),
  );
}

function variablesAt(subject: ProbeSubject, spot: Spot, options: VariableOptions): ListedVariable[] {
  const scope = scopeOf(subject, spot);
  if (scope.undescribed)
    throw new ProbeFailure("ENOENT", `Failed to find variables: ${scope.undescribed.cause}`, scope.undescribed.next);
  const found = new Map<string, ListedVariable>();
  for (const { name = "", type } of options.externs ? globalsOf(subject, spot) : []) {
    found.set(name, { name, type: spell(sourceType(type)), kind: "global" });
  }
  for (const { name, parameter, operand } of scope.variables()) {
    const own = operand();
    const fetch = tryFetch(subject, spot, placed(name, own, scope.space));
    // A struct in memory that is too large to fetch still has members.
    const usable =
      !(fetch instanceof Unfetchable) || (own.location.kind === "memory" && !own.atEntry && own.type.size > 8);
    found.set(name, {
      ...{ name, type: spell(own.type), kind: parameter ? "parameter" : "local" },
      ...(!usable && { absent: fetch.message }),
      ...(options.ranges && { ranges: rangesOf(subject, spot, name) }),
    });
  }
  return [...found.values()];
}

export function listVariables({ text, scope }: ProbeText, options: VariableOptions): SiteVariables[] {
  const probe = parsed(parseProbe, text);
  if (probe.values.length > 0) throw new ProbeSyntaxError("--vars takes a point, and no values");
  const passes = parsed(parseFilter, options.filter ?? DEFAULT_FILTER);
  const subject = new ProbeSubjects(options).open(scope);
  return locatePoint(subject, probe, options).spots.map((spot) => ({
    site: siteName(subject, spot),
    address: spot.address,
    variables: variablesAt(subject, spot, options).filter(({ name }) => passes(name)),
  }));
}
