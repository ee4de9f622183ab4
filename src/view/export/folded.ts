/** `--to folded`: a line for each stack, `outer;inner weight`, as FlameGraph and speedscope read. */
import type { StreamHeader } from "../../model/records.ts";
import { byName, walkTree } from "../calls/tree.ts";
import { escapeText } from "../escape.ts";
import type { Output } from "../output.ts";
import type { Exporter, Weight } from "./exporter.ts";
import { ownWeight, profileExporter } from "./profile.ts";

export function foldedExporter(header: StreamHeader, out: Output, asked?: Weight): Exporter {
  return profileExporter(header, asked, (root, weight) => {
    const paths: string[] = [];
    for (const { node, depth } of walkTree(root, byName)) {
      // The format has no way to escape its separator, which Rust's array types contain.
      paths[depth] = (depth > 0 ? `${paths[depth - 1]};` : "") + escapeText(node.name).replaceAll(";", ":");
      if (ownWeight(node, weight) > 0) out.line(`${paths[depth]} ${ownWeight(node, weight)}`);
    }
  });
}
