/** The table of hits, a page at a time. */

import type { Report } from "../model/report.ts";
import { formatCount, formatDuration, plural } from "../model/units.ts";
import { colourOf } from "./colours.ts";
import { button, element, numberCell, onKeys, section, swatch, table } from "./dom.ts";
import type { Filter } from "./filter.ts";
import { formatTime, type Rows, valuesOf } from "./rows.ts";

const PAGE = 20;
const FRAMES_SHOWN = 4;

/** The names of a stack's first frames. Two spaces part a name from its source. */
function innermost(stack: string): string {
  return stack
    .split("\n", FRAMES_SHOWN)
    .map((frame) => frame.split("  ")[0])
    .join(" ← ");
}

function slowestFirst(found: Int32Array, { duration }: Rows): Int32Array {
  return found.filter((row) => duration[row]! >= 0).sort((a, b) => duration[b]! - duration[a]!);
}

export function hits(report: Report, rows: Rows, filter: Filter, reveal: (row: number) => void): HTMLElement {
  const body = element("tbody");
  const status = element("span", { class: "note status", "aria-live": "polite" });
  const timed = report.latencies.length > 0;
  const stacked = report.stacks.length > 0;
  let matching: Int32Array = new Int32Array();
  let found = matching;
  let first = 0;
  let bySpeed = false;

  const line = (row: number): HTMLElement => {
    const [site, lane, duration] = [
      report.sites[rows.site[row]!]!,
      report.lanes[rows.lane[row]!]!,
      rows.duration[row]!,
    ];
    const entered = rows.entry[row]! >= 0 && (valuesOf(rows, rows.entry[row]!) || false);
    const stack = report.stacks[rows.stack[row]!] ?? "";
    const made = element(
      "tr",
      { tabindex: "0", title: "Show in the timeline" },
      numberCell(formatTime(rows.time[row]!)),
      element("td", {}, `${lane.name} `, element("span", { class: "note" }, lane.id)),
      element("td", { title: site.source }, swatch(colourOf(site.name)), site.event),
      timed && numberCell(duration >= 0 ? formatDuration(duration) : ""),
      element(
        "td",
        { class: "values" },
        entered && element("span", { class: "note" }, `${entered} → `),
        valuesOf(rows, row),
      ),
      stacked && element("td", { class: "note frames", title: stack }, innermost(stack)),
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
    found = bySpeed ? slowestFirst(matching, rows) : matching;
    slowest.setAttribute("aria-pressed", `${bySpeed}`);
    turn(0);
  };
  const earlier = button("‹", "Previous page", () => turn(first - PAGE));
  const later = button("›", "Next page", () => turn(first + PAGE));
  const slowest = button("Slowest first", "Show returns, the slowest first", () => {
    bySpeed = !bySpeed;
    search();
  });
  filter.watch(({ rows: kept }) => {
    matching = kept;
    search();
  });
  const titles = [
    ">time (s)",
    "thread",
    "event",
    ...(timed ? [">duration"] : []),
    "values",
    ...(stacked ? ["stack"] : []),
  ];
  return section(
    "hits",
    "Hits",
    [timed && slowest, status, earlier, later],
    element("div", { class: "wide" }, table(titles, body)),
  );
}
