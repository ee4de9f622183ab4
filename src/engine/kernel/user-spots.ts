/** Where in a file each hook's uprobe stands, or why it cannot. */
import { Decoder, LONGEST_INSTRUCTION } from "../../arch/x86/decoder.ts";
import { flowOf } from "../../arch/x86/flow.ts";
import { isMarked, Mark } from "../../arch/x86/piece.ts";
import { probeMayFollow, uprobeObstacle } from "../../arch/x86/uprobes.ts";
import type { Binary } from "../../binary/binary.ts";
import type { Hook } from "../../compile/program.ts";
import type { UprobeSite } from "../../linux/bpf.ts";
import type { Address } from "../../model/address.ts";
import type { Spot } from "./batches.ts";

export type UserSpot = Spot & UprobeSite & { readonly instruction: Uint8Array };

/** Whether the only way to an address is from the instruction before it. */
function onlyFallenInto(binary: Binary, from: Address, address: Address): boolean {
  const flow = flowOf(binary);
  const piece = flow.pieceAt(from);
  if (!piece || !isMarked(piece, address, Mark.instruction) || isMarked(piece, address, Mark.target)) return false;
  return binary.symbols.at(address).length === 0 && flow.transfersTo(address).length === 0;
}

/** @param hooked the addresses of all hooks in the file */
export function userSpot(binary: Binary, hook: Hook, hooked: ReadonlySet<Address>): UserSpot | string {
  for (let base = hook.address; ; ) {
    const offset = binary.elf.offsetOf(base);
    const decoder = new Decoder(binary.bytesAt(base, LONGEST_INSTRUCTION) ?? Buffer.alloc(0), base);
    if (offset === undefined || !decoder.decode(base)) return "no instruction is there";
    if (probeMayFollow(decoder) && !hooked.has(decoder.next) && onlyFallenInto(binary, base, decoder.next)) {
      base = decoder.next;
      continue;
    }
    const obstacle = uprobeObstacle(decoder);
    if (obstacle) return `the kernel cannot probe ${obstacle}`;
    const instruction = decoder.code.subarray(0, decoder.length);
    return { hook, base, offset, instruction, semaphore: hook.semaphore && binary.elf.offsetOf(hook.semaphore) };
  }
}
