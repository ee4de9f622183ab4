/** Where an object's own variables are at run time: its segments, and each thread's copy of its TLS. */

import { X86 } from "../../arch/registers.ts";
import type { Binary } from "../../binary/binary.ts";
import type { DynamicRelocation } from "../../binary/elf/types.ts";
import type { Address } from "../../model/address.ts";
import { binary, type Expr, load, register, select, UNAVAILABLE } from "../../model/expression.ts";
import { Unknowable } from "./dwarf/arithmetic.ts";

const THREAD = register(X86.fsBase);

/** Both C libraries keep the thread's vector of TLS blocks in the second word of its control block. */
const VECTOR = load(binary("add", THREAD, 8), 8, "user");

export class ObjectMemory {
  /** @param bias where the object is loaded, less where it was linked */
  constructor(
    readonly object: Binary,
    readonly bias: Expr,
  ) {}

  address(linked: Address): Expr {
    return binary("add", this.bias, linked);
  }

  /** The linked address that an expression stands for, if it is one. */
  linked(address: Expr): Address | undefined {
    if (address.op !== "binary" || address.operator !== "add" || address.left !== this.bias) return undefined;
    return address.right.op === "const" ? Number(address.right.value) : undefined;
  }

  isLoaded(address: Address, size: number): boolean {
    const { loads } = this.object.elf;
    return loads.some(
      (one) => one.readable && address >= one.address && address + size <= one.address + one.memorySize,
    );
  }

  private word({ address }: DynamicRelocation, index = 0): Expr {
    return load(this.address(address + index * 8), 8, "mapped");
  }

  /** Where the loader bound a name: a program may hold the copy of a library's variable that all use. */
  bound(name: string): Expr | undefined {
    const { dynamic, elf } = this.object;
    const slot = dynamic
      .relocations()
      .find((one) => one.symbol === name && elf.sectionAt(one.address)?.name === ".got");
    if (slot?.kind === "symbol") return this.word(slot);
    if (slot?.kind === "tls-offset") return binary("add", THREAD, this.word(slot));
    if (slot?.kind === "tls-module") return this.inBlock(this.word(slot), this.word(slot, 1), UNAVAILABLE);
    return undefined;
  }

  /** A library that was loaded late gets its block when a thread first uses it. */
  private inBlock(module: Expr, offset: Expr, untouched: Expr): Expr {
    const musl = this.object.dynamic.needed.some((name) => name === "libc.so" || name.includes("musl"));
    const block = load(binary("add", VECTOR, binary("mul", module, musl ? 8 : 16)), 8, "user");
    if (musl) return binary("add", block, offset);
    const listed = binary("leu", module, load(binary("sub", VECTOR, 16), 8, "user"));
    return select(listed, select(binary("gts", block, 0), binary("add", block, offset), untouched), untouched);
  }

  threadLocal(offset: Expr): Expr {
    const { elf, dynamic, machine, symbols } = this.object;
    const { tls } = elf;
    if (!tls || machine !== "x86-64") throw new Unknowable("thread-locals cannot be read here");
    if (dynamic.executable) {
      // The program's block ends at the thread pointer, and starts aligned as its image is.
      const padding = BigInt(-tls.address - tls.memorySize) & BigInt(Math.max(1, tls.align) - 1);
      return binary("add", THREAD, binary("sub", offset, BigInt(tls.memorySize) + padding));
    }
    const candidates = dynamic.relocations().filter((one) => one.kind.startsWith("tls-"));
    // One without a symbol is best, since no other object can supply it.
    for (const slot of candidates.sort((a, b) => Number(Boolean(a.symbol)) - Number(Boolean(b.symbol)))) {
      const own = slot.symbol ? symbols.named(slot.symbol).find((one) => one.kind === "tls")?.address : 0;
      if (own === undefined) continue;
      const relative = binary("sub", offset, own + slot.addend);
      if (slot.kind === "tls-offset") return binary("add", binary("add", THREAD, this.word(slot)), relative);
      const untouched = this.initialValue(offset);
      if (slot.kind === "tls-module") return this.inBlock(this.word(slot), offset, untouched);
      // A descriptor's argument is an offset from the thread pointer, or points to a module's number.
      const argument = this.word(slot, 1);
      const fixed = binary("add", binary("add", THREAD, argument), relative);
      return select(binary("lts", argument, 0), fixed, this.inBlock(load(argument, 8, "user"), offset, untouched));
    }
    throw new Unknowable("its library does not say where its thread-locals are");
  }

  private initialValue(offset: Expr): Expr {
    const tls = this.object.elf.tls!;
    return select(binary("ltu", offset, tls.fileSize), binary("add", this.address(tls.address), offset), UNAVAILABLE);
  }
}
