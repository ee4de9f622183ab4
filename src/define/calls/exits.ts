/** Finds every `ret` at which a call of a function can end, following its jumps into other code and other files. */
import { flowOf } from "../../arch/x86/flow.ts";
import { holds, type Piece } from "../../arch/x86/piece.ts";
import type { Binary } from "../../binary/binary.ts";
import type { Address } from "../../model/address.ts";
import type { Call } from "../../model/plan.ts";
import { type CodeAddress, calleesThrough } from "./callees.ts";

export interface Ends {
  readonly returns: readonly CodeAddress[];
  readonly tail: Call["tail"];
}

/** One function's own part in the graph of tail calls. */
interface Node {
  readonly returns: readonly CodeAddress[];
  readonly next: readonly CodeAddress[];
  readonly indirect: boolean;
}

export class ExitFinder {
  private readonly nodes = new Map<Binary, Map<Address, Node>>();

  constructor(private readonly loaded: () => Iterable<Binary>) {}

  /** @param callsItself whether the function ends with a real call of itself, which looks like a loop */
  endsOf(binary: Binary, entry: Address, callsItself: boolean): Ends {
    const first = this.nodeAt({ binary, address: entry });
    if (first.next.length === 0 && !first.indirect && !callsItself) return { returns: first.returns, tail: undefined };
    const reached = new Set([first]);
    let cyclic = callsItself;
    for (const node of reached) {
      for (const place of node.next) {
        cyclic ||= place.binary === binary && place.address === entry;
        reached.add(this.nodeAt(place));
      }
    }
    const nodes = [...reached];
    const direct = reached.size > 1 ? "direct" : undefined;
    const tail = nodes.some((node) => node.indirect) ? "indirect" : cyclic ? "cyclic" : direct;
    // Jumps to several places in one routine reach its returns several times.
    const returns = nodes.flatMap((node) => node.returns);
    const distinct = new Map(returns.map((place) => [`${place.address} ${place.binary.path}`, place]));
    return { returns: [...distinct.values()], tail };
  }

  private nodeAt({ binary, address }: CodeAddress): Node {
    const known = this.nodes.get(binary) ?? new Map<Address, Node>();
    this.nodes.set(binary, known);
    const node = known.get(address) ?? this.read(binary, address);
    known.set(address, node);
    return node;
  }

  private read(binary: Binary, entry: Address): Node {
    const flow = flowOf(binary);
    const next: CodeAddress[] = [];
    let indirect = false;
    const through = (slot: Address): void => {
      const callees = calleesThrough(binary, slot, this.loaded());
      if (callees) next.push(...callees);
      else indirect = true;
    };
    const stub = flow.slotOfStub(entry);
    if (stub !== undefined) through(stub);
    const parts = stub === undefined ? flow.partsOf(entry) : [];
    for (const part of parts) {
      for (const { target } of part.jumps) {
        if (!parts.some((one) => holds(one, target))) next.push({ binary, address: target });
      }
      for (const { address, slot, targets } of part.indirectJumps) {
        if (slot !== undefined) through(slot);
        else if (!targets) indirect ||= flow.frameIsEmpty(address) !== false;
      }
      if (fallsIntoNext(binary, part)) next.push({ binary, address: part.end });
    }
    const returns = parts.flatMap((part) => part.returns.map((address) => ({ binary, address })));
    return { returns, next, indirect: indirect || (stub === undefined && parts.length === 0) };
  }
}

/** Compiled code runs off its end only where it was told that it cannot get there. */
function fallsIntoNext(binary: Binary, part: Piece): boolean {
  return part.fallsThrough && flowOf(binary).frameIsEmpty(part.end - 1) !== false && binary.elf.isCode(part.end);
}
