/** The ways between the instructions of one function. */

import { flowOf } from "../../arch/x86/flow.ts";
import { Flow } from "../../arch/x86/opcodes.ts";
import { continues, holds, isMarked, Mark, type Piece } from "../../arch/x86/piece.ts";
import { isShuffle, isStore } from "../../arch/x86/stores.ts";
import type { Binary } from "../../binary/binary.ts";
import type { Die, LineRow } from "../../binary/dwarf/types.ts";
import type { Address } from "../../model/address.ts";
import { addToGroup } from "../../model/groups.ts";
import { entryOf } from "../functions/instance.ts";
import { neverReturns, neverReturnsThrough } from "./no-return.ts";

export interface Step {
  /** Its place among the function's instructions. */
  readonly index: number;
  readonly address: Address;
  readonly flow: Flow;
  readonly stores: boolean;
  /** Whether it only copies a word between registers, or between one and the stack frame. */
  readonly shuffles: boolean;
  /** Whether more than the instruction before can lead here. */
  readonly joined: boolean;
  /** The next instruction, if control can go on to it. */
  readonly onward: Address | undefined;
  readonly targets: readonly Address[];
}

const NONE: readonly Address[] = [];
const known = new WeakMap<Die, Paths | undefined>();

/** Nothing if there is no decoder for the subprogram's code. */
export function pathsOf(binary: Binary, host: Die): Paths | undefined {
  if (!known.has(host)) {
    const entry = binary.machine === "x86-64" ? entryOf(binary, host) : undefined;
    const parts = entry === undefined ? [] : flowOf(binary).partsOf(entry);
    known.set(host, parts.length > 0 ? new Paths(binary, parts) : undefined);
  }
  return known.get(host);
}

export class Paths {
  readonly start: Address;
  private readonly steps = new Map<Address, Step>();
  private readonly sources = new Map<Address, Address[]>();

  constructor(
    private readonly binary: Binary,
    private readonly parts: readonly Piece[],
  ) {
    this.start = parts[0]!.start;
    const crossings = parts.length > 1 ? parts.flatMap(({ jumps }) => jumps.map(({ target }) => target)) : [];
    const targets = new Set(crossings);
    for (const part of parts) this.read(part, (at) => isMarked(part, at, Mark.target) || targets.has(at));
  }

  get size(): number {
    return this.steps.size;
  }

  /** Nothing outside the function, or in the padding after a call that never returns. */
  stepAt(address: Address): Step | undefined {
    return this.steps.get(address);
  }

  /** A damaged row may claim to be of any length. */
  stepsIn({ address, end }: Pick<LineRow, "address" | "end">): Step[] {
    const steps: Step[] = [];
    for (const part of this.parts) {
      for (let at = Math.max(address, part.start); at < Math.min(end, part.end); at++)
        if (this.steps.has(at)) steps.push(this.steps.get(at)!);
    }
    return steps;
  }

  after(address: Address): readonly Address[] {
    const step = this.steps.get(address);
    return step?.onward === undefined ? (step?.targets ?? NONE) : [step.onward, ...step.targets];
  }

  before(address: Address): readonly Address[] {
    return this.sources.get(address) ?? NONE;
  }

  private read(part: Piece, isJoin: (address: Address) => boolean): void {
    const { decoder } = part;
    for (let at = part.start; at < part.end; at++) {
      if (!isMarked(part, at, Mark.instruction) || !decoder.decode(at)) continue;
      const { flow, target, next } = decoder;
      const [stores, shuffles] = [isStore(decoder), isShuffle(decoder)];
      let targets = flow === Flow.jump || flow === Flow.branch ? [target] : NONE;
      if (flow === Flow.indirectJump) targets = part.indirectJumps.find((one) => one.address === at)?.targets ?? NONE;
      const resumed = flow === Flow.call || flow === Flow.indirectCall ? this.afterDeadEnd(part, isJoin) : undefined;
      const onward = continues(flow) && resumed === undefined && holds(part, next) ? next : undefined;
      this.steps.set(at, {
        index: this.steps.size,
        address: at,
        flow,
        stores,
        shuffles,
        joined: isJoin(at),
        onward,
        targets,
      });
      for (const to of this.after(at)) addToGroup(this.sources, to, at);
      at = (resumed ?? next) - 1;
    }
  }

  /** Where code starts again after the call that was just decoded, if that never returns. */
  private afterDeadEnd({ decoder }: Piece, isJoin: (address: Address) => boolean): Address | undefined {
    const { flow, target, next, ripRelative, displacement } = decoder;
    let at = next;
    while (!isJoin(at) && decoder.decode(at) && decoder.isNop) at = decoder.next;
    if (!isJoin(at)) return undefined;
    if (flow === Flow.call) return neverReturns(this.binary, target) ? at : undefined;
    return ripRelative && neverReturnsThrough(this.binary, next + displacement) ? at : undefined;
  }
}
