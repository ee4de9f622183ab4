/** The history of the code in one address space: the kernel's, or a process's. */
import type { Address } from "../../model/address.ts";
import type { CodeSymbol, FunctionImage, Mapping, Poke, Time } from "../../model/records.ts";
import { type Region, Regions } from "../../model/regions.ts";

/** `undefined` is a byte that is not known. */
export type Bytes = (number | undefined)[];

/** From here on, a range holds other code, and nothing that was known about it counts. */
interface Reset {
  readonly time: Time;
  readonly start: Address;
  readonly end: Address;
  /** How many pokes came before it, which tells their order where times are equal. */
  readonly after: number;
}

const CELL = 16;

export class CodeSpace {
  readonly regions = new Regions();
  private readonly pokes: Poke[] = [];
  /** Indexes into `pokes`, of those that touch each cell. */
  private readonly cells = new Map<number, number[]>();
  private readonly resets: Reset[] = [];

  /** A forked process starts with the code that its parent had. */
  constructor(
    readonly born: Time,
    private readonly parent?: CodeSpace,
  ) {}

  /** Gives what earlier pokes had left in its place, if that is not what the poke found. */
  poke(poke: Poke): Bytes | undefined {
    const { address, time, old } = poke;
    const expected = this.bytesAt(address, time, old.length || poke.new.length, false);
    if (poke.function) this.addFunction(poke.function, time);
    const index = this.pokes.push(poke) - 1;
    for (let cell = Math.floor(address / CELL); cell * CELL < address + expected.length; cell++) {
      if (!this.cells.has(cell)) this.cells.set(cell, []);
      this.cells.get(cell)!.push(index);
    }
    return expected.some((byte, at) => byte !== undefined && byte !== old[at]) ? expected : undefined;
  }

  addFunction(image: FunctionImage, time: Time): void {
    const [before, after] = this.resetsAround(this.resets, image.address, time);
    this.regions.add(image, "function", before?.time ?? -Infinity);
    if (after) this.regions.end(image.address, image.address + image.size, after.time);
  }

  announce(symbol: CodeSymbol): void {
    this.regions.announce(symbol);
    const { address, size, time, kind } = symbol;
    // BPF programs come and go in great numbers, and few are poked.
    if (!symbol.registered && (kind === "ool" || this.isPoked(address, size)))
      this.reset(address, address + size, time);
  }

  map({ start, end, time }: Mapping): void {
    // Those that come with a fork only repeat what the parent had.
    if (time === this.born) return;
    this.regions.end(start, end, time);
    this.reset(start, end, time);
  }

  regionAt(address: Address, time: Time): Region | undefined {
    const own = this.regions.at(address, time);
    if (own || this.resetsAround(this.resets, address, time)[0]) return own;
    return this.parent?.regionAt(address, Math.min(time, this.born));
  }

  /** @param images whether bytes that no poke has touched may come from functions' images */
  bytesAt(address: Address, time: Time, size: number, images = true): Bytes {
    const resets = this.resets.filter(({ start, end }) => start < address + size && end > address);
    const inherited = this.parent?.bytesAt(address, Math.min(time, this.born), size, false);
    return Array.from({ length: size }, (_, offset) => {
      const at = address + offset;
      const [before, after] = this.resetsAround(resets, at, time);
      const [last, next] = this.pokesAround(at, time, before?.after ?? 0, after?.after ?? Infinity);
      const left = last ? last.new[at - last.address] : before ? undefined : inherited?.[offset];
      const found = next?.old[at - next.address];
      // Across a gap there is no telling when the byte changed.
      if (last || left !== undefined) return next && found !== left ? undefined : left;
      if (next || !images) return found;
      const region = this.regionAt(at, time);
      return region?.bytes?.[at - region.address];
    });
  }

  private pokesAround(address: Address, time: Time, first: number, end: number): [Poke | undefined, Poke | undefined] {
    const indexes = this.cells.get(Math.floor(address / CELL)) ?? [];
    let next: Poke | undefined;
    for (let at = indexes.length - 1; at >= 0 && indexes[at]! >= first; at--) {
      const poke = this.pokes[indexes[at]!]!;
      const offset = address - poke.address;
      if (indexes[at]! >= end || offset < 0 || offset >= Math.max(poke.old.length, poke.new.length)) continue;
      if (poke.time <= time) return [poke, next];
      next = poke;
    }
    return [undefined, next];
  }

  private resetsAround(resets: readonly Reset[], address: Address, time: Time): [Reset | undefined, Reset | undefined] {
    const covering = resets.filter(({ start, end }) => address >= start && address < end);
    return [covering.findLast((reset) => reset.time <= time), covering.find((reset) => reset.time > time)];
  }

  private reset(start: Address, end: Address, time: Time): void {
    this.resets.push({ time, start, end, after: this.pokes.length });
  }

  private isPoked(address: Address, size: number): boolean {
    const [first, last] = [Math.floor(address / CELL), Math.floor((address + size) / CELL)];
    if (last - first > this.cells.size) return [...this.cells.keys()].some((cell) => cell >= first && cell <= last);
    for (let cell = first; cell <= last; cell++) if (this.cells.has(cell)) return true;
    return false;
  }
}
