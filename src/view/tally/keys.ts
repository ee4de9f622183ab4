/** Numbers byte strings, so that hits can be grouped without making a string for each. */
import { ByteWriter } from "../bytes.ts";

const FNV_BASIS = 0x811c9dc5 | 0;
const FNV_PRIME = 0x01000193;

/** Where each key's hash, bytes and value are among its slot's words. */
const Slot = { hash: 0, from: 1, to: 2, value: 3, words: 4 } as const;

/** Write a key's bytes to what `begin` gives, then `find` it, and `add` it if that gives -1. */
export class KeyTable {
  /** The keys that are kept, and after them the one being written. */
  private readonly key = new ByteWriter();
  private kept = 0;
  private count = 0;
  private slots = new Int32Array(64 * Slot.words);
  private hash = 0;

  get bytes(): number {
    return this.kept;
  }

  begin(): ByteWriter {
    this.key.at = this.kept;
    return this.key;
  }

  find(): number {
    const { slots, kept } = this;
    const { buffer, at: end } = this.key;
    let hash = FNV_BASIS;
    for (let at = kept; at < end; at++) hash = Math.imul(hash ^ buffer[at]!, FNV_PRIME);
    hash ^= hash >>> 15;
    this.hash = hash;
    const mask = slots.length - 1;
    for (let slot = (hash * Slot.words) & mask; slots[slot + Slot.to] !== 0; slot = (slot + Slot.words) & mask) {
      let from = slots[slot + Slot.from]!;
      if (slots[slot + Slot.hash] !== hash || slots[slot + Slot.to]! - from !== end - kept) continue;
      let at = kept;
      while (at < end && buffer[at] === buffer[from++]) at++;
      if (at === end) return slots[slot + Slot.value]!;
    }
    return -1;
  }

  /** The key, which is not empty, was just looked for in vain. */
  add(value: number): void {
    if (++this.count * 2 * Slot.words > this.slots.length) {
      const old = this.slots;
      this.slots = new Int32Array(2 * old.length);
      for (let slot = 0; slot < old.length; slot += Slot.words) {
        if (old[slot + Slot.to] !== 0) this.place(old.subarray(slot, slot + Slot.words));
      }
    }
    this.place([this.hash, this.kept, this.key.at, value]);
    this.kept = this.key.at;
  }

  private place(words: ArrayLike<number>): void {
    const { slots } = this;
    const mask = slots.length - 1;
    let slot = (words[Slot.hash]! * Slot.words) & mask;
    while (slots[slot + Slot.to] !== 0) slot = (slot + Slot.words) & mask;
    slots.set(words, slot);
  }
}
