/** Everything that is known about one call or hit. */

import type { Report } from "../model/report.ts";
import { formatDuration } from "../model/units.ts";
import { colourOf } from "./colours.ts";
import { element, swatch } from "./dom.ts";
import { formatTime, type Rows, valuesOf } from "./rows.ts";

/** `exit` is the row of the call's return, or -1. */
export function details(report: Report, rows: Rows, row: number, exit: number): HTMLElement {
  const site = report.sites[rows.site[row]!]!;
  const lane = report.lanes[rows.lane[row]!]!;
  const open = report.listed < report.read ? "no return in this page" : "unfinished";
  const took = exit >= 0 ? formatDuration(rows.duration[exit]!) : site.kind === "entry" ? open : "";
  const facts = {
    [site.kind === "entry" ? "entry" : "values"]: row === exit ? "" : valuesOf(rows, row),
    return: exit >= 0 ? valuesOf(rows, exit) : "",
    at: `${formatTime(rows.time[row]!)} s, ${lane.name} ${lane.id}`,
    source: site.source,
    stack: report.stacks[rows.stack[row]!] ?? "",
  };
  const items = Object.entries(facts).flatMap(([name, text]) =>
    text ? [element("dt", {}, name), element("dd", {}, text)] : [],
  );
  const title = element(
    "p",
    {},
    swatch(colourOf(site.name)),
    element("strong", {}, site.name),
    " ",
    element("span", { class: "took" }, took),
  );
  return element("div", { class: "details" }, title, element("dl", {}, ...items));
}
