/** Shows the functions and markers of one file. */
import { formatAddress } from "../model/address.ts";
import type { Listed } from "../model/listing.ts";
import { escapeText } from "./escape.ts";
import { toJson } from "./json.ts";
import { alignRows } from "./layout.ts";
import type { Output } from "./output.ts";

/** @param heading whether to name the file first */
export function showListed(
  listed: readonly Listed[],
  out: Output,
  options: { json?: boolean; heading: boolean },
): void {
  if (options.json) {
    for (const item of listed) {
      out.line(toJson({ ...item, address: item.address === undefined ? undefined : formatAddress(item.address) }));
    }
    return;
  }
  if (options.heading) out.line(out.paint("bold", `${escapeText(listed[0]?.object ?? "")}:`));
  const rows = listed.map((item) => [escapeText(declarationOf(item)), out.paint("dim", escapeText(placeOf(item)))]);
  for (const line of alignRows(rows, "ll")) out.line(options.heading ? `  ${line}` : line);
}

function declarationOf({ name, signature, parameters }: Listed): string {
  if (!parameters) return signature ?? name;
  const each = parameters.map(({ name, type }) => (/[*&]$/.test(type) ? type + name : `${type} ${name}`));
  return `${name}(${each.join(", ")})`;
}

function placeOf({ file, line, address, inlined }: Listed): string {
  const place = file ? `${file.replace(/.*\//, "")}:${line}` : "";
  if (!inlined) return place;
  return `${place}  ${address === undefined ? "only" : "also"} inlined, ${inlined === 1 ? "once" : `${inlined} times`}`;
}
