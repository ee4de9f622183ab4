/** The lines of `kprobe_events` and `uprobe_events`, as data. */
import type { ProbeKind } from "../../linux/tracefs.ts";

export type EventPlace =
  | { readonly kind: "file"; readonly path: string; readonly offset: number; readonly semaphore?: number }
  | { readonly kind: "symbol"; readonly module?: string; readonly symbol: string; readonly offset: number }
  /** In the running kernel. */
  | { readonly kind: "address"; readonly address: bigint };

/** One site of an event. The sites of an event have the same names and types of arguments. */
export interface Definition {
  readonly group: string;
  readonly event: string;
  readonly isReturn: boolean;
  readonly place: EventPlace;
  /** Each is `[NAME=]FETCH[:TYPE]`. The kernel lists them with names. */
  readonly arguments: readonly string[];
}

export function kindOf({ place }: Definition): ProbeKind {
  return place.kind === "file" ? "uprobe" : "kprobe";
}

export function nameOf({ group, event }: Pick<Definition, "group" | "event">): string {
  return `${group}:${event}`;
}

const hex = (number: number | bigint): string => `0x${number.toString(16)}`;

export function formatPlace(place: EventPlace): string {
  if (place.kind === "address") return hex(place.address);
  if (place.kind === "symbol") return `${place.module ? `${place.module}:` : ""}${place.symbol}+${place.offset}`;
  return `${place.path}:${hex(place.offset)}${place.semaphore ? `(${hex(place.semaphore)})` : ""}`;
}

export function formatDefinition(definition: Definition): string {
  const { group, event, isReturn, place } = definition;
  return [`${isReturn ? "r" : "p"}:${group}/${event}`, formatPlace(place), ...definition.arguments].join(" ");
}

function parsePlace(kind: ProbeKind, text: string): EventPlace | undefined {
  if (kind === "uprobe") {
    const [, path, offset, semaphore] = /^(.+):(0x[\da-f]+)(?:\((0x[\da-f]+)\))?$/.exec(text) ?? [];
    if (!path) return undefined;
    return { kind: "file", path, offset: Number(offset), ...(semaphore && { semaphore: Number(semaphore) }) };
  }
  if (/^0x[\da-f]+$/.test(text)) return { kind: "address", address: BigInt(text) };
  const [, module, symbol, offset = "0"] = /^(?:([^:+]+):)?([^:+]+)(?:\+(\d+))?$/.exec(text) ?? [];
  return symbol ? { kind: "symbol", ...(module && { module }), symbol, offset: Number(offset) } : undefined;
}

/** A line as the kernel lists it. */
export function parseDefinition(kind: ProbeKind, line: string): Definition | undefined {
  const [head = "", where = "", ...rest] = line.trim().split(/ +/);
  const [, type, group, event] = /^([pr])\d*:([^/]+)\/(.+)$/.exec(head) ?? [];
  const place = parsePlace(kind, where);
  return group && event && place ? { group, event, isReturn: type === "r", place, arguments: rest } : undefined;
}
