/** `--to html`: one page that holds its program, its style and its data. */
import fs from "node:fs";
import path from "node:path";
import type { HitBatch, StreamHeader } from "../../../model/records.ts";
import type { Report } from "../../../model/report.ts";
import type { Call } from "../../calls/call.ts";
import { tallyDurations } from "../../calls/durations.ts";
import { type CallListener, CallPairing } from "../../calls/pairing.ts";
import type { CallNode } from "../../calls/tree.ts";
import { CodeTimeline } from "../../code/timeline.ts";
import { escapeMarkup, escapeText } from "../../escape.ts";
import { toJson } from "../../json.ts";
import type { Output } from "../../output.ts";
import type { Group } from "../../tally/groups.ts";
import { sourceText } from "../../values.ts";
import type { Exporter } from "../exporter.ts";
import { Profile } from "../profile.ts";
import { codePart, flamePart, latencyPart } from "./parts.ts";
import { RowWriter } from "./rows.ts";

/** The browser itself sees to it that the page fetches nothing. */
const POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";

/** scripts/build-page.mjs puts these beside the bundle. */
function asset(name: string): string {
  return fs.readFileSync(path.join(__dirname, name), "utf8");
}

interface Kept {
  readonly node: CallNode | undefined;
  readonly group: Group;
  readonly row: number;
}

function writeHead({ command }: StreamHeader, out: Output): void {
  out.line('<!doctype html>\n<html lang="en">\n<meta charset="utf-8">');
  out.line(`<meta http-equiv="Content-Security-Policy" content="${POLICY}">`);
  out.line('<meta name="viewport" content="width=device-width, initial-scale=1">\n<link rel="icon" href="data:,">');
  out.line(`<title>${escapeMarkup(command?.join(" ") ?? "Recording")} · sonde</title>`);
  out.line(`<style>${asset("page.css")}</style>\n<body>\n<noscript>This report needs JavaScript.</noscript>`);
}

export function htmlExporter(header: StreamHeader, out: Output): Exporter {
  const { formats, command, probes, host, wallClock } = header;
  const rows = new RowWriter(header, out);
  const profile = new Profile(header);
  const durations = tallyDurations(header, {});
  const hits: number[] = [];
  const changes = new CodeTimeline();
  let first: number | undefined;

  const listener: CallListener<Kept> = {
    enter(call, batch, hit) {
      call.data = {
        node: profile.enter(call, call.parent?.data?.node, batch, hit),
        group: durations.enter(batch, hit),
        row: call.role.kind === "entry" ? rows.add(pairing.now, call, -1, -1, batch, hit) : -1,
      };
    },
    leave(call, duration, batch, hit) {
      const { node, group, row } = call.data!;
      profile.leave(call, node, call.parent?.data?.node, duration, batch, hit);
      durations.leave(group, duration, batch, hit);
      rows.add(pairing.now, call, row, duration, batch, hit);
    },
    unwind: (call) => void rows.add(pairing.now, call, call.data!.row, -1),
    point(within: Call<Kept> | undefined, batch: HitBatch, hit: number) {
      const thread = batch.threads[batch.thread[hit]!]!;
      profile.point(within?.data?.node, batch, hit);
      rows.add(pairing.now, { lane: thread.tid, thread, depth: 0 }, -1, -1, batch, hit);
    },
  };
  const pairing = new CallPairing(header, listener);

  writeHead(header, out);
  return {
    take(batch) {
      if (batch.length > 0) first ??= batch.time[0];
      while (hits.length < formats.length) hits.push(0);
      for (let hit = 0; hit < batch.length; hit++) hits[batch.format[hit]!]!++;
      pairing.take(batch);
    },
    side: (record) => changes.add(record),
    finish(summary) {
      pairing.finish();
      rows.flush();
      const sites = formats.map((format, index) => {
        const { kind, name } = pairing.roleOf(index);
        const source = `${escapeText(format.function ?? "")} ${sourceText(format)}`.trim();
        const event = escapeText(format.event);
        return { event, name: kind === "point" ? event : escapeText(name), kind, source, hits: hits[index] ?? 0 };
      });
      const { lanes, stacks, listed } = rows;
      const report: Report = {
        ...{
          command,
          probes,
          host,
          wallClock,
          summary,
          first: first ?? 0,
          last: pairing.now || 0,
          listed,
          sites,
          lanes,
          stacks,
        },
        ...flamePart(profile.finish()),
        read: hits.reduce((sum, count) => sum + count, 0),
        latencies: latencyPart(durations.gathered()),
        code: codePart(changes, header),
      };
      // With no "<" in it, no string can end the element.
      out.line(`<script type="application/json" id="report">${toJson(report).replaceAll("<", "\\u003c")}</script>`);
      out.line(`<script>${asset("page.js")}</script>\n</body>\n</html>`);
    },
  };
}
