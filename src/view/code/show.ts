/** `sonde code`: every change to machine code, and the code as it was at one moment. */

import { formatAddress } from "../../model/address.ts";
import { type CodeChange, type CodePlace, type Instruction, placeText, type ShownChange } from "../../model/code.ts";
import { groupBy } from "../../model/groups.ts";
import type { CodeSymbol, RecordStream, StreamHeader, Time } from "../../model/records.ts";
import { formatCount, plural } from "../../model/units.ts";
import { escapeText } from "../escape.ts";
import { toJson } from "../json.ts";
import { alignRows } from "../layout.ts";
import { notice, type Output } from "../output.ts";
import { readStream, showSummary, type ViewOptions } from "../summary.ts";
import { hexOf } from "./listing.ts";
import { changesOf, isHook, withCode } from "./report.ts";
import { CodeTimeline } from "./timeline.ts";

export interface CodeOptions extends ViewOptions {
  /** In text, also show whole trampolines and the changes that belong to no probe. */
  readonly full?: boolean;
}

/** Of a long stretch, these many instructions are shown from each end: the last hold what the probe displaced. */
const Shown = { first: 2, last: 5, names: 5, bytes: 30 } as const;

export async function showCode(stream: RecordStream, out: Output, options: CodeOptions): Promise<void> {
  const timeline = new CodeTimeline();
  const summary = await readStream(stream, out, (record) => timeline.add(record));
  const changes = changesOf(timeline, stream.header.formats);
  if (options.json) printJson(timeline, changes, stream.header, out);
  else new TextPrinter(timeline, stream.header, out, options.full === true).print(changes);
  out.flush();
  const gaps = changes.filter((change) => change.gap !== undefined).length;
  if (gaps > 0) notice(`sonde: ${plural(gaps, "gap")}: code was changed in ways that were not recorded`);
  if (changes.length === 0 && !options.json) {
    notice(
      "sonde: no change to code was seen. A recording needs --code, and the kernel does not report uprobes: use --engine jump",
    );
  }
  showSummary(summary, out, options);
}

export function showListing(
  listing: readonly Instruction[],
  start: CodePlace,
  out: Output,
  { json }: ViewOptions,
): void {
  const { symbol, pid } = start;
  const offsetOf = ({ address }: Instruction) => address - start.address + (start.offset ?? 0);
  if (json) {
    for (const one of listing) {
      const place = { address: formatAddress(one.address), pid, symbol, offset: symbol && offsetOf(one) };
      out.line(toJson({ type: "instruction", ...place, bytes: one.bytes, text: one.text }));
    }
    return;
  }
  out.line(out.paint("bold", heading(start)));
  const rows = listing.map((one) => [`  ${formatAddress(one.address)}`, `+${offsetOf(one)}`, ...codeCells(one, out)]);
  for (const line of alignRows(rows, "lrll")) out.line(line);
}

function heading(place: CodePlace): string {
  const where = place.symbol === undefined ? "" : ` at ${formatAddress(place.address)}`;
  return `${escapeText(placeText(place))}${where}${place.pid === undefined ? "" : ` in process ${place.pid}`}`;
}

function codeCells({ bytes, text }: Instruction, out: Output): string[] {
  const shown = bytes.length > Shown.bytes ? `${bytes.slice(0, Shown.bytes)}…` : bytes;
  return [out.paint("dim", shown.replace(/..(?=[^…])/g, "$& ")), escapeText(text)];
}

function nanoseconds({ origin }: StreamHeader, time: Time): bigint {
  return BigInt(origin) * 1_000_000_000n + BigInt(Math.floor(time));
}

function printJson(timeline: CodeTimeline, changes: readonly CodeChange[], header: StreamHeader, out: Output): void {
  // A page comes before its first poke, and goes after its last.
  const rank = (one: CodeChange | CodeSymbol) => ("step" in one ? 1 : one.registered ? 0 : 2);
  for (const one of [...timeline.symbols, ...changes].sort((a, b) => a.time - b.time || rank(a) - rank(b))) {
    const common = { time: nanoseconds(header, one.time), pid: one.pid, address: formatAddress(one.address) };
    if ("step" in one) {
      const { symbol, offset, step, probe, gap } = one;
      const { oldCode, newCode } = withCode(timeline, one);
      const owner = probe && { address: formatAddress(probe.address), symbol: probe.symbol, offset: probe.offset };
      const code = { oldCode: oldCode.map(({ text }) => text), newCode: newCode.map(({ text }) => text) };
      const bytes = { old: hexOf(one.old), new: hexOf(one.new) };
      out.line(toJson({ type: "poke", ...common, symbol, offset, ...bytes, step, probe: owner, gap, ...code }));
    } else {
      const { name, size, kind, registered } = one;
      out.line(toJson({ type: "symbol", ...common, name, size, kind, registered }));
    }
    if (out.closed) return;
  }
}

class TextPrinter {
  constructor(
    private readonly timeline: CodeTimeline,
    private readonly header: StreamHeader,
    private readonly out: Output,
    private readonly full: boolean,
  ) {}

  print(changes: readonly CodeChange[]): void {
    const { out, full } = this;
    const lives = groupBy(changes, (change) => change.probe);
    let hooks = 0;
    for (const [place, steps] of lives) {
      if (!place || out.closed) continue;
      if (full || !isHook(this.timeline, this.header, place, steps)) this.section(`probe ${heading(place)}`, steps);
      else hooks++;
    }
    const unrelated = lives.get(undefined) ?? [];
    this.section(
      "changes that belong to no probe",
      full ? unrelated : unrelated.filter(({ gap }) => gap !== undefined),
    );
    const symbols = this.timeline.symbols.filter(({ kind }) => full || kind === "ool");
    if (symbols.length > 0) out.line(out.paint("bold", "out-of-line code"));
    const rows = symbols.map(({ time, name, address, size, registered }) => [
      `  ${this.clock(time)}`,
      registered ? "came" : "went",
      escapeText(name),
      formatAddress(address),
      plural(size, "byte"),
    ]);
    for (const line of alignRows(rows, "llllr")) out.line(line);
    if (hooks > 0)
      out.line(out.paint("dim", `${plural(hooks, "hook")} by which sonde follows the program; --full shows them`));
    const folded = full ? [] : unrelated.filter(({ gap }) => gap === undefined);
    if (folded.length === 0) return;
    const names = [...new Set(folded.flatMap(({ symbol }) => symbol ?? []))];
    const some = names.slice(0, Shown.names).map(escapeText).join(", ") + (names.length > Shown.names ? ", …" : "");
    out.line(out.paint("dim", `${plural(folded.length, "other change")}${some && `, in ${some}`}; --full shows them`));
  }

  private section(title: string, changes: readonly CodeChange[]): void {
    const { out } = this;
    if (changes.length === 0) return;
    out.line(out.paint("bold", title));
    for (const change of changes) if (!out.closed) this.step(withCode(this.timeline, change));
    out.line();
  }

  private step(change: ShownChange): void {
    const { out } = this;
    const { paint } = out;
    const where =
      change.address === change.probe?.address ? "" : heading({ ...change, ...(change.probe && { pid: undefined }) });
    out.line(`  ${paint("dim", this.clock(change.time))}  ${paint("cyan", change.step)}${where && `  ${where}`}`);
    if (change.gap !== undefined) {
      out.line(
        paint(
          "red",
          `      gap: earlier changes had left ${change.gap} here, but this one found ${hexOf(change.old) || "nothing"}`,
        ),
      );
    }
    const rows = [...this.rows(paint("red", "-"), change.oldCode), ...this.rows(paint("green", "+"), change.newCode)];
    for (const line of alignRows(rows, "lll")) out.line(`      ${line}`);
  }

  private rows(sign: string, code: readonly Instruction[]): string[][] {
    const rows = code.map((one) => [sign, ...codeCells(one, this.out)]);
    const hidden = rows.length - Shown.first - Shown.last;
    if (!this.full && hidden > 1)
      rows.splice(Shown.first, hidden, [sign, "…", this.out.paint("dim", `${formatCount(hidden)} more`)]);
    return rows;
  }

  /** Seconds with all nine decimals, which `--at` takes back. */
  private clock(time: Time): string {
    return `${nanoseconds(this.header, time)}`.padStart(10, "0").replace(/\d{9}$/, ".$&");
  }
}
