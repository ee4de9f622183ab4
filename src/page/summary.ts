/** What was traced, what came of it, and what is missing. */

import type { Report, ReportSite } from "../model/report.ts";
import { formatCount, formatDuration, formatShare, plural } from "../model/units.ts";
import { colourOf } from "./colours.ts";
import { element, numberCell, section, table } from "./dom.ts";

const PROBES_SHOWN = 24;

function tile(figure: string, name: string, kind = ""): HTMLElement {
  return element("div", { class: `tile ${kind}` }, element("strong", {}, figure), " ", element("span", {}, name));
}

function warnings({ summary, read, listed }: Report): HTMLElement[] {
  const texts = [
    summary.lost > 0 &&
      `${formatCount(summary.lost)} of ${plural(summary.hits, "hit")} were lost while recording, and are in nothing below.`,
    summary.inexact &&
      `The counts of ${plural(summary.inexact.length, "event")} may not be exact, such as ${summary.inexact[0]!.event}: ${summary.inexact[0]!.reason}.`,
    summary.cut && "The recording is cut short. This is everything before the cut.",
    listed < read &&
      `The timeline and the table have the first ${formatCount(listed)} of ${plural(read, "hit")}. Everything else aggregates them all.`,
  ];
  return texts.flatMap((text) => (text ? element("p", { class: "warning" }, text) : []));
}

export function summary(report: Report): HTMLElement {
  const { command, probes = [], host, wallClock, first, last, lanes } = report;
  const { hits, lost, sites, engine, skipped } = report.summary;
  const when =
    wallClock === undefined
      ? undefined
      : `${new Date(wallClock + first / 1e6).toISOString().slice(0, 19).replace("T", " ")} UTC`;
  const more = probes.length > PROBES_SHOWN ? [`and ${formatCount(probes.length - PROBES_SHOWN)} more`] : [];
  const reasons = element("ul");
  for (const one of skipped) reasons.append(element("li", {}, element("code", {}, one.function), `: ${one.reason}`));
  const title = element(
    "div",
    {},
    element("h1", {}, command?.join(" ") ?? "Recording"),
    element("p", { class: "note" }, [host, when, engine && `${engine} engine`].filter(Boolean).join(" · ")),
    element(
      "p",
      { class: "probes" },
      ...[...probes.slice(0, PROBES_SHOWN), ...more].map((probe) => element("code", {}, probe)),
    ),
  );
  const tiles = element(
    "div",
    { class: "tiles" },
    tile(formatCount(hits), "hits"),
    tile(formatCount(lost), "lost", lost > 0 ? "bad" : ""),
    tile(formatDuration(last - first), "traced"),
    tile(formatCount(lanes.length), lanes.length === 1 ? "thread" : "threads"),
    tile(formatCount(sites), sites === 1 ? "site" : "sites"),
  );
  return element(
    "div",
    { id: "summary" },
    element("div", { class: "overview" }, title, tiles),
    ...warnings(report),
    skipped.length > 0 &&
      element(
        "details",
        {},
        element("summary", { class: "note" }, `${plural(skipped.length, "site")} skipped`),
        reasons,
      ),
  );
}

export function events({ sites }: Report): HTMLElement {
  const totals = new Map<string, ReportSite>();
  for (const site of sites) {
    const known = totals.get(site.event);
    totals.set(site.event, {
      ...site,
      hits: site.hits + (known?.hits ?? 0),
      source: known?.source && known.source !== site.source ? "several sites" : site.source,
    });
  }
  const sorted = [...totals.values()].sort((a, b) => b.hits - a.hits);
  const all = sorted.reduce((sum, site) => sum + site.hits, 0);
  const body = element("tbody");
  for (const { event, name, source, hits } of sorted) {
    const bar = element("div", {
      class: "bar",
      style: `width:${(100 * hits) / (sorted[0]!.hits || 1)}%;background:${colourOf(name)}`,
    });
    const numbers = [formatCount(hits), formatShare(hits, all)].map(numberCell);
    body.append(
      element(
        "tr",
        {},
        element("td", {}, event),
        element("td", { class: "note" }, source),
        ...numbers,
        element("td", { class: "values" }, bar),
      ),
    );
  }
  return section(
    "events",
    "Events",
    [],
    element("div", { class: "capped", tabindex: "0" }, table(["event", "source", ">hits", ">share", ""], body)),
  );
}
