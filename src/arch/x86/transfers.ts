/** An index of all bytes in a file that look like a call or a jump, by where they would go. It decodes nothing. */
import type { Binary } from "../../binary/binary.ts";
import type { Address } from "../../model/address.ts";
import { Opcode } from "./opcodes.ts";

const ESCAPE = 0x0f;
/** The ModRM bytes of `call *slot(%rip)` and `jmp *slot(%rip)`. */
const THROUGH_SLOT = [0x15, 0x25] as const;
const DISTANCE_SIZE = 4;

/** The length of the opcode that two bytes start, by their little-endian value; 0 if it takes no distance. */
function opcodeLengths(): Uint8Array {
  const lengths = new Uint8Array(1 << 16);
  for (let second = 0; second < 256; second++) {
    lengths[Opcode.call | (second << 8)] = lengths[Opcode.jump | (second << 8)] = 1;
  }
  for (let condition = 0; condition < 16; condition++)
    lengths[ESCAPE | (((Opcode.branch & 0xff) + condition) << 8)] = 2;
  for (const modrm of THROUGH_SLOT) lengths[Opcode.indirect | (modrm << 8)] = 2;
  return lengths;
}

/** A chained hash table in typed arrays, since a large program has a million entries. Links count from 1. */
export class TransferIndex {
  private readonly base: Address;
  private readonly heads: Int32Array;
  /** Three words each: the link to the next, then the target and the source, both from `base`. */
  private entries = new Int32Array(3 << 12);
  private used = 3;

  constructor(binary: Binary) {
    const { elf } = binary;
    const sections = elf.sections.filter((section) => section.executable && section.allocated);
    const segments = elf.loads.filter((load) => load.executable).map((load) => ({ ...load, size: load.fileSize }));
    const regions = sections.length > 0 ? sections : segments;
    const size = Math.min(
      regions.reduce((sum, region) => sum + region.size, 0),
      elf.bytes.length,
    );
    this.base = regions[0]?.address ?? 0;
    this.heads = new Int32Array(2 ** Math.ceil(Math.log2(size / 64 + 1)));
    const lengths = opcodeLengths();
    for (const { address, size } of regions) {
      const code = binary.bytesAt(address, size);
      if (code) this.scan(code, address - this.base, lengths);
    }
  }

  /** The addresses of the opcodes. */
  to(target: Address): Address[] {
    const { entries } = this;
    const key = target - this.base;
    const found: Address[] = [];
    for (let at = this.heads[this.slotOf(key)]!; at !== 0; at = entries[at]!) {
      if (entries[at + 1] === key) found.push(this.base + entries[at + 2]!);
    }
    return found.reverse();
  }

  private slotOf(key: number): number {
    return (key ^ (key >> 4)) & (this.heads.length - 1);
  }

  private scan(code: Uint8Array, origin: number, lengths: Uint8Array): void {
    for (let at = 0, last = code.length - DISTANCE_SIZE; at < last; at++) {
      const length = lengths[code[at]! | (code[at + 1]! << 8)]!;
      if (length === 0) continue;
      const field = at + length;
      const distance = code[field]! | (code[field + 1]! << 8) | (code[field + 2]! << 16) | (code[field + 3]! << 24);
      this.add((origin + field + DISTANCE_SIZE + distance) | 0, origin + at);
    }
  }

  private add(target: number, source: number): void {
    if (this.used === this.entries.length) {
      const larger = new Int32Array(this.used * 2);
      larger.set(this.entries);
      this.entries = larger;
    }
    const { entries, used } = this;
    const slot = this.slotOf(target);
    entries[used] = this.heads[slot]!;
    entries[used + 1] = target;
    entries[used + 2] = source;
    this.heads[slot] = used;
    this.used += 3;
  }
}
