/** Prints `-L` and `-V`, in perf's layout or as JSON Lines. */
import type { DefineOptions, ProbeText } from "../../api/probe/index.ts";
import type { ListedVariable } from "../../api/probe/variables.ts";
import { formatAddress } from "../../model/address.ts";
import { escapeText } from "../../view/escape.ts";
import { toJson } from "../../view/json.ts";
import type { Output } from "../../view/output.ts";
import type { Options } from "./options.ts";

const NUMBER_WIDTH = 7;

const keepingTabs = (text: string): string => text.split("\t").map(escapeText).join("\t");

export async function showLines(
  lines: ProbeText,
  context: DefineOptions,
  options: Options,
  out: Output,
): Promise<void> {
  const { listLines } = await import("../../api/probe/lines.ts");
  for (const { first, lines: shown, ...label } of listLines(lines, context)) {
    if (options.json) {
      for (const line of shown) out.line(toJson({ type: "line", ...label, ...line }));
      continue;
    }
    out.line(escapeText(`<${label.function ? `${label.function}@` : ""}${label.file}:${first}>`));
    for (const { number, probeable, text } of shown) {
      out.line(`${`${probeable ? number : ""}`.padStart(NUMBER_WIDTH)}  ${keepingTabs(text)}`);
    }
  }
}

function variableLine({ name, type, absent, ranges }: ListedVariable, site: string, withRange: boolean): string {
  if (!withRange) return `${type}\t${name}`;
  const spans = ranges?.map(([from, to]) => `${from}-${to}`).join(",");
  return `[${absent ? "INV" : "VAL"}]\t${type}\t${name}${spans ? `\t@<${site.replace(/\d+$/, "")}[${spans}]>` : ""}`;
}

export async function showVariables(
  point: ProbeText,
  context: DefineOptions,
  options: Options,
  out: Output,
): Promise<void> {
  const { listVariables } = await import("../../api/probe/variables.ts");
  const { filter, externs, range = false, json } = options;
  const sites = listVariables(point, { ...context, filter, externs, ranges: range });
  if (!json) out.line(escapeText(`Available variables at ${point.text}`));
  for (const { site, address, variables } of sites) {
    if (json) {
      out.line(toJson({ type: "variables", site, address: formatAddress(address), variables }));
      continue;
    }
    const shown = variables.filter(({ absent, ranges }) => !absent || ranges?.length);
    const lines = shown.map((variable) => variableLine(variable, site, range)).sort();
    out.line(`\t@<${escapeText(site)}>`);
    for (const line of lines.length > 0 ? lines : ["(No matched variables)"]) out.line(`\t\t${keepingTabs(line)}`);
  }
}
