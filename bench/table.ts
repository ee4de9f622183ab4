/** What a row of the benchmark yields, and the Markdown table that shows it. */

export type Unit = "ns" | "ms" | "MB";

/** `faster` is the least that `other / sonde` may be, `within` the most for `sonde / other`; `under` is absolute. */
export type Target = { readonly faster: number } | { readonly within: number } | { readonly under: number };

export interface Line {
  readonly work: string;
  readonly unit: Unit;
  readonly sonde: number;
  /** A peer, or sonde itself on other work. */
  readonly other?: readonly [name: string, value: number];
  readonly target?: Target;
}

export type Rows = Readonly<Record<string, () => Line[]>>;

export const HEADER = "| row | work | sonde | against | ratio | target | |\n|---|---|--:|---|--:|---|---|";

const figure = (value: number): string => value.toLocaleString("en", { maximumSignificantDigits: 3 });

/** The ratio as its target states it, the target, and whether it is met. */
function judge({ sonde, other, target, unit }: Line): [string, string, boolean | undefined] {
  const ratio = (other?.[1] ?? NaN) / sonde;
  if (!target) return [other ? `${figure(ratio)}x` : "", "", undefined];
  if ("faster" in target) return [`${figure(ratio)}x`, `${target.faster}x`, ratio >= target.faster];
  if ("within" in target) return [`${figure(1 / ratio)}x`, `at most ${target.within}x`, 1 / ratio <= target.within];
  return ["", `under ${figure(target.under)} ${unit}`, sonde < target.under];
}

export function format(row: string, line: Line): string {
  const { work, unit, sonde, other } = line;
  const [ratio, target, met] = judge(line);
  const against = other ? `${other[0]}, ${figure(other[1])} ${unit}` : "";
  const verdict = met === undefined ? "" : met ? "met" : "**missed**";
  return `| ${[row, work, `${figure(sonde)} ${unit}`, against, ratio, target, verdict].join(" | ")} |`;
}
