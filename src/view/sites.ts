/** `--dry-run`: the sites of a plan, and the values that each would give. */

import { formatAddress } from "../model/address.ts";
import { groupBy } from "../model/groups.ts";
import { inexactEvents, type Plan, type Site, type Value } from "../model/plan.ts";
import type { Summary } from "../model/records.ts";
import { plural } from "../model/units.ts";
import { escapeText } from "./escape.ts";
import { placeFields, toJson } from "./json.ts";
import { alignRows } from "./layout.ts";
import { notice, type Output } from "./output.ts";
import { noteGaps, showSummary, type ViewOptions } from "./summary.ts";
import { sourceText } from "./values.ts";

export interface SitesOptions extends ViewOptions {
  /** The engine that would run the plan, if that is known. */
  readonly engine?: string;
}

function siteRecord(site: Site, object: string): object {
  const absent = site.values.flatMap(({ name, type }) => (type.kind === "absent" ? [[name, type.reason]] : []));
  return {
    type: "site",
    event: site.event,
    object,
    ...placeFields(site),
    inlined: site.inlined,
    inexact: site.inexact,
    values: site.values.map((value) => value.name),
    absent: absent.length > 0 ? Object.fromEntries(absent) : undefined,
  };
}

function showText(plan: Plan, out: Output): void {
  const { paint } = out;
  const valueText = ({ name, type }: Value): string => {
    if (type.kind === "absent") return `${escapeText(name)} ${paint("yellow", `<${escapeText(type.reason)}>`)}`;
    return paint("cyan", escapeText(name)) + paint("dim", type.name ? `: ${escapeText(type.name)}` : "");
  };
  for (const sites of groupBy(plan.sites, (site) => `${site.object} ${site.event}`).values()) {
    const { event, object } = sites[0]!;
    out.line(`${paint("bold", escapeText(event))} ${paint("dim", `in ${escapeText(plan.objects[object]!.name)}`)}`);
    const rows = sites.map((site) => [
      formatAddress(site.address),
      escapeText(site.function ?? "") + (site.kind === "return" ? "%return" : "") + (site.inlined ? " (inlined)" : ""),
      paint("dim", sourceText(site)),
      site.values.map(valueText).join(", "),
    ]);
    for (const line of alignRows(rows, "rlll")) out.line(`  ${line}`);
  }
  out.flush();
}

export function showSites(plan: Plan, out: Output, options: SitesOptions): void {
  const { sites, skipped } = plan;
  const summary: Summary = {
    type: "summary",
    engine: options.engine,
    sites: sites.length,
    hits: 0,
    lost: 0,
    skipped,
    inexact: inexactEvents(sites),
  };
  if (options.json) {
    for (const site of sites) out.line(toJson(siteRecord(site, plan.objects[site.object]!.name)));
    showSummary(summary, out, options);
  } else {
    showText(plan, out);
    noteGaps(summary);
    notice(`sonde: ${plural(sites.length, "site")}; nothing was placed`);
  }
}
