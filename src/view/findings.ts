/** `sonde doctor`. */
import type { Finding } from "../model/listing.ts";
import { escapeText } from "./escape.ts";
import { toJson } from "./json.ts";
import { pad } from "./layout.ts";
import type { Output } from "./output.ts";
import type { ViewOptions } from "./summary.ts";

export function showFindings(findings: readonly Finding[], out: Output, { json }: ViewOptions): void {
  const width = Math.max(...findings.map(({ what }) => what.length));
  for (const finding of findings) {
    const { what, works, cause = "", next } = finding;
    if (json) out.line(toJson({ type: "finding", ...finding }));
    else if (works) out.line(`${out.paint("green", "yes")}  ${what}`);
    else {
      out.line(`${out.paint("yellow", "no")}   ${pad(what, width)}  ${escapeText(cause)}`);
      for (const line of next?.split("\n") ?? [])
        out.line(`${" ".repeat(width + 7)}${out.paint("bold", escapeText(line))}`);
    }
  }
}
