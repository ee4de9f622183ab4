/** Names for events, groups and fields: perf's, within what the kernel allows. */
import path from "node:path";
import type { Probe, ValueNode, ValueSpec } from "../../model/probe.ts";

/** The kernel's MAX_EVENT_NAME_LEN, less the NUL, and its MAX_ARG_NAME_LEN. */
const EVENT_LIMIT = 63;
const FIELD_LIMIT = 32;

const RESERVED = /^(common_(type|flags|preempt_count|pid|tgid)|__probe_(ip|ret_ip|func))$/;

function identifier(text: string): string {
  return text.replace(/\W+/g, "_").replace(/^(?=\d)|^$/, "_");
}

/** `wanted`, or that with the first of `_1`, `_2` and so on that makes it free. */
function unique(wanted: string, limit: number, isTaken: (name: string) => boolean): string {
  for (let number = 0; ; number++) {
    const suffix = number === 0 ? "" : `_${number}`;
    const name = wanted.slice(0, limit - suffix.length) + suffix;
    if (!isTaken(name)) return name;
  }
}

export function freeEventName(wanted: string, isTaken: (name: string) => boolean): string {
  return unique(wanted, EVENT_LIMIT, isTaken);
}

export function groupOfFile(file: string): string {
  return `probe_${/^\w*/.exec(path.basename(file))?.[0]}`.slice(0, EVENT_LIMIT);
}

/** @param site the name of the function or the marker that the site is in */
export function eventName({ event, point }: Probe, site: string): string {
  const isLine = point.kind === "function" && point.at.kind === "line";
  const isReturn = point.kind !== "marker" && point.at.kind === "return";
  const suffix = isReturn ? "__return" : isLine && !event ? `_L${point.at.line}` : "";
  return (event ?? identifier(site).slice(0, EVENT_LIMIT - suffix.length)) + suffix;
}

function lastName(node: ValueNode): string | undefined {
  if (node.kind === "variable" || node.kind === "member") return node.name;
  return "base" in node && node.kind !== "fetch" ? lastName(node.base) : undefined;
}

/** A path goes by its last member, and a variable with a type by both, as in `buf_string`. */
export function fieldName({ name, value, type }: ValueSpec): string | undefined {
  if (name) return name;
  return value.kind === "variable" && type ? `${value.name}_${type.text}`.replace(/\W+$/, "") : lastName(value);
}

export function freeFieldName(wanted: string, taken: ReadonlySet<string>): string {
  return unique(identifier(wanted), FIELD_LIMIT, (name) => taken.has(name) || RESERVED.test(name));
}
