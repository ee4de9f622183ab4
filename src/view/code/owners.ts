/**
 * Ties each step to the life of the probe that it belongs to. A slot or a trampoline is written before
 * anything leads to it, but it holds a copy of the probed instruction and mostly a jump back to the next.
 */

import { Decoder, LONGEST_INSTRUCTION } from "../../arch/x86/decoder.ts";
import { JUMP_SIZE, Opcode } from "../../arch/x86/opcodes.ts";
import type { Address } from "../../model/address.ts";
import type { CodeChange, CodePlace, Step } from "../../model/code.ts";
import type { Poke } from "../../model/records.ts";
import { hexOf } from "./listing.ts";
import { stepOf, targetOf } from "./steps.ts";
import type { CodeTimeline } from "./timeline.ts";

interface Life {
  place?: CodePlace;
  /** It turned out to be part of this one. */
  joined?: Life;
  slot?: Poke;
  /** The probed address, if the slot's jump back gives it. */
  origin?: Address;
  trampoline?: Poke;
}

/** The most that an optimised probe's jump displaces. */
const DISPLACED_LIMIT = JUMP_SIZE - 1 + LONGEST_INSTRUCTION;

/** @param probed functions whose ftrace site counts as a probe */
export function explainChanges(
  timeline: CodeTimeline,
  probed: ReadonlySet<string | undefined> = new Set(),
): CodeChange[] {
  const lives = new Lives(timeline, probed);
  const explained = timeline.pokes.map((poke) => {
    const step = stepOf(poke, timeline);
    return { poke, step, life: lives.of(poke, step) };
  });
  lives.placeUnarmed();
  return explained.map(({ poke, step, life }) => {
    const probe = (life?.joined ?? life)?.place;
    const { address, time, pid, old, expected } = poke;
    const gap = expected && { gap: hexOf(expected) };
    return { ...timeline.placeAt(address, time, pid), time, old, new: poke.new, step, ...(probe && { probe }), ...gap };
  });
}

const keyOf = (pid: number | undefined, address: Address | undefined) => `${pid} ${address}`;

class Lives {
  /** By the address of the probe, and by those of its slot and its trampoline. */
  private readonly atSite = new Map<string, Life>();
  private readonly outOfLine = new Map<string, Life>();
  /** Kernel probes that have not been armed yet, the oldest first, and all that ever waited so. */
  private readonly waiting = new Set<Life>();
  private readonly prepared: Life[] = [];

  constructor(
    private readonly timeline: CodeTimeline,
    private readonly probed: ReadonlySet<string | undefined>,
  ) {}

  of(poke: Poke, step: Step): Life | undefined {
    const key = keyOf(poke.pid, poke.address);
    switch (step) {
      case "slot":
        return this.prepare(key, { slot: poke, origin: slotOrigin(poke.new, poke.address) });
      case "trampoline":
        return this.trampoline(key, poke);
      case "breakpoint":
        return this.site(key, poke, this.rearmed(key) ?? this.bestWaiting(poke) ?? this.atSite.get(key));
      case "jump":
      case "unjump":
        return this.jump(key, poke, step);
      case "restore":
        // A disabled probe keeps its slot, and may be armed again.
        return this.site(key, poke, this.atSite.get(key));
      case "free-slot":
      case "free-trampoline":
        return this.free(key, poke, step);
      case "ftrace": {
        const { symbol } = this.timeline.placeAt(poke.address, poke.time);
        const life = symbol && this.probed.has(symbol) ? this.site(key, poke, this.atSite.get(key)) : undefined;
        if (poke.new[0] !== Opcode.call) this.atSite.delete(key);
        return life;
      }
      case "other":
        return undefined;
    }
  }

  /** A probe that was defined but never enabled is known only by its slot. */
  placeUnarmed(): void {
    for (const life of this.prepared) {
      if (life.slot && life.origin !== undefined) life.place ??= this.timeline.placeAt(life.origin, life.slot.time);
    }
  }

  private prepare(key: string, life: Life): Life {
    this.outOfLine.set(key, life);
    this.waiting.add(life);
    this.prepared.push(life);
    return life;
  }

  private site(key: string, { address, time, pid }: Poke, known: Life | undefined): Life {
    const life = known ?? {};
    life.place ??= this.timeline.placeAt(address, time, pid);
    this.waiting.delete(life);
    this.atSite.set(key, life);
    return life;
  }

  /** The kernel makes a probe's trampoline right after its slot, under one lock. */
  private trampoline(key: string, poke: Poke): Life {
    const last = poke.pid === undefined ? this.prepared.at(-1) : undefined;
    const [address, first] = [last?.place?.address ?? last?.origin, last?.slot?.new[0]];
    const fits =
      address === undefined
        ? poke.new.includes(first ?? -1, -DISPLACED_LIMIT - JUMP_SIZE)
        : displaces(poke, address, first);
    const life = last && !last.trampoline && fits ? last : poke.pid === undefined ? this.prepare(key, {}) : {};
    life.trampoline = poke;
    this.outOfLine.set(key, life);
    return life;
  }

  private jump(key: string, poke: Poke, step: Step): Life {
    const bytes = step === "jump" ? poke.new : poke.old;
    const targetKey = keyOf(poke.pid, targetOf(bytes, poke.address));
    const target = this.outOfLine.get(targetKey);
    const unclaimed = target?.place || target?.joined ? undefined : target;
    const life = this.site(key, poke, this.atSite.get(key) ?? unclaimed);
    if (unclaimed && unclaimed !== life) {
      unclaimed.joined = life;
      this.waiting.delete(unclaimed);
    }
    if (!target) this.outOfLine.set(targetKey, life);
    if (poke.pid !== undefined && step === "unjump") this.atSite.delete(key);
    return life;
  }

  private free(key: string, poke: Poke, step: Step): Life | undefined {
    // The slot of a probe that is older than the recording still says where it came from.
    const origin = step === "free-slot" ? slotOrigin(poke.old, poke.address) : undefined;
    const life = this.outOfLine.get(key) ?? this.atSite.get(keyOf(poke.pid, origin));
    this.outOfLine.delete(key);
    if (!life) return undefined;
    this.waiting.delete(life);
    const site = keyOf(poke.pid, life.place?.address);
    if (step === "free-slot" && this.atSite.get(site) === life) this.atSite.delete(site);
    return life;
  }

  private rearmed(key: string): Life | undefined {
    const life = this.atSite.get(key);
    return life?.slot ? life : undefined;
  }

  private bestWaiting({ address, time, old }: Poke): Life | undefined {
    const code = [old[0], ...this.timeline.bytesAt(address + 1, time, LONGEST_INSTRUCTION)];
    let best: Life | undefined;
    let longest = 0;
    for (const life of this.waiting) {
      const { slot, origin, trampoline } = life;
      if (origin === address) return life;
      if (origin !== undefined) continue;
      if (trampoline && displaces(trampoline, address, old[0])) return life;
      const same = slot && !trampoline ? slot.new.findIndex((byte, at) => byte !== code[at]) >>> 0 : 0;
      if (same > longest) [best, longest] = [life, same];
    }
    return best;
  }
}

/** A slot holds one instruction, and then a breakpoint or a jump to the one after the original. */
function slotOrigin(bytes: Uint8Array, address: Address): Address | undefined {
  const decoder = new Decoder(bytes, address);
  const back = decoder.decode(address) ? targetOf(bytes, address, decoder.length) : undefined;
  return back === undefined ? undefined : back - decoder.length;
}

/** A trampoline ends with the instructions that the jump displaced, and a jump to the one after them. */
function displaces({ address: start, new: bytes }: Poke, address: Address, first: number | undefined): boolean {
  const end = bytes.length - JUMP_SIZE;
  const size = (targetOf(bytes, start, end) ?? address) - address;
  return size >= JUMP_SIZE && size <= DISPLACED_LIMIT && bytes[end - size] === first;
}
