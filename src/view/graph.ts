/** `sonde graph`: the tree of calls between the probed functions, over all threads. */
import { shortName } from "../model/names.ts";
import type { RecordStream, Summary } from "../model/records.ts";
import { formatCount, formatDuration } from "../model/units.ts";
import { jsonListing, type Listing, textListing } from "./calls/listing.ts";
import { ORPHAN_LIMIT, Orphans } from "./calls/orphans.ts";
import { CallPairing } from "./calls/pairing.ts";
import { requireReturns } from "./calls/roles.ts";
import { byName, type CallNode, CallTree, DEPTH_LIMIT, walkTree } from "./calls/tree.ts";
import { escapeText } from "./escape.ts";
import { toJson } from "./json.ts";
import { alignRows, bar } from "./layout.ts";
import { notice, type Output } from "./output.ts";
import { readStream, showSummary, type ViewOptions } from "./summary.ts";

export interface GraphOptions extends ViewOptions {
  /** Print each call, rather than the tree. */
  readonly calls?: boolean;
  readonly live?: boolean;
}

const BAR_WIDTH = 10;
const DEEPEST_INDENT = 40;

function longestFirst(a: CallNode, b: CallNode): number {
  return b.total - a.total || b.count - a.count || byName(a, b);
}

function printJson(root: CallNode, out: Output): void {
  const paths: string[] = [];
  for (const { node, depth } of walkTree(root, longestFirst)) {
    const { count, finished, total, self } = node;
    paths[depth] = (depth > 0 ? `${paths[depth - 1]},` : "") + toJson(node.name);
    out.line(
      `{"type":"call","path":[${paths[depth]}],${toJson({ count, total, self, unfinished: count - finished }).slice(1)}`,
    );
  }
}

function printText(root: CallNode, out: Output): void {
  const { paint } = out;
  const visits = [...walkTree(root, longestFirst)];
  const longest = visits.reduce((most, { node }) => Math.max(most, node.total), 0);
  const rails = [""];
  const rows = visits.map(({ node, depth, isLast }) => {
    const rail = rails[Math.min(depth, DEEPEST_INDENT)]!;
    if (depth < DEEPEST_INDENT) rails[depth + 1] = depth === 0 ? "" : rail + (isLast ? "   " : "│  ");
    const branch = depth === 0 ? "" : depth > DEEPEST_INDENT ? `[${depth}] ` : isLast ? "└─ " : "├─ ";
    const unfinished = node.count - node.finished;
    return [
      formatCount(node.count),
      node.finished > 0 ? formatDuration(node.total) : "-",
      node.finished > 0 ? formatDuration(node.self) : "-",
      paint("green", bar(node.total / longest, BAR_WIDTH)),
      paint("dim", rail + branch) +
        escapeText(shortName(node.name)) +
        (unfinished > 0 ? paint("yellow", `  (${formatCount(unfinished)} unfinished)`) : ""),
    ];
  });
  const heading = ["calls", "total", "self", "", "function"].map((title) => paint("dim", title));
  for (const line of alignRows([heading, ...rows], "rrrll")) out.line(line);
}

async function printTree(stream: RecordStream, out: Output, { json }: GraphOptions): Promise<Summary | undefined> {
  const tree = new CallTree();
  const orphans = new Orphans(tree);
  const pairing = new CallPairing<CallNode>(stream.header, {
    enter(call) {
      if (call.role.kind === "entry") call.data = tree.enter(call, call.parent?.data);
    },
    leave: (call, duration) =>
      call.data ? tree.leave(call, call.data, duration) : orphans.add(call, call.parent?.data, duration),
  });
  const summary = await readStream(stream, out, (record) => {
    if (record.type === "hits") pairing.take(record);
  });
  orphans.place();
  (json ? printJson : printText)(tree.root, out);
  out.flush();
  if (orphans.torn)
    notice(`sonde: without entries, callers are found only within ${formatCount(ORPHAN_LIMIT)} returns`);
  if (tree.folded) notice(`sonde: calls more than ${formatCount(DEPTH_LIMIT)} deep are counted at that depth`);
  return summary;
}

async function printCalls<Data>(
  stream: RecordStream,
  out: Output,
  listing: Listing<Data>,
  live = false,
): Promise<Summary | undefined> {
  const pairing = new CallPairing(stream.header, listing);
  const summary = await readStream(stream, out, (record) => {
    if (record.type === "hits") pairing.take(record);
    if (live) listing.settle();
    out.flush();
  });
  pairing.finish();
  listing.settle();
  return summary;
}

export async function showGraph(stream: RecordStream, out: Output, options: GraphOptions): Promise<void> {
  const { header } = stream;
  requireReturns(header);
  let summary: Summary | undefined;
  if (!options.calls) summary = await printTree(stream, out, options);
  else if (options.json) summary = await printCalls(stream, out, jsonListing(header, out));
  else summary = await printCalls(stream, out, textListing(header, out), options.live);
  showSummary(summary, out, options);
}
