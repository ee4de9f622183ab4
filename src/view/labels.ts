/** What text calls each site: its event, and as much more as tells it from the event's other sites. */
import type { SiteLabel } from "../model/plan.ts";
import { escapeText } from "./escape.ts";
import { sourceText } from "./values.ts";

export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** By event: gives the function and the line of a site where the event has several, escaped. */
export function siteDetails(sites: readonly SiteLabel[]): string[] {
  const varies = new Map<string, { functions: boolean; lines: boolean }>();
  for (const [event, group] of groupBy(sites, (site) => site.event)) {
    const functions = new Set(group.map((site) => site.function)).size;
    const places = new Set(group.map((site) => `${site.function} ${sourceText(site)}`)).size;
    varies.set(event, { functions: functions > 1, lines: places > functions });
  }
  return sites.map((site) => {
    const { functions, lines } = varies.get(site.event)!;
    return `${functions ? escapeText(site.function ?? "") : ""} ${lines ? sourceText(site) : ""}`.trim();
  });
}
