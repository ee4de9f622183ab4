/** Gives each function one colour in every section, and the probed ones that matter most the clearest. */
import { hashedColour, paletteColour } from "../model/colours.ts";
import type { Report } from "../model/report.ts";

const reserved = new Map<string, string>();

export function reserveColours({ sites, latencies }: Report): void {
  const totals = new Map(latencies.map(({ event, total }) => [event, total]));
  const totalOf = (event: string) => totals.get(event) ?? 0;
  for (const { name } of sites.toSorted((a, b) => totalOf(b.event) - totalOf(a.event) || b.hits - a.hits)) {
    if (!reserved.has(name)) reserved.set(name, paletteColour(reserved.size));
  }
}

export function colourOf(name: string): string {
  return reserved.get(name) ?? hashedColour(name);
}
