/** Draws the visible part of the timeline. The work depends on the pixels, not on the number of hits. */

import type { ScaleLinear } from "d3-scale";
import { shortName } from "../model/names.ts";
import type { Report } from "../model/report.ts";
import { colourOf } from "./colours.ts";
import { type Rows, valuesOf } from "./rows.ts";
import { firstAt, type Track, type Tracks } from "./tracks.ts";

/** The room for the names of lanes. */
export const GUTTER = 130;
export const TICK_PIXELS = 170;

const CHARACTER = 6.7;
const BIN = 3;
const DIMMED = 0.18;
const LABEL_INK = "#16191d";
const MONOSPACE = "11px ui-monospace, Menlo, Consolas, monospace";

export interface Viewport {
  /** From times to pixels right of the gutter. */
  readonly x: ScaleLinear<number, number>;
  readonly top: number;
  readonly selected: number;
  /** By row, whether it matches the filter. */
  readonly marks: Uint8Array | undefined;
}

export class Painter {
  private readonly colours: readonly string[];
  private readonly names: readonly string[];
  private readonly pen: CanvasRenderingContext2D;

  constructor(
    private readonly canvas: HTMLCanvasElement,
    private readonly report: Report,
    private readonly rows: Rows,
    private readonly layout: Tracks,
  ) {
    this.colours = report.sites.map((site) => colourOf(site.name));
    this.names = report.sites.map((site) => shortName(site.name));
    this.pen = canvas.getContext("2d")!;
  }

  /** Gives how many calls and hits are in view, and how many of them share their pixel with another. */
  draw(view: Viewport): { inView: number; merged: number } {
    const { canvas, pen } = this;
    const { clientWidth: width, clientHeight: height } = canvas;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.translate(GUTTER, -view.top);
    pen.textBaseline = "middle";
    pen.fillStyle = this.ink("grid");
    for (const tick of view.x.ticks(Math.max(2, width / TICK_PIXELS)))
      pen.fillRect(Math.round(view.x(tick)), view.top, 1, height);
    const counts = { inView: 0, merged: 0 };
    pen.font = MONOSPACE;
    for (const track of this.layout.tracks) {
      if (track.top + track.height < view.top || track.top > view.top + height) continue;
      const [from = 0, to = 0] = view.x.domain();
      const first = firstAt(track.rows, this.layout.end, from);
      const last = firstAt(track.rows, this.layout.start, to, first);
      counts.inView += last - first;
      counts.merged += track.points
        ? this.drawPoints(track, view, first, last)
        : this.drawSpans(track, view, first, last);
      if (
        track.rows[firstAt(track.rows, this.layout.start, this.layout.start[view.selected] ?? Infinity)] ===
        view.selected
      ) {
        this.outline(track, view);
      }
    }
    pen.globalAlpha = 1;
    this.drawLanes(view.top, width, height);
    return counts;
  }

  private ink(name: string): string {
    return getComputedStyle(this.canvas).getPropertyValue(`--${name}`);
  }

  /** Takes the colour for rows that are drawn as one: that of the first to match the filter, or a dim one. */
  private dip(rows: Track["rows"], from: number, to: number, marks: Viewport["marks"]): void {
    const { exit } = this.layout;
    let at = from;
    while (marks && at < to && !marks[rows[at]!] && !marks[Math.max(exit[rows[at]!]!, rows[at]!)]) at++;
    this.pen.globalAlpha = at < to ? 1 : DIMMED;
    this.pen.fillStyle = this.colours[this.rows.site[rows[at < to ? at : from]!]!]!;
  }

  private drawSpans({ rows, top, height }: Track, { x, marks }: Viewport, first: number, last: number): number {
    const { pen } = this;
    const { start, end } = this.layout;
    let merged = 0;
    for (let index = first; index < last; ) {
      const row = rows[index]!;
      const left = Math.max(0, x(start[row]!));
      const width = Math.min(x.range()[1]!, x(end[row]!)) - left;
      const next =
        width >= 1 ? index + 1 : Math.min(last, firstAt(rows, end, x.invert(Math.floor(left) + 1), index + 1));
      if (next > index + 1) merged += next - index;
      this.dip(rows, index, next, marks);
      if (width < 1) pen.fillRect(Math.floor(left), top, 1, height - 1);
      else pen.fillRect(left, top, width > 4 ? width - 1 : width, height - 1);
      const room = Math.floor((width - 8) / CHARACTER);
      if (room >= 3) {
        const callee = this.names[this.rows.site[row]!]!;
        const name = room > callee.length + 6 ? `${callee}  ${valuesOf(this.rows, row)}` : callee;
        pen.fillStyle = LABEL_INK;
        pen.fillText(name.length > room ? `${name.slice(0, room - 1)}…` : name, left + 4, top + height / 2);
      }
      index = next;
    }
    return merged;
  }

  /** A bar for each few pixels, the higher the more hits it stands for. */
  private drawPoints({ rows, top, height }: Track, { x, marks }: Viewport, first: number, last: number): number {
    const bins: { left: number; index: number; count: number }[] = [];
    for (let index = first; index < last; ) {
      const left = Math.floor(x(this.layout.start[rows[index]!]!) / BIN) * BIN;
      const next = Math.min(last, firstAt(rows, this.layout.start, x.invert(left + BIN), index + 1));
      bins.push({ left, index, count: next - index });
      index = next;
    }
    const fullest = Math.max(...bins.map((bin) => bin.count));
    for (const { left, index, count } of bins) {
      const size = 6 + (height - 10) * (count / fullest);
      this.dip(rows, index, index + count, marks);
      this.pen.fillRect(left, top + height - 2 - size, BIN - 1, size);
    }
    return bins.reduce((sum, { count }) => sum + (count > 1 ? count : 0), 0);
  }

  private outline({ top, height }: Track, { x, selected }: Viewport): void {
    const left = Math.max(-4, x(this.layout.start[selected]!));
    const right = Math.min(x.range()[1]! + 4, x(this.layout.end[selected]!));
    this.pen.globalAlpha = 1;
    this.pen.strokeStyle = this.ink("text");
    this.pen.lineWidth = 2;
    if (right >= left) this.pen.strokeRect(left - 1, top, Math.max(3, right - left + 1), height - 1);
  }

  private drawLanes(top: number, width: number, height: number): void {
    const { pen } = this;
    const { laneTops } = this.layout;
    pen.fillStyle = this.ink("card");
    pen.fillRect(-GUTTER, top, GUTTER, height);
    for (const [index, { name, id }] of this.report.lanes.entries()) {
      const [from, to] = [laneTops[index]!, laneTops[index + 1]!];
      if (to < top || from > top + height) continue;
      const y = Math.min(Math.max(from, top), to - 34);
      pen.fillStyle = this.ink("line");
      pen.fillRect(-GUTTER, from, width, 1);
      pen.font = "600 12px system-ui, sans-serif";
      pen.fillStyle = this.ink("text");
      pen.fillText(name, -GUTTER, y + 12, GUTTER - 8);
      pen.font = MONOSPACE;
      pen.fillStyle = this.ink("muted");
      pen.fillText(id, -GUTTER, y + 26, GUTTER - 8);
    }
  }
}
