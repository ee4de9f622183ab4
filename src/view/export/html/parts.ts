/** The aggregated parts of a report, cut down to what a page can draw. */

import type { StreamHeader, Tallies } from "../../../model/records.ts";
import type { FlameNode, Report, ReportCode, ReportLatency } from "../../../model/report.ts";
import { byName, type CallNode, walkTree } from "../../calls/tree.ts";
import { codeReport, isHook } from "../../code/report.ts";
import type { CodeTimeline } from "../../code/timeline.ts";
import { escapeText } from "../../escape.ts";
import { histogramRows } from "../../tally/distribution.ts";
import { statistics } from "../../tally/histogram.ts";
import { withUnhit } from "../../tally/table.ts";
import { sumWeights } from "../profile.ts";

const FLAME_NODES = 30_000;
const FLAME_DEPTH = 200;
const HISTOGRAM_BARS = 64;
const CODE_PROBES = 2000;

export function flamePart(root: CallNode): Pick<Report, "flame" | "pruned"> {
  const [hits, time] = [sumWeights(root, "hits"), sumWeights(root, "time")];
  const shareOf = (node: CallNode) =>
    Math.max(hits.get(node)! / (hits.get(root) || 1), time.get(node)! / (time.get(root) || 1));
  const flameNode = (node: CallNode, name: string): FlameNode => ({
    name,
    hits: hits.get(node)!,
    time: time.get(node)!,
    children: [],
  });
  const visits = [...walkTree(root, byName)];
  const tooSmall = visits.map(({ node }) => shareOf(node)).sort((a, b) => b - a)[FLAME_NODES] ?? 0;
  // A child is never larger than its parent, so whatever is kept has its whole path.
  const kept = visits.filter(({ node, depth }) => depth < FLAME_DEPTH && shareOf(node) > tooSmall);
  const path = [flameNode(root, "all")];
  for (const { node, depth } of kept) {
    path[depth + 1] = flameNode(node, escapeText(node.name));
    path[depth]!.children.push(path[depth + 1]!);
  }
  return { flame: path[0]!, pruned: kept.length < visits.length };
}

export function latencyPart({ tallies, unfinished }: Omit<Tallies, "type">): ReportLatency[] {
  return withUnhit(tallies, unfinished.keys())
    .map(({ event, count, amounts }) => ({
      event: escapeText(event),
      count,
      unfinished: unfinished.get(event) ?? 0,
      total: Number(amounts?.total ?? 0),
      figures: amounts && statistics(amounts),
      rows: amounts ? histogramRows(amounts, HISTOGRAM_BARS) : [],
    }))
    .sort((a, b) => b.total - a.total);
}

export function codePart(timeline: CodeTimeline, header: StreamHeader): ReportCode {
  const { probes: all, unrelated } = codeReport(timeline, header.formats);
  const probes = all.filter(({ place, changes }) => !isHook(timeline, header, place, changes));
  return {
    probes: probes.slice(0, CODE_PROBES).map(({ place, changes }) => ({
      place,
      changes: changes.map(({ old, new: _, probe, ...shown }) => shown),
    })),
    moreProbes: Math.max(0, probes.length - CODE_PROBES),
    hooks: all.length - probes.length,
    unrelated: unrelated.length,
  };
}
