/** Says which step of a probe's life a poke is, from its bytes and from where it is and leads. */

import { LONGEST_INSTRUCTION } from "../../arch/x86/decoder.ts";
import { JUMP_SIZE, Opcode, SHORT_JUMP_SIZE } from "../../arch/x86/opcodes.ts";
import type { Address } from "../../model/address.ts";
import type { Step } from "../../model/code.ts";
import type { Poke } from "../../model/records.ts";
import type { CodeTimeline } from "./timeline.ts";

const SLOT_PAGE = "kprobe_insn_page";
/** ftrace's call is a function's first instruction, or follows its `endbr64`. */
const FTRACE_OFFSETS = [0, 4];

/** Where the `jmp` or the `call` at an offset in the bytes leads, if there is one. */
export function targetOf(
  bytes: Uint8Array,
  start: Address,
  offset = 0,
  opcode: number = Opcode.jump,
): Address | undefined {
  if (offset < 0 || offset + JUMP_SIZE > bytes.length || bytes[offset] !== opcode) return undefined;
  return start + offset + JUMP_SIZE + new DataView(bytes.buffer, bytes.byteOffset).getInt32(offset + 1, true);
}

export function stepOf(poke: Poke, timeline: CodeTimeline): Step {
  const { address, time, pid, old, new: fresh } = poke;
  const here = timeline.symbolAt(address, time, pid);
  if (pid === undefined && /^ftrace_(trampoline$|(regs_|graph_)?call)/.test(here?.name ?? "")) return "ftrace";
  if (old.length === 0 || fresh.length === 0) return outOfLineStep(poke, here?.kind === "ool" ? here.name : undefined);
  if (pid !== undefined) return patchStep(poke, timeline);
  if (old.length === 1 && fresh[0] === Opcode.int3) return "breakpoint";
  if (old.length === 1 && old[0] === Opcode.int3) return "restore";
  if (old.length !== JUMP_SIZE) return "other";
  if (old[0] === Opcode.int3 && fresh[0] === Opcode.jump) return "jump";
  if (old[0] === Opcode.jump && fresh[0] === Opcode.int3) return "unjump";
  const callees = [old, fresh].flatMap((bytes) => targetOf(bytes, address, 0, Opcode.call) ?? []);
  if (callees.some((callee) => timeline.symbolAt(callee, time)?.name.startsWith("ftrace_"))) return "ftrace";
  // A static call is a call or a jump in every state but one, whereas ftrace's site is never a jump.
  const atEntry =
    here !== undefined && FTRACE_OFFSETS.includes(address - here.address) && !here.name.startsWith("__SCT__");
  return atEntry && callees.length > 0 ? "ftrace" : "other";
}

/** A page that was there before the recording may have no name. Then a slot is told by its size. */
function outOfLineStep({ pid, old, new: fresh }: Poke, page: string | undefined): Step {
  const bytes = old.length > 0 ? old : fresh;
  const unnamed = page === undefined && pid === undefined;
  if (bytes.length === 0) return "other";
  if (unnamed ? bytes.length <= LONGEST_INSTRUCTION + JUMP_SIZE : page === SLOT_PAGE)
    return bytes === old ? "free-slot" : "slot";
  if (unnamed && bytes.at(-JUMP_SIZE) !== Opcode.jump) return "other";
  return bytes === old ? "free-trampoline" : "trampoline";
}

/** The jump engine goes straight from a program's code to a jump, and back. */
function patchStep({ address, time, pid, old, new: fresh }: Poke, timeline: CodeTimeline): Step {
  const leaves = (bytes: Uint8Array) => {
    const target = targetOf(bytes, address);
    return target !== undefined && timeline.symbolAt(target, time, pid)?.kind === "ool";
  };
  if (leaves(fresh)) return "jump";
  if (leaves(old)) return "unjump";
  const hops = (bytes: Uint8Array) => bytes.length >= SHORT_JUMP_SIZE && bytes[0] === Opcode.shortJump;
  if (hops(fresh) === hops(old)) return "other";
  return hops(fresh) ? "jump" : "unjump";
}
