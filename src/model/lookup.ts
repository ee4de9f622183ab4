/** Finds a VALUE, as typed after `--if` or `--by`, among the fields that were recorded. */
import { SondeError } from "./errors.ts";
import { nearest } from "./nearest.ts";
import type { Field, Format } from "./payload.ts";
import { U64 } from "./types.ts";

/** VALUEs that every hit has, as its thread's. */
export const THREAD_VALUES = { $pid: "pid", $tid: "tid", $comm: "comm" } as const;

export function isThreadValue(text: string): text is keyof typeof THREAD_VALUES {
  return Object.hasOwn(THREAD_VALUES, text);
}

/** A field by its name, a member or an item stored in one (`a.b[2]`), or a return's `$duration`. */
export function findField(format: Format, text: string): Field | undefined {
  const exact = format.fields.find((field) => field.name === text);
  if (exact) return exact;
  if (text === "$duration" && format.duration !== undefined) return { name: text, type: U64, offset: format.duration };
  const [, outer, member, index] = /^(.+)(?:\.(\w+)|\[(\d+)\])$/.exec(text) ?? [];
  const holder = outer === undefined ? undefined : findField(format, outer);
  if (!holder) return undefined;
  const { type, offset } = holder;
  if (type.kind === "absent") return { ...holder, name: text };
  if (type.kind === "array" && Number(index) < type.count) {
    return { ...holder, name: text, type: type.element, offset: offset + Number(index) * type.element.size };
  }
  const found =
    type.kind === "struct" ? type.members.find(({ name }) => name === (type.list ? index : member)) : undefined;
  return found && { ...holder, name: text, type: found.type, offset: offset + found.offset };
}

/** Refuses a VALUE that none of the formats has. Where only some lack it, it is absent. */
export function requireRecorded(formats: readonly Format[], texts: readonly string[]): void {
  for (const text of texts) {
    if (isThreadValue(text) || formats.some((format) => findField(format, text))) continue;
    const names = [...new Set(formats.flatMap((format) => format.fields.map(({ name }) => name)))];
    const offered = [...new Set([...nearest(text, names), ...names])].slice(0, 20);
    throw new SondeError(
      `the value ${text} was not recorded`,
      `Use one of ${[...offered, ...Object.keys(THREAD_VALUES)].join(", ")}, or record again with it in the probe.`,
    );
  }
}
