/** A piece of code with the padding after it, as someone sees it who wants to overwrite part of it. */

import type { Address } from "../../model/address.ts";
import { addToGroup } from "../../model/groups.ts";
import type { Decoder } from "./decoder.ts";
import type { CodeFlow } from "./flow.ts";
import { whyImmovable } from "./moving.ts";
import { Flow, Opcode, SHORT_JUMP_DISTANCE } from "./opcodes.ts";
import { continues, holds, isMarked, Mark, type Piece, type Transfer } from "./piece.ts";

export interface Step {
  readonly address: Address;
  readonly end: Address;
  readonly flow: Flow;
  readonly padding: boolean;
  /** A byte between two sections, which is no instruction and which nothing reaches. */
  readonly gap?: true;
  readonly syscall: boolean;
  readonly immovable: string | undefined;
}

/** The direct jumps that lead to an instruction, or `pinned` if something that cannot be redirected may. */
export type Arrivals = readonly Address[] | "pinned";

const PADDING_LIMIT = 64;

export function stepOf(decoder: Decoder): Step {
  const { address, next, flow, opcode } = decoder;
  const padding = decoder.isNop || opcode === Opcode.int3;
  return { address, end: next, flow, padding, syscall: opcode === Opcode.syscall, immovable: whyImmovable(decoder) };
}

const SHORT_JUMPS = new Uint8Array(256)
  .fill(1, Opcode.shortBranch, Opcode.shortBranch + 16)
  .fill(1, Opcode.loopne, Opcode.jrcxz + 1)
  .fill(1, Opcode.shortJump, Opcode.shortJump + 1);

const terrains = new WeakMap<Piece, Terrain>();

export function terrainOf(flow: CodeFlow, piece: Piece): Terrain {
  const terrain = terrains.get(piece) ?? new Terrain(flow, piece);
  terrains.set(piece, terrain);
  return terrain;
}

export class Terrain {
  private readonly steps = new Map<Address, Step | undefined>();
  private readonly pinned = new Set<Address>();
  private readonly sources = new Map<Address, Address[]>();
  private readonly unresolved: Address[];
  private readonly padding: Step[] = [];
  private readonly proven = new Map<Address, Arrivals>();
  private shortJumps?: Transfer[];
  private opaque?: Set<string>;

  constructor(
    private readonly flow: CodeFlow,
    readonly piece: Piece,
  ) {
    this.unresolved = piece.indirectJumps
      .filter((jump) => jump.slot === undefined && !jump.targets)
      .map((jump) => jump.address);
    for (const { address, target } of piece.jumps) addToGroup(this.sources, target, address);
    for (const owner of [piece, ...this.hotParts()]) {
      for (const { target } of [...owner.calls, ...owner.references]) this.pinned.add(target);
      for (const pad of owner.landingPads) this.pinned.add(pad);
      for (const list of new Set(owner.indirectJumps.map((jump) => jump.targets)))
        for (const to of list ?? []) this.pinned.add(to);
    }
    this.findPadding();
  }

  at(address: Address): Step | undefined {
    if (address >= (this.padding[0]?.address ?? this.piece.end))
      return this.padding.find((step) => step.address === address);
    if (!this.steps.has(address)) {
      const { decoder } = this.piece;
      const known = isMarked(this.piece, address, Mark.instruction) && decoder.decode(address);
      this.steps.set(address, known ? stepOf(decoder) : undefined);
    }
    return this.steps.get(address);
  }

  /** The instruction that ends where this one starts. */
  before(address: Address): Step | undefined {
    for (let start = address - 1; start >= this.piece.start && start >= address - 15; start--) {
      const step = this.at(start);
      if (step) return step.end === address ? step : undefined;
    }
    return undefined;
  }

  /** @param local whether to trust that no other function jumps here, which spares a scan of the whole file */
  arrivals(step: Step, local: boolean): Arrivals {
    const arrivals = this.proven.get(step.address) ?? this.findArrivals(step, local);
    if (!local) this.proven.set(step.address, arrivals);
    return arrivals;
  }

  private findArrivals(step: Step, local: boolean): Arrivals {
    const { address } = step;
    const marked = isMarked(this.piece, address, Mark.target);
    const near = this.sources.get(address) ?? [];
    if (this.pinned.has(address) || (marked && (near.length === 0 || this.unresolved.length > 0))) return "pinned";
    const far = local ? [] : this.flow.transfersTo(address).filter((source) => !holds(this.piece, source));
    if (far.some((source) => this.flow.decoderAt(source, 15)?.flow === Flow.call)) return "pinned";
    if (!local && (this.flow.binary.symbols.at(address).length > 0 || this.neighbourJumpsTo(address))) return "pinned";
    if (step.padding) return [...near, ...far];
    if (near.length + far.length === 0 && this.isCutOff(address)) return "pinned";
    return this.opaqueFrames().has(this.frameAt(address)) ? "pinned" : [...near, ...far];
  }

  /** Whether nothing falls through to an address. */
  private isCutOff(address: Address): boolean {
    let previous = this.before(address);
    while (previous?.padding && !isMarked(this.piece, previous.address, Mark.target)) {
      const earlier = this.before(previous.address);
      if (!earlier) return false;
      previous = earlier;
    }
    return previous === undefined || (!previous.padding && !continues(previous.flow));
  }

  /**
   * Code that nothing is known to reach shows that an unresolved jump has unknown targets in this piece. Those
   * can only be where the frame is as it is at the jump.
   */
  private opaqueFrames(): Set<string> {
    if (this.opaque) return this.opaque;
    const { piece } = this;
    let orphan = false;
    for (let address = piece.start + 1; this.unresolved.length > 0 && address < piece.end && !orphan; address++) {
      if (piece.marks[address - piece.start] !== Mark.instruction || this.at(address)?.padding) continue;
      orphan = this.isCutOff(address) && this.flow.transfersTo(address).length === 0;
    }
    this.opaque = new Set(orphan || !piece.regular ? this.unresolved.map((jump) => this.frameAt(jump)) : []);
    return this.opaque;
  }

  private frameAt(address: Address): string {
    const cfa = this.unresolved.length > 0 ? this.flow.binary.frames.rowAt(address)?.cfa : undefined;
    return cfa?.kind === "register" ? `${cfa.register}+${cfa.offset}` : "unknown";
  }

  private neighbourJumpsTo(address: Address): boolean {
    const { piece, flow } = this;
    this.shortJumps ??= [
      ...this.shortJumpsIn(piece.start - SHORT_JUMP_DISTANCE, piece.start),
      ...this.shortJumpsIn(piece.end, piece.end + SHORT_JUMP_DISTANCE + PADDING_LIMIT),
    ];
    const leadsHere = ({ target }: Transfer): boolean => target === address;
    return this.shortJumps.some((jump) => leadsHere(jump) && flow.pieceAt(jump.address)?.jumps.some(leadsHere));
  }

  /** The bytes that look like a short jump into this piece. */
  private shortJumpsIn(from: Address, to: Address): Transfer[] {
    const { piece, flow } = this;
    const start = Math.max(from, flow.binary.elf.sectionAt(piece.start)?.address ?? 0);
    const bytes = flow.binary.bytesAt(start, to - start);
    const found: Transfer[] = [];
    for (let offset = 0; bytes && offset + 1 < bytes.length; offset++) {
      if (!SHORT_JUMPS[bytes[offset]!]) continue;
      const target = start + offset + 2 + ((bytes[offset + 1]! << 24) >> 24);
      if (target > piece.start && target < piece.end + PADDING_LIMIT) found.push({ address: start + offset, target });
    }
    return found;
  }

  /** The tables and landing pads that lead into a cold part belong to the function that it jumps back to. */
  private hotParts(): Piece[] {
    const { piece, flow } = this;
    const name = flow.binary.symbols.at(piece.start)[0]?.name;
    if (name === undefined ? flow.frameIsEmpty(piece.start) !== false : !name.includes(".cold")) return [];
    const outside = piece.jumps.filter(({ target }) => !holds(piece, target));
    return [...new Set(outside.flatMap(({ target }) => flow.pieceAt(target) ?? []))];
  }

  /** A symbol without a size takes in the padding after its last instruction. */
  private endOfCode(): Address {
    const { start, end, marks, regular, decoder } = this.piece;
    const last = regular ? -1 : marks.findLastIndex((mark) => mark !== 0);
    const known = last >= 0 && isMarked(this.piece, start + last, Mark.instruction) && decoder.decode(start + last);
    if (!known) return end;
    const from = decoder.next;
    while (decoder.next < end) if (!decoder.decode(decoder.next) || !decoder.isNop) return end;
    return from;
  }

  private findPadding(): void {
    const end = this.endOfCode();
    const { symbols, frames, elf } = this.flow.binary;
    const section = elf.sectionAt(end - 1);
    const limit = Math.min(
      end + PADDING_LIMIT,
      symbols.after(end - 1) ?? Infinity,
      section ? section.address + section.size : end,
    );
    const decoder = limit > end ? this.flow.decoderAt(end, limit - end) : undefined;
    for (let more = decoder !== undefined; decoder && more; more = decoder.decode(decoder.next)) {
      const step = stepOf(decoder);
      if (!step.padding || frames.entryAt(step.address)?.start === step.address) break;
      this.padding.push(step);
    }
    const last = this.before(end);
    const from = this.padding.at(-1)?.end ?? end;
    if (!section || from !== section.address + section.size || !last || continues(last.flow)) return;
    const next = elf.sections.find(({ address, size }) => size > 0 && address >= from);
    if (!next || next.address - from > PADDING_LIMIT || next.flags !== section.flags) return;
    for (let address = from; address < next.address; address++) {
      this.padding.push({ ...last, address, end: address + 1, padding: true, gap: true });
    }
  }
}
