/** Sorts the rows into the timeline's tracks: for each lane, one for its single hits and one for each depth. */
import type { Report } from "../model/report.ts";
import type { Rows } from "./rows.ts";

const SPAN_HEIGHT = 19;
const POINTS_HEIGHT = 30;
const LANE_GAP = 10;
const LEAST_LANE_HEIGHT = 34;

export interface Track {
  readonly top: number;
  readonly height: number;
  readonly points: boolean;
  /** In time order. A call's row is its entry, or its return if the entry was not recorded. */
  readonly rows: readonly number[];
}

export interface Tracks {
  readonly tracks: readonly Track[];
  /** Where each lane begins, and where the last one ends. */
  readonly laneTops: readonly number[];
  /** By row. */
  readonly start: Float64Array;
  readonly end: Float64Array;
  /** The return of a call's row, or -1. */
  readonly exit: Int32Array;
}

/** Calls without entries are known only by their returns, which read backwards come caller first. */
function depthsOf(rows: Rows): Int32Array {
  const depth = Int32Array.from(rows.depth);
  const chains: number[][] = [];
  for (let row = rows.length - 1; row >= 0; row--) {
    if (rows.entry[row]! >= 0 || rows.duration[row]! < 0) continue;
    const start = rows.time[row]! - rows.duration[row]!;
    chains[rows.lane[row]!] ??= [];
    const chain = chains[rows.lane[row]!]!;
    while (chain.at(-1)! > start) chain.pop();
    depth[row]! += chain.push(start) - 1;
  }
  return depth;
}

export function buildTracks({ sites, lanes }: Report, rows: Rows): Tracks {
  const start = Float64Array.from(rows.time);
  const end = Float64Array.from(rows.time);
  const exit = new Int32Array(rows.length).fill(-1);
  const lists = lanes.map(() => ({ points: [] as number[], depths: [] as number[][] }));
  const depth = depthsOf(rows);
  const stillOpen = rows.time[rows.length - 1] ?? 0;
  for (let row = 0; row < rows.length; row++) {
    const [entry, duration] = [rows.entry[row]!, rows.duration[row]!];
    const kind = sites[rows.site[row]!]?.kind;
    const { points, depths } = lists[rows.lane[row]!]!;
    if (entry >= 0) {
      // A call on another stack is drawn until its thread first left it.
      end[entry] = Math.min(end[entry]!, rows.time[row]!);
      if (kind) exit[entry] = row;
    } else if (kind === "entry" || duration >= 0) {
      if (kind === "entry") end[row] = stillOpen;
      else [start[row], exit[row]] = [start[row]! - duration, row];
      depths[depth[row]!] ??= [];
      depths[depth[row]!]!.push(row);
    } else if (kind) points.push(row);
  }
  const tracks: Track[] = [];
  const laneTops = [0];
  for (const { points, depths } of lists) {
    let top = laneTops.at(-1)! + LANE_GAP / 2;
    for (const list of [points, ...depths].filter((list) => list?.length > 0)) {
      const height = list === points ? POINTS_HEIGHT : SPAN_HEIGHT;
      tracks.push({ top, height, points: list === points, rows: list });
      top += height;
    }
    laneTops.push(Math.max(top + LANE_GAP / 2, laneTops.at(-1)! + LEAST_LANE_HEIGHT));
  }
  return { tracks, laneTops, start, end, exit };
}

/** The first place in `rows`, from `from` on, whose item in `times` is `time` or later. */
export function firstAt(rows: readonly number[], times: Float64Array, time: number, from = 0): number {
  let [low, high] = [from, rows.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (times[rows[middle]!]! < time) low = middle + 1;
    else high = middle;
  }
  return low;
}
