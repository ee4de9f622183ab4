/** Disassembles code as it was at a moment, with the names that its branches' targets had then. */

import { LONGEST_INSTRUCTION } from "../../arch/x86/decoder.ts";
import { disassembleOne } from "../../arch/x86/disassembly.ts";
import { Opcode } from "../../arch/x86/opcodes.ts";
import type { Address } from "../../model/address.ts";
import type { CodeChange, Instruction } from "../../model/code.ts";
import { placeText } from "../../model/code.ts";
import type { Time } from "../../model/records.ts";
import type { Bytes } from "./space.ts";
import type { CodeTimeline } from "./timeline.ts";

export function hexOf(bytes: Iterable<number | undefined>): string {
  return Array.from(bytes, (byte) => byte?.toString(16).padStart(2, "0") ?? "??").join("");
}

/** As a probe is typed: `vfs_read+9`. */
/** The bytes on one side of a poke. Their last instruction may end in bytes that the poke left alone. */
export function changedCode(timeline: CodeTimeline, change: CodeChange, side: "old" | "new"): Instruction[] {
  const { address, time, pid, [side]: bytes } = change;
  const all = [...bytes, ...timeline.bytesAt(address + bytes.length, time, LONGEST_INSTRUCTION, pid)];
  // What follows a probe's breakpoint or its jump is the rest of an instruction, and never runs.
  const inPlace = change.old.length > 0 && change.new.length > 0;
  const diverts =
    inPlace &&
    (bytes[0] === Opcode.int3 || ((side === "new") === (change.step === "jump") && /jump/.test(change.step)));
  return list(timeline, { address, time, pid }, all, diverts ? 1 : bytes.length);
}

/** A stretch of code that starts with an instruction. */
export function codeAt(
  timeline: CodeTimeline,
  address: Address,
  time: Time,
  size: number,
  pid?: number,
): Instruction[] {
  const now = timeline.bytesAt(address, time, size + LONGEST_INSTRUCTION, pid);
  const original = [...now];
  for (const poke of timeline.pokes.toReversed()) {
    const offset = poke.address - address;
    if (poke.time > time || offset < 0 || offset >= size || poke.old.length !== poke.new.length) continue;
    if (poke.pid === undefined || poke.pid === pid) original.splice(offset, poke.old.length, ...poke.old);
  }
  return list(timeline, { address, time, pid }, now, size, original);
}

interface Moment {
  readonly address: Address;
  readonly time: Time;
  readonly pid: number | undefined;
}

/** With `original`, the listing goes on at the next of its instructions after a patch that ends inside one. */
function list(
  timeline: CodeTimeline,
  { address, time, pid }: Moment,
  bytes: Bytes,
  size: number,
  original?: Bytes,
): Instruction[] {
  const decode = (from: Bytes, at: number) => {
    const part = from.slice(at, at + LONGEST_INSTRUCTION);
    const known = part.includes(undefined) ? part.slice(0, part.indexOf(undefined)) : part;
    return known.length > 0 ? disassembleOne(Uint8Array.from(known as number[]), address + at) : undefined;
  };
  const lines: Instruction[] = [];
  const add = (at: number, length: number, text: string) => {
    lines.push({ address: address + at, bytes: hexOf(bytes.slice(at, at + length)), text });
    return at + length;
  };
  for (let at = 0; at < size; ) {
    const start = at;
    const found = decode(bytes, at);
    if (!found) {
      const unknown = bytes[at] === undefined;
      const run = bytes.slice(at, size).findIndex((byte) => (byte === undefined) !== unknown);
      const whole = !bytes.slice(at, at + LONGEST_INSTRUCTION).includes(undefined);
      at = add(at, whole ? 1 : run < 0 ? size - at : run, whole ? "(bad)" : "(not known)");
      continue;
    }
    const target = found.target === undefined ? undefined : timeline.placeAt(found.target, time, pid);
    at = add(at, found.length, target?.symbol ? `${found.text} <${placeText(target)}>` : found.text);
    if (!original || bytes.slice(start, at).every((byte, offset) => byte === original[start + offset])) continue;
    let next = start;
    while (next < at) next += decode(original, next)?.length ?? 1;
    if (next > at) at = add(at, next - at, "(rest of a replaced instruction)");
  }
  return lines;
}
