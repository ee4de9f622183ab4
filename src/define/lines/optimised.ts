/** Tells the functions whose code follows their source. */
import type { Binary } from "../../binary/binary.ts";
import { Tag } from "../../binary/dwarf/constants.ts";
import type { Die } from "../../binary/dwarf/types.ts";
import { isFrameSlot } from "../values/dwarf/location-lists.ts";
import type { RowOwners } from "./owners.ts";

const known = new WeakMap<RowOwners, boolean>();

export function isUnoptimised(binary: Binary, owners: RowOwners): boolean {
  if (!known.has(owners)) known.set(owners, looksUnoptimised(binary, owners));
  return known.get(owners)!;
}

function looksUnoptimised(binary: Binary, { host, style }: RowOwners): boolean {
  const { producer, language } = host.unit;
  if (binary.go) return / -N\b/.test(producer);
  // gcc lists its options, unless it is told not to.
  if (/^GNU.* -/.test(producer)) return (producer.match(/ -O\S*/g)?.at(-1) ?? " -O0") === " -O0";
  if (language !== "rust") return style === "plain";
  // rustc does not say. But unoptimised, it keeps every variable in the frame.
  const variables = variablesOf(host);
  return variables.length > 0 && variables.every(isFrameSlot);
}

function variablesOf(scope: Die): Die[] {
  return scope.children.flatMap((child) => {
    if (child.tag === Tag.lexical_block) return variablesOf(child);
    return child.tag === Tag.variable || child.tag === Tag.formal_parameter ? [child] : [];
  });
}
