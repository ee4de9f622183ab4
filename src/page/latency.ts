/** Histograms of the durations of calls, and a table of their percentiles. */
import { axisBottom } from "d3-axis";
import { scaleLinear, scaleLog } from "d3-scale";
import { create } from "d3-selection";
import type { Report, ReportLatency } from "../model/report.ts";
import { formatCount, formatDuration, plural } from "../model/units.ts";
import { colourOf } from "./colours.ts";
import { element, numberCell, section, swatch, table } from "./dom.ts";

const CHART = { width: 360, height: 132, side: 26, top: 16, bottom: 22 };
const CHARTS = 6;
const FIGURES = ["min", "p50", "p90", "p99", "max"] as const;

function histogram({ event, rows, figures }: ReportLatency, colour: string): SVGSVGElement {
  const { width, height, side, top, bottom } = CHART;
  const [from, to] = [Math.max(1, rows[0]!.from), Math.max(2, rows.at(-1)!.to)];
  const x = scaleLog([from, to], [side, width - side]).clamp(true);
  const y = scaleLinear([0, Math.max(...rows.map((row) => row.count))], [0, height - top - bottom]);
  const svg = create("svg")
    .attr("viewBox", `0 0 ${width} ${height}`)
    .attr("role", "img")
    .attr("aria-label", `Durations of ${event}`);
  // A single slow call is what one looks for, so no bar is too low to see.
  const size = (count: number) => Math.max(2, y(count));
  svg
    .selectAll("rect")
    .data(rows.filter((row) => row.count > 0))
    .join("rect")
    .attr("x", (row) => x(Math.max(1, row.from)))
    .attr("width", (row) => Math.max(1, x(row.to) - x(Math.max(1, row.from)) - 1))
    .attr("y", (row) => height - bottom - size(row.count))
    .attr("height", (row) => size(row.count))
    .attr("fill", colour)
    .append("title")
    .text((row) => `${formatDuration(row.from)} – ${formatDuration(row.to)}: ${plural(row.count, "call")}`);
  const marks = (["p50", "p99"] as const).map((name) => ({ name, at: x(Math.max(1, figures![name])) }));
  for (const { name, at } of marks[1]!.at - marks[0]!.at > 26 ? marks : marks.slice(0, 1)) {
    svg
      .append("path")
      .attr("class", "mark")
      .attr("d", `M${at},${top - 3}V${height - bottom}`);
    svg
      .append("text")
      .attr("class", "mark")
      .attr("x", at)
      .attr("y", top - 6)
      .text(name);
  }
  const decades = x.ticks().filter((tick) => /^10*$/.test(`${tick}`));
  const ticks = decades.length >= 2 ? decades : [from, Math.sqrt(from * to), to];
  const axis = axisBottom<number>(x)
    .tickValues(ticks)
    .tickSizeOuter(0)
    .tickFormat((tick) => formatDuration(tick).replace(/\.0+ /, " "));
  svg
    .append("g")
    .attr("class", "axis")
    .attr("transform", `translate(0,${height - bottom})`)
    .call(axis);
  return svg.node()!;
}

export function latency({ latencies, sites }: Report): HTMLElement {
  const names = new Map(sites.map((site) => [site.event, site.name]));
  const colour = ({ event }: ReportLatency) => colourOf(names.get(event) ?? event);
  const charts = latencies
    .filter((one) => one.figures)
    .slice(0, CHARTS)
    .map((one) => {
      const caption = element(
        "figcaption",
        {},
        element("strong", {}, one.event),
        element("span", { class: "note" }, plural(one.count, "call")),
      );
      return element("figure", {}, caption, histogram(one, colour(one)));
    });
  const body = element("tbody");
  for (const one of latencies) {
    const durations = [one.figures && one.total, ...FIGURES.map((name) => one.figures?.[name])];
    const numbers = [
      formatCount(one.count),
      one.unfinished ? formatCount(one.unfinished) : "",
      ...durations.map((amount) => (amount === undefined ? "" : formatDuration(amount))),
    ];
    body.append(element("tr", {}, element("td", {}, swatch(colour(one)), one.event), ...numbers.map(numberCell)));
  }
  const titles = ["event", ">calls", ">unfinished", ">total", ...FIGURES.map((name) => `>${name}`)];
  const note =
    latencies.length > CHARTS &&
    element("span", { class: "note" }, `Histograms of the ${CHARTS} that took longest in all.`);
  const figures = element("div", { class: "capped", tabindex: "0" }, table(titles, body));
  return section("latency", "Latency", [note], element("div", { class: "charts" }, ...charts), figures);
}
