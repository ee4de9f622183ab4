/** The instructions and jumps of one contiguous piece of code: a function, or a detached part of one. */
import type { Binary } from "../../binary/binary.ts";
import type { Address } from "../../model/address.ts";
import { Decoder, NO_REGISTER } from "./decoder.ts";
import { Flow, Opcode } from "./opcodes.ts";
import { resolveTables } from "./tables.ts";

/** Bits of `Piece.marks`. */
export const Mark = {
  instruction: 1,
  /** The piece's own code, its tables or an exception can lead here other than by falling through. */
  target: 2,
} as const;

export interface Transfer {
  readonly address: Address;
  readonly target: Address;
}

export interface IndirectJump {
  readonly address: Address;
  /** For a jump through a word at a fixed address, such as a GOT slot: that address. */
  readonly slot?: Address;
  /** For a jump through a table of labels: every place that it goes to, and perhaps a few more. */
  readonly targets?: readonly Address[];
}

export interface Piece {
  readonly start: Address;
  readonly end: Address;
  /** For this piece's bytes alone. */
  readonly decoder: Decoder;
  /** One for each byte. */
  readonly marks: Uint8Array;
  /** Whether all of it is instructions. If not, only those that control flow leads to are known. */
  readonly regular: boolean;
  readonly returns: readonly Address[];
  /** Direct jumps and branches, those that leave the piece too. */
  readonly jumps: readonly Transfer[];
  readonly calls: readonly Transfer[];
  readonly indirectJumps: readonly IndirectJump[];
  readonly landingPads: readonly Address[];
  /** The addresses that its instructions name: by `rip`, absolutely, or as a constant that could be one. */
  readonly references: readonly Transfer[];
  /** Whether control can run off its end, other than from a call, as it does between assembly routines. */
  readonly fallsThrough: boolean;
}

/** No constant below this is an address, since nothing is mapped there. */
export const LOWEST_ADDRESS = 0x10000;

/** @param bounded whether `end` is where the code ends, rather than only where the next symbol starts */
export function readPiece(binary: Binary, code: Uint8Array, start: Address, bounded: boolean): Piece {
  const landingPads = binary.frames.entryAt(start)?.landingPads() ?? [];
  if (bounded) {
    const swept = new PieceReader(binary, code, start, landingPads, true);
    if (swept.sweep()) return swept;
  }
  const followed = new PieceReader(binary, code, start, landingPads, false);
  followed.follow();
  return followed;
}

export function isMarked(piece: Piece, address: Address, mark: number): boolean {
  return ((piece.marks[address - piece.start] ?? 0) & mark) !== 0;
}

export function holds(piece: Piece, address: Address): boolean {
  return address >= piece.start && address < piece.end;
}

class PieceReader implements Piece {
  readonly end: Address;
  readonly decoder: Decoder;
  readonly marks: Uint8Array;
  readonly returns: Address[] = [];
  readonly jumps: Transfer[] = [];
  readonly calls: Transfer[] = [];
  readonly references: Transfer[] = [];
  indirectJumps: IndirectJump[] = [];
  fallsThrough = false;
  private readonly fixed: boolean;
  private readsItself = false;

  constructor(
    private readonly binary: Binary,
    code: Uint8Array,
    readonly start: Address,
    readonly landingPads: readonly Address[],
    readonly regular: boolean,
  ) {
    this.end = start + code.length;
    this.decoder = new Decoder(code, start);
    this.marks = new Uint8Array(code.length);
    this.fixed = binary.elf.kind === "executable";
  }

  /** Decodes from end to end. It answers false on any sign of data among the instructions. */
  sweep(): boolean {
    const { decoder } = this;
    for (let address = this.start; address < this.end; address = decoder.next) {
      if (!decoder.decode(address)) return false;
      this.note();
      if (!decoder.isNop) this.fallsThrough = decoder.flow === Flow.next || decoder.flow === Flow.branch;
    }
    const aligned = ({ target }: Transfer) => !holds(this, target) || isMarked(this, target, Mark.instruction);
    if (this.readsItself || !this.jumps.every(aligned)) return false;
    this.markTargets();
    return true;
  }

  /** Decodes only what control flow leads to. */
  follow(): void {
    const { decoder } = this;
    for (let pending = [this.start, ...this.landingPads]; pending.length > 0; ) {
      for (let address = pending.pop(); address !== undefined; address = pending.pop()) {
        if (isMarked(this, address, Mark.instruction) || !decoder.decode(address)) continue;
        this.note();
        const { flow, next } = decoder;
        if (flow === Flow.jump || flow === Flow.branch) pending.push(decoder.target);
        if (flow === Flow.next || flow === Flow.branch) this.fallsThrough ||= next === this.end;
        if (continues(flow)) pending.push(next);
      }
      pending = this.markTargets().filter((to) => !isMarked(this, to, Mark.instruction) && decoder.decode(to));
    }
  }

  private note(): void {
    const { decoder } = this;
    const { address, flow, target } = decoder;
    this.marks[address - this.start]! |= Mark.instruction;
    if (flow === Flow.return) this.returns.push(address);
    else if (flow === Flow.jump || flow === Flow.branch) this.jumps.push({ address, target });
    else if (flow === Flow.call) this.calls.push({ address, target });
    else if (flow === Flow.indirectJump)
      this.indirectJumps.push({ address, ...(decoder.ripRelative && { slot: target }) });
    if (decoder.ripRelative) {
      this.references.push({ address, target });
      this.readsItself ||= decoder.opcode !== Opcode.lea && holds(this, target);
    } else if (this.fixed) {
      const named = absoluteOperand(decoder);
      if (Math.abs(named) >= LOWEST_ADDRESS) this.references.push({ address, target: named });
    }
  }

  /** Gives the targets of the jump tables. */
  private markTargets(): Address[] {
    const mark = (target: Address): void => {
      if (holds(this, target)) this.marks[target - this.start]! |= Mark.target;
    };
    for (const transfers of [this.jumps, this.calls]) for (const { target } of transfers) mark(target);
    for (const { target } of this.references) if (target !== this.start) mark(target);
    this.landingPads.forEach(mark);
    if (this.indirectJumps.every((jump) => jump.slot !== undefined)) return [];
    const { jumps, labels } = resolveTables(this.binary, this);
    this.indirectJumps = jumps;
    labels.forEach(mark);
    return jumps.flatMap((jump) => jump.targets ?? []);
  }
}

/** Whether the next instruction can run after one with this flow. */
export function continues(flow: Flow): boolean {
  return flow === Flow.next || flow === Flow.branch || flow === Flow.call || flow === Flow.indirectCall;
}

function absoluteOperand(decoder: Decoder): number {
  const { opcode } = decoder;
  if ((opcode & ~7) === Opcode.movImmediate || opcode === Opcode.storeImmediate) return decoder.immediate;
  return decoder.base === NO_REGISTER ? decoder.displacement : 0;
}
