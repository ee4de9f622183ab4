/** The flame graph, by time or by hits. */

import flamegraph, { type Frame } from "d3-flame-graph";
import { select } from "d3-selection";
import { shortName } from "../model/names.ts";
import type { FlameNode, Report } from "../model/report.ts";
import { formatDuration, formatShare, plural } from "../model/units.ts";
import { colourOf } from "./colours.ts";
import { button, element, onKeys, onWidth, section } from "./dom.ts";
import type { Filter } from "./filter.ts";

type Weight = "time" | "hits";

const DIM = "#c9ced6";
const HELP = "Click a frame to zoom, or walk with the arrow keys.";

function namesIn({ name, children }: FlameNode, names: Set<string>): Set<string> {
  for (const child of children) namesIn(child, names);
  return names.add(name);
}

export function flame({ flame: root, pruned }: Report, filter: Filter): HTMLElement {
  const holder = element("div", {
    class: "flame",
    tabindex: "0",
    role: "application",
    "aria-label": `Flame graph. ${HELP}`,
  });
  const status = element("p", { class: "note status", "aria-live": "polite" });
  const weights: Weight[] = root.time > 0 ? ["time", "hits"] : ["hits"];
  let weight = weights[0]!;
  let walk: (to: (frame: Frame<FlameNode>) => Frame<FlameNode> | null | undefined) => void = () => {};
  let isLit = (_name: string): boolean => true;

  const label = ({ data }: Frame<FlameNode>): string => {
    const time = root.time > 0 ? `${formatDuration(data.time)}, ` : "";
    return `${data.name}: ${time}${plural(data.hits, "hit")}, ${formatShare(data[weight], root[weight])} of the ${weight}`;
  };
  const tell = (frame: Frame<FlameNode>) => status.replaceChildren(label(frame));
  const draw = (): void => {
    for (const [index, choice] of choices.entries())
      choice.setAttribute("aria-pressed", `${weights[index] === weight}`);
    holder.replaceChildren();
    const chart = flamegraph<FlameNode>()
      .width(holder.clientWidth)
      .cellHeight(19)
      .minFrameSize(1)
      .inverted(true)
      .resetHeightOnZoom(true)
      .transitionDuration(0)
      .getValue((frame) => ("data" in frame ? frame.data : frame)[weight])
      .getName((frame) => shortName(frame.data.name))
      .setLabelHandler(label)
      .setColorMapper(({ parent, data }) => (parent && isLit(data.name) ? colourOf(data.name) : DIM))
      .onHover(tell)
      .onClick((frame) => {
        current = frame;
        tell(frame);
      });
    // The library notes in the data what is zoomed to.
    const drawn = select(holder).datum<unknown>(structuredClone(root)).call(chart);
    let current = drawn.datum() as Frame<FlameNode>;
    tell(current);
    walk = (to) => chart.zoomTo(to(current) ?? current);
  };
  const choices = weights.map((choice) =>
    button(`By ${choice}`, `Weigh by ${choice}`, () => {
      weight = choice;
      draw();
    }),
  );

  const visible = (frame: Frame<FlameNode> | null) => frame?.children?.filter((child) => child.data[weight] > 0) ?? [];
  const beside = (by: number) => () =>
    walk((frame) => visible(frame.parent)[visible(frame.parent).indexOf(frame) + by]);
  onKeys(holder, {
    ArrowUp: () => walk((frame) => frame.parent),
    ArrowDown: () => walk((frame) => visible(frame).sort((a, b) => b.data[weight] - a.data[weight])[0]),
    ArrowLeft: beside(-1),
    ArrowRight: beside(1),
    Escape: draw,
  });
  onWidth(holder, draw);
  const names = [...namesIn(root, new Set())];
  let lit = "";
  filter.watch(({ patterns }) => {
    const matching = new Set(names.filter((name) => patterns.some((pattern) => pattern.test(name))));
    isLit = (name) => matching.size === 0 || matching.has(name);
    if (lit !== `${[...matching]}`) draw();
    lit = `${[...matching]}`;
  });
  const note = `${pruned ? "The rarest and deepest paths are aggregated into their callers. " : ""}${HELP}`;
  return section(
    "flame",
    "Flame graph",
    [element("span", { class: "note" }, note), ...(choices.length > 1 ? choices : [])],
    holder,
    status,
  );
}
