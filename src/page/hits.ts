/** The table of hits, a page at a time, and its filter. */

import type { Report } from "../model/report.ts";
import { formatCount, formatDuration, plural } from "../model/units.ts";
import { colourOf } from "./colours.ts";
import { button, element, numberCell, onKeys, section, swatch, table } from "./dom.ts";
import { formatTime, markMatches, type Rows, valuesOf } from "./rows.ts";

const PAGE = 25;

/** The hits that have each word somewhere: in their event, source, thread, values or stack. */
function matching({ sites, lanes, stacks }: Report, rows: Rows, query: string): Int32Array {
  const found = new Int32Array(rows.length);
  let count = 0;
  for (let row = 0; row < rows.length; row++) if (rows.site[row]! >= 0) found[count++] = row;
  for (const word of query.split(/\s+/).filter(Boolean)) {
    const source = word.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
    const pattern = new RegExp(source, "i");
    const inSite = sites.map((site) => pattern.test(`${site.event} ${site.source}`));
    const inLane = lanes.map((lane) => pattern.test(`${lane.name} ${lane.id}`));
    const inStack = [false, ...stacks.map((stack) => pattern.test(stack))];
    const inValues = new Uint8Array(rows.length);
    markMatches(rows, new RegExp(source, "gi"), inValues);
    const before = found.subarray(0, count);
    count = 0;
    for (const row of before) {
      if (inValues[row] || inSite[rows.site[row]!] || inLane[rows.lane[row]!] || inStack[rows.stack[row]! + 1])
        found[count++] = row;
    }
  }
  return found.subarray(0, count);
}

function slowestFirst(found: Int32Array, { duration }: Rows): Int32Array {
  return found.filter((row) => duration[row]! >= 0).sort((a, b) => duration[b]! - duration[a]!);
}

export function hits(report: Report, rows: Rows, reveal: (row: number) => void): HTMLElement {
  const filter = element("input", {
    type: "search",
    placeholder: "Filter by event, thread or value",
    "aria-label": "Filter the hits",
  });
  const body = element("tbody");
  const status = element("span", { class: "note status", "aria-live": "polite" });
  const timed = report.latencies.length > 0;
  let found: Int32Array = new Int32Array();
  let first = 0;
  let bySpeed = false;

  const line = (row: number): HTMLElement => {
    const [site, lane, duration] = [
      report.sites[rows.site[row]!]!,
      report.lanes[rows.lane[row]!]!,
      rows.duration[row]!,
    ];
    const made = element(
      "tr",
      { tabindex: "0", title: "Show in the timeline" },
      numberCell(formatTime(rows.time[row]!)),
      element("td", {}, `${lane.name} `, element("span", { class: "note" }, lane.id)),
      element("td", { title: site.source }, swatch(colourOf(site.name)), site.event),
      timed && numberCell(duration >= 0 ? formatDuration(duration) : ""),
      element("td", { class: "values" }, valuesOf(rows, row)),
    );
    made.addEventListener("click", () => getSelection()?.isCollapsed && reveal(row));
    onKeys(made, { Enter: () => reveal(row) });
    return made;
  };
  const turn = (to: number): void => {
    first = to;
    const last = Math.min(found.length, first + PAGE);
    body.replaceChildren(...Array.from(found.subarray(first, last), line));
    status.textContent =
      last > 0 ? `${formatCount(first + 1)}–${formatCount(last)} of ${plural(found.length, "hit")}` : "No hit matches.";
    earlier.disabled = first === 0;
    later.disabled = last === found.length;
  };
  const search = (): void => {
    found = matching(report, rows, filter.value);
    if (bySpeed) found = slowestFirst(found, rows);
    slowest.setAttribute("aria-pressed", `${bySpeed}`);
    turn(0);
  };
  const earlier = button("‹", "Previous page", () => turn(first - PAGE));
  const later = button("›", "Next page", () => turn(first + PAGE));
  const slowest = button("Slowest first", "Show returns, the slowest first", () => {
    bySpeed = !bySpeed;
    search();
  });
  filter.addEventListener("input", search);
  search();
  const titles = [">time (s)", "thread", "event", ...(timed ? [">duration"] : []), "values"];
  return section(
    "hits",
    "Hits",
    [filter, timed && slowest, status, earlier, later],
    element("div", { class: "wide" }, table(titles, body)),
  );
}
