/** The timeline of each thread: zooming, panning, hovering and selecting. */
import { axisTop } from "d3-axis";
import { scaleLinear } from "d3-scale";
import { create, select } from "d3-selection";
import { type D3ZoomEvent, zoom, zoomIdentity } from "d3-zoom";
import type { Report } from "../model/report.ts";
import { formatCount, plural } from "../model/units.ts";
import { details } from "./details.ts";
import { button, element, onKeys, onWidth, section } from "./dom.ts";
import type { Filter } from "./filter.ts";
import { GUTTER, Painter, TICK_PIXELS } from "./painter.ts";
import type { Rows } from "./rows.ts";
import { buildTracks, firstAt } from "./tracks.ts";

const TALLEST = 600;
const SHORTEST_VIEW = 100;
const PICK_PIXELS = 3;
const HELP = "Scroll or + − to zoom, drag or ← → to pan, 0 to see all, n and p to step through calls.";

/** In the largest unit that suits `reach`, with as many digits as tell ticks `step` apart. */
function tickText(time: number, step: number, reach: number): string {
  const [unit, size] = reach >= 1e9 ? ["s", 1e9] : reach >= 1e6 ? ["ms", 1e6] : ["µs", 1e3];
  return `${(time / size).toFixed(Math.max(0, Math.ceil(-Math.log10(step / size) - 1e-9)))} ${unit}`;
}

export interface Timeline {
  readonly element: HTMLElement;
  /** Selects the call or hit of a row, and brings it into view. */
  reveal(row: number): void;
}

export function timeline(report: Report, rows: Rows, filter: Filter): Timeline {
  const layout = buildTracks(report, rows);
  const { tracks, start, end, exit } = layout;
  const fullHeight = layout.laneTops.at(-1)!;
  const canvas = element("canvas", { style: `height:${Math.min(TALLEST, fullHeight)}px` });
  const surface = element("div", { class: "surface", style: `left:${GUTTER}px` });
  const stage = element("div", { class: "stage" }, canvas, surface);
  const scroller = element(
    "div",
    {
      class: "scroller",
      tabindex: "0",
      role: "application",
      "aria-label": `Timeline. ${HELP}`,
      style: `max-height:${TALLEST}px`,
    },
    element("div", { style: `height:${fullHeight}px` }, stage),
  );
  const axis = create("svg").attr("class", "axis").attr("height", 24).attr("width", "100%");
  const ticks = axis.append("g").attr("transform", `translate(${GUTTER},23)`);
  const status = element("p", { class: "note status" });
  const chosen = element("div", { "aria-live": "polite" });
  const tip = element("div", { class: "tip", role: "tooltip", hidden: "" });
  const painter = new Painter(canvas, report, rows, layout);

  const earliest = tracks.reduce((least, track) => Math.min(least, start[track.rows[0]!]!), 0);
  const span = Math.max(SHORTEST_VIEW, rows.time[rows.length - 1]! - earliest);
  const whole = scaleLinear([earliest - span / 200, earliest + span * 1.005], [0, 1]);
  const zooming = zoom<HTMLDivElement, unknown>().scaleExtent([1, span / SHORTEST_VIEW]);
  const zoomed = select(surface);
  let x = whole;
  let selected = -1;
  let marks: Uint8Array | undefined;

  const draw = (): void => {
    const { inView, merged } = painter.draw({ x, top: scroller.scrollTop, selected, marks });
    const times = x.ticks(Math.max(2, canvas.clientWidth / TICK_PIXELS));
    const [from = 0, to = 0] = x.domain();
    ticks.call(
      axisTop<number>(x)
        .tickValues(times.filter((time) => x(time) < x.range()[1]! - 20))
        .tickSizeOuter(0)
        .tickFormat((time) => tickText(time, times[1]! - times[0]!, to)),
    );
    Object.assign(scroller.dataset, { from, to });
    const note =
      merged > 0
        ? `, of which ${formatCount(merged)} are aggregated because they share a pixel: zoom in to see each`
        : "";
    const below = layout.laneTops.slice(0, -1).filter((top) => top >= scroller.scrollTop + TALLEST).length;
    const more = below > 0 ? ` ${plural(below, "more thread")} below.` : "";
    status.textContent = `${formatCount(inView)} calls and hits in view${note}.${more}`;
  };
  const show = (from: number, to: number): void => {
    const scale = Math.min(Math.max(1, whole.range()[1]! / (whole(to) - whole(from))), span / SHORTEST_VIEW);
    zoomed.call(zooming.transform, zoomIdentity.scale(scale));
    zoomed.call(zooming.translateTo, whole((from + to) / 2), 0);
  };
  const choose = (row: number): void => {
    selected = row;
    chosen.replaceChildren(row < 0 ? "" : details(report, rows, row, exit[row]!));
    draw();
  };
  const reveal = (hit: number): void => {
    const row = rows.entry[hit]! >= 0 ? rows.entry[hit]! : hit;
    const margin = (end[row]! - start[row]!) / 2 || span / 2000;
    scroller.scrollTop = (tracks.find((track) => track.rows.includes(row))?.top ?? 0) - TALLEST / 3;
    show(start[row]! - margin, end[row]! + margin);
    choose(row);
  };
  const step = (by: number): void => {
    let row = selected + by;
    while (row >= 0 && row < rows.length && (rows.entry[row]! >= 0 || rows.site[row]! < 0)) row += by;
    if (row >= 0 && row < rows.length) reveal(row);
  };
  const pick = ({ offsetX, offsetY }: MouseEvent): number => {
    const y = offsetY + scroller.scrollTop;
    const list = tracks.find((track) => y >= track.top && y < track.top + track.height)?.rows ?? [];
    const index = firstAt(list, end, x.invert(offsetX));
    const distance = (row: number) => Math.max(x(start[row]!) - offsetX, offsetX - x(end[row]!));
    const [nearest] = list.slice(Math.max(0, index - 1), index + 1).sort((a, b) => distance(a) - distance(b));
    return nearest !== undefined && distance(nearest) <= PICK_PIXELS ? nearest : -1;
  };

  zooming.on("zoom", ({ transform }: D3ZoomEvent<HTMLDivElement, unknown>) => {
    x = transform.rescaleX(whole);
    tip.hidden = true;
    draw();
  });
  zoomed.call(zooming);
  onWidth(stage, (width) => {
    const [from = 0, to = 0] = x.domain();
    whole.range([0, width - GUTTER]);
    const extent: [[number, number], [number, number]] = [
      [0, 0],
      [width - GUTTER, 1],
    ];
    zooming.extent(extent).translateExtent(extent);
    show(from, to);
  });
  filter.watch((found) => {
    marks = found.marks;
    if (stage.isConnected) draw();
  });
  scroller.addEventListener("scroll", draw);
  document.addEventListener("theme", draw);
  surface.addEventListener("click", (event) => choose(pick(event)));
  surface.addEventListener("mouseleave", () => tip.toggleAttribute("hidden", true));
  surface.addEventListener("mousemove", (event) => {
    const row = pick(event);
    tip.hidden = row < 0;
    if (row < 0) return;
    tip.replaceChildren(details(report, rows, row, exit[row]!));
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 24))}px`;
    tip.style.top = `${Math.max(0, Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 8))}px`;
  });

  const zoomBy = (factor: number) => () => void zoomed.call(zooming.scaleBy, factor);
  const panBy = (share: number) => (): void => {
    const [from = 0, to = 0] = x.domain();
    show(from + (to - from) * share, to + (to - from) * share);
  };
  const [closer, further, left, right] = [zoomBy(2), zoomBy(0.5), panBy(-0.2), panBy(0.2)];
  const all = () => void zoomed.call(zooming.transform, zoomIdentity);
  onKeys(scroller, {
    ...{ "+": closer, "=": closer, w: closer, "-": further, s: further, 0: all },
    ...{
      ArrowLeft: left,
      a: left,
      ArrowRight: right,
      d: right,
      n: () => step(1),
      p: () => step(-1),
      Escape: () => choose(-1),
    },
  });
  const controls = [
    element("span", { class: "note" }, HELP),
    button("−", "Zoom out", further),
    button("+", "Zoom in", closer),
    button("All", "Show all", all),
  ];
  return { element: section("timeline", "Timeline", controls, axis.node()!, scroller, status, chosen, tip), reveal };
}
