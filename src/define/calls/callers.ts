/** The places that calls of a function return to, as far as the code shows them. */

import { flowOf } from "../../arch/x86/flow.ts";
import { Flow } from "../../arch/x86/opcodes.ts";
import { isMarked, Mark } from "../../arch/x86/piece.ts";
import type { Binary } from "../../binary/binary.ts";
import type { Address } from "../../model/address.ts";
import { addToGroup } from "../../model/groups.ts";
import type { CodeAddress } from "./callees.ts";

export class Callers {
  private readonly slots = new Map<Binary, Map<string, Address[]>>();

  constructor(private readonly loaded: () => Iterable<Binary>) {}

  /** After each call of it, direct or through a PLT, and after each call of a function that ends by jumping to it. */
  returnPointsOf(binary: Binary, entry: Address): CodeAddress[] {
    const found: CodeAddress[] = [];
    const pending: CodeAddress[] = [];
    const seen = new Map<Binary, Set<Address>>();
    const add = (file: Binary, address: Address): void => {
      const known = seen.get(file) ?? new Set();
      if (!known.has(address)) pending.push({ binary: file, address });
      seen.set(file, known.add(address));
    };
    add(binary, entry);
    for (const { binary: file, address: target } of pending) {
      const flow = flowOf(file);
      for (const { name } of file.symbols.at(target).filter(({ exported }) => exported)) {
        for (const user of new Set([file, ...this.loaded()])) {
          for (const slot of this.slotsFor(user, name)) add(user, slot);
        }
      }
      for (const address of flow.transfersTo(target)) {
        const { flow: kind, next } = flow.decoderAt(address, 15)!;
        const piece = flow.pieceAt(address);
        if (kind === Flow.call || kind === Flow.indirectCall) {
          // After a call that never returns, there is padding or another function.
          if (piece && isMarked(piece, next, Mark.instruction)) found.push({ binary: file, address: next });
        } else if (file.elf.sectionAt(address)?.name.includes("plt")) {
          add(file, address);
          if (flow.slotOfStub(address - END_BRANCH_SIZE) === target) add(file, address - END_BRANCH_SIZE);
        } else if (piece && piece.start !== target) add(file, piece.start);
      }
    }
    return found;
  }

  private slotsFor(binary: Binary, name: string): readonly Address[] {
    let slots = this.slots.get(binary);
    if (!slots) {
      slots = new Map();
      for (const { symbol, kind, address } of binary.dynamic.relocations()) {
        if (symbol && kind === "symbol") addToGroup(slots, symbol, address);
      }
      this.slots.set(binary, slots);
    }
    return slots.get(name) ?? [];
  }
}

const END_BRANCH_SIZE = 4;
