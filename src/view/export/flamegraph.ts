/** `--to flamegraph`: an SVG picture without scripts, so that it shows wherever an image does. */

import { hashedColour } from "../../model/colours.ts";
import { shortName } from "../../model/names.ts";
import type { StreamHeader } from "../../model/records.ts";
import { formatCount, formatDuration, formatShare, plural } from "../../model/units.ts";
import { byName, type CallNode, walkTree } from "../calls/tree.ts";
import { escapeMarkup } from "../escape.ts";
import type { Output } from "../output.ts";
import type { Exporter, Weight } from "./exporter.ts";
import { profileExporter, sumWeights } from "./profile.ts";

const WIDTH = 1200;
const MARGIN = 10;
const HEADING = 40;
const ROW = 18;
const CHARACTER = 7.25;
const NARROWEST = 0.1;
const STYLE =
  "text{font:12px monospace;fill:#1b1f24;pointer-events:none}.title{font:bold 15px sans-serif}g:hover rect{stroke:#1b1f24}";

interface Box {
  readonly name: string;
  readonly level: number;
  /** Both in weight. */
  readonly left: number;
  readonly size: number;
}

function boxesOf(root: CallNode, weight: Weight): Box[] {
  const sums = sumWeights(root, weight);
  const boxes: Box[] = [{ name: "all", level: 0, left: 0, size: sums.get(root)! }];
  const next = [0];
  for (const { node, depth } of walkTree(root, byName)) {
    const [left, size] = [next[depth]!, sums.get(node)!];
    next[depth] = left + size;
    next[depth + 1] = left;
    if (size > 0 && size * WIDTH >= NARROWEST * boxes[0]!.size)
      boxes.push({ name: node.name, level: depth + 1, left, size });
  }
  return boxes;
}

function fitted(name: string, width: number): string {
  const room = Math.floor((width - 6) / CHARACTER);
  const characters = [...name];
  return characters.length <= room ? name : room < 3 ? "" : `${characters.slice(0, room - 1).join("")}…`;
}

export function flameGraphExporter(header: StreamHeader, out: Output, asked?: Weight): Exporter {
  return profileExporter(header, asked, (root, weight) => {
    const boxes = boxesOf(root, weight);
    const whole = boxes[0]!.size;
    const scale = (WIDTH - 2 * MARGIN) / Math.max(1, whole);
    const height = HEADING + MARGIN + ROW * (1 + boxes.reduce((most, box) => Math.max(most, box.level), 0));
    const amount = (size: number) =>
      weight === "time"
        ? formatDuration(size)
        : weight === "hits"
          ? plural(size, "hit")
          : `${formatCount(size)} ${weight}`;
    const title = `${fitted(header.command?.join(" ") ?? "Flame graph", WIDTH / 2)}: ${amount(whole)}`;
    out.line('<?xml version="1.0" encoding="UTF-8"?>');
    out.line(
      `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}">`,
    );
    out.line(`<style>${STYLE}</style><rect width="100%" height="100%" fill="#fbfaf8"/>`);
    out.line(`<text class="title" x="${MARGIN}" y="25">${escapeMarkup(title)}</text>`);
    for (const { name, level, left, size } of boxes) {
      const [x, y, width] = [MARGIN + left * scale, height - MARGIN - (level + 1) * ROW, size * scale];
      const label = fitted(shortName(name), width);
      out.line(
        `<g><title>${escapeMarkup(name)} (${escapeMarkup(amount(size))}, ${formatShare(size, whole)})</title>` +
          `<rect x="${x.toFixed(1)}" y="${y}" width="${width.toFixed(1)}" height="${ROW - 1}" rx="2" fill="${hashedColour(name)}"/>` +
          `${label && `<text x="${(x + 4).toFixed(1)}" y="${y + 13}">${escapeMarkup(label)}</text>`}</g>`,
      );
    }
    out.line("</svg>");
  });
}
