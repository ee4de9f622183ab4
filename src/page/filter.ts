/** The one filter of the page: the table keeps what matches, and the pictures dim the rest. */
import type { Report } from "../model/report.ts";
import { element } from "./dom.ts";
import { markMatches, type Rows } from "./rows.ts";

export interface Found {
  /** One for each word. */
  readonly patterns: readonly RegExp[];
  readonly rows: Int32Array;
  /** By row, 1 if it matches. There are none without a word. */
  readonly marks: Uint8Array | undefined;
}

export interface Filter {
  readonly element: HTMLElement;
  /** Calls `show` now and after every change. */
  watch(show: (found: Found) => void): void;
}

/** The hits that have each word in their event, source, thread, stack or values. A return has its entry's values too. */
function find({ sites, lanes, stacks }: Report, rows: Rows, query: string): Found {
  const words = query.split(/\s+/).filter(Boolean);
  const patterns = words.map((word) => new RegExp(word.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&"), "i"));
  const found = new Int32Array(rows.length);
  let count = 0;
  for (let row = 0; row < rows.length; row++) if (rows.site[row]! >= 0) found[count++] = row;
  for (const pattern of patterns) {
    const inSite = sites.map((site) => pattern.test(`${site.event} ${site.source}`));
    const inLane = lanes.map((lane) => pattern.test(`${lane.name} ${lane.id}`));
    const inStack = [false, ...stacks.map((stack) => pattern.test(stack))];
    const inValues = new Uint8Array(rows.length);
    markMatches(rows, new RegExp(pattern, "gi"), inValues);
    const before = found.subarray(0, count);
    count = 0;
    for (const row of before) {
      const inCall = inValues[row] || (rows.entry[row]! >= 0 && inValues[rows.entry[row]!]);
      if (inCall || inSite[rows.site[row]!] || inLane[rows.lane[row]!] || inStack[rows.stack[row]! + 1])
        found[count++] = row;
    }
  }
  const marks = patterns.length > 0 ? new Uint8Array(rows.length) : undefined;
  if (marks) for (const row of found.subarray(0, count)) marks[row] = 1;
  return { patterns, rows: found.subarray(0, count), marks };
}

export function filter(report: Report, rows: Rows): Filter {
  const input = element("input", {
    type: "search",
    placeholder: "Filter by function, thread or value  ( / )",
    "aria-label": "Filter the hits",
  });
  const watchers: ((found: Found) => void)[] = [];
  let found = find(report, rows, "");
  input.addEventListener("input", () => {
    found = find(report, rows, input.value);
    for (const show of watchers) show(found);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === input) return;
    event.preventDefault();
    input.focus();
  });
  return {
    element: input,
    watch(show) {
      watchers.push(show);
      show(found);
    },
  };
}
