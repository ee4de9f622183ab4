/** The report's page: puts its sections together from the data that the export left in the document. */
import "./style.css";
import type { Report } from "../model/report.ts";
import { code } from "./code.ts";
import { reserveColours } from "./colours.ts";
import { button, element } from "./dom.ts";
import { filter } from "./filter.ts";
import { flame } from "./flame.ts";
import { hits } from "./hits.ts";
import { latency } from "./latency.ts";
import { loadRows } from "./rows.ts";
import { events, summary } from "./summary.ts";
import { timeline } from "./timeline.ts";

/** Follows the system until the button is pressed. */
function themeButton(): HTMLElement {
  const { dataset } = document.documentElement;
  const set = (dark: boolean): void => {
    dataset.theme = dark ? "dark" : "light";
    document.dispatchEvent(new Event("theme"));
  };
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.addEventListener("change", () => set(system.matches));
  set(system.matches);
  return button("◐", "Switch between light and dark", () => set(dataset.theme !== "dark"));
}

async function hitSections(report: Report): Promise<HTMLElement[]> {
  if (report.listed === 0) return [];
  const rows = await loadRows(report.first);
  const words = filter(report, rows);
  links.after(words.element);
  const line = timeline(report, rows, words);
  const reveal = (row: number): void => {
    line.reveal(row);
    line.element.scrollIntoView();
  };
  return [
    line.element,
    flame(report, words),
    ...(report.latencies.length > 0 ? [latency(report)] : []),
    hits(report, rows, words, reveal),
  ];
}

const report: Report = JSON.parse(document.getElementById("report")!.textContent);
reserveColours(report);
const links = element("nav", { "aria-label": "Sections" });
const main = element("main", { "aria-busy": "true" }, summary(report));
document.body.prepend(
  element("header", { class: "top" }, element("span", { class: "brand" }, "sonde"), links, themeButton()),
  main,
);

hitSections(report).then((ofHits) => {
  const sections = [
    ...ofHits,
    events(report),
    ...(report.code.probes.length + report.code.unrelated > 0 ? [code(report.code)] : []),
  ];
  main.append(...sections);
  links.append(...sections.map((one) => element("a", { href: `#${one.id}` }, one.querySelector("h2")!.textContent)));
  main.removeAttribute("aria-busy");
});
