/** JSON as sonde writes it: integers with all their digits, and floats that JSON lacks as strings. */
import { formatAddress } from "../model/address.ts";
import type { SiteLabel } from "../model/plan.ts";
import type { Stack } from "../model/records.ts";
import { quoteJson } from "./escape.ts";

/** Members that are undefined are left out. */
export function toJson(value: unknown): string {
  if (typeof value === "string") return quoteJson(value);
  if (typeof value === "number" && !Number.isFinite(value)) return `"${value}"`;
  if (Object.is(value, -0)) return "-0.0";
  if (typeof value !== "object" || value === null) return `${value}`;
  return Array.isArray(value) ? `[${value.map(toJson).join(",")}]` : `{${jsonMembers(value)}}`;
}

/** An object without its braces. */
export function jsonMembers(object: object): string {
  let text = "";
  for (const name of Object.keys(object)) {
    const member = object[name as keyof typeof object];
    if (member !== undefined) text += `${text && ","}${quoteJson(name)}:${toJson(member)}`;
  }
  return text;
}

/** The fields that say where a site or a frame is. */
export function placeFields(place: Pick<SiteLabel, "function" | "file" | "line" | "address">): object {
  const address = place.address === undefined ? undefined : formatAddress(place.address);
  return { function: place.function, file: place.file, line: place.line, address };
}

export function stackFields(stack: Stack): object[] {
  return stack.map((frame) => ({ ...placeFields(frame), inlined: frame.inlined }));
}
