/** What text calls each site: its event, and as much more as tells it from the event's other sites. */
import { shortName } from "../model/names.ts";
import type { SiteLabel } from "../model/plan.ts";
import { escapeText } from "./escape.ts";
import type { Paint } from "./terminal.ts";
import { sourceText } from "./values.ts";

/** Gives a site's event, with its function or line if the event has several. Sites may be added later. */
export function siteLabels(sites: readonly SiteLabel[], paint: Paint): (index: number) => string {
  const events = new Map<string, { functions: Set<string>; places: Set<string> }>();
  let seen = 0;
  return (index) => {
    for (; seen < sites.length; seen++) {
      const site = sites[seen]!;
      if (!events.has(site.event)) events.set(site.event, { functions: new Set(), places: new Set() });
      if (site.function === undefined) continue;
      events.get(site.event)!.functions.add(site.function);
      events.get(site.event)!.places.add(`${site.function} ${sourceText(site)}`);
    }
    const site = sites[index]!;
    const { functions, places } = events.get(site.event)!;
    const name = functions.size > 1 ? escapeText(shortName(site.function ?? "")) : "";
    const source = places.size > functions.size ? paint("dim", sourceText(site)) : "";
    return [paint("bold", escapeText(site.event)), name, source].filter(Boolean).join(" ");
  };
}
