/** The control flow of an x86-64 file: which piece of code holds an address, and who calls or jumps to one. */

import type { Binary } from "../../binary/binary.ts";
import type { Address } from "../../model/address.ts";
import { X86 } from "../registers.ts";
import { Decoder } from "./decoder.ts";
import { RETURN_ADDRESS_SIZE } from "./frame-key.ts";
import { Flow, Opcode, SHORT_JUMP_DISTANCE } from "./opcodes.ts";
import { holds, isMarked, Mark, type Piece, readPiece } from "./piece.ts";
import { TransferIndex } from "./transfers.ts";

/** No piece is longer. */
const PIECE_LIMIT = 16 << 20;
const STUB_SIZE = 16;

const flows = new WeakMap<Binary, CodeFlow>();

/** Everyone shares it, so that each piece is decoded once. */
export function flowOf(binary: Binary): CodeFlow {
  const flow = flows.get(binary) ?? new CodeFlow(binary);
  flows.set(binary, flow);
  return flow;
}

export class CodeFlow {
  private readonly pieces = new Map<Address, Piece>();
  /** Those that start where only a jump says that code does. */
  private readonly stray = new Map<Address, Piece>();
  private readonly parts = new Map<Address, readonly Piece[]>();
  private index: TransferIndex | undefined;

  constructor(readonly binary: Binary) {}

  /** By its symbol or, in a stripped file, its call-frame information. Nothing if neither covers the address. */
  pieceAt(address: Address): Piece | undefined {
    const known = this.pieces.get(address);
    if (known) return known;
    const { symbols, frames } = this.binary;
    const symbol = symbols.covering(address);
    if (symbol && symbol.size > 0) return this.read(symbol.address, symbol.address + symbol.size, true);
    const frame = frames.entryAt(address);
    // A signal frame's entry starts one byte early, in the middle of the padding.
    if (frame && !frame.signal) return this.read(frame.start, frame.end, true);
    const piece = symbol && this.unbounded(symbol.address, this.pieces);
    return piece && isMarked(piece, address, Mark.instruction) ? piece : undefined;
  }

  /** The same for an address at which an instruction is known to start, such as a jump's target. */
  pieceFrom(address: Address): Piece | undefined {
    const piece = this.pieceAt(address);
    return piece && isMarked(piece, address, Mark.instruction) ? piece : this.unbounded(address, this.stray);
  }

  /** The pieces of the function that starts at an address: its own, then its cold parts. */
  partsOf(entry: Address): readonly Piece[] {
    const known = this.parts.get(entry);
    if (known) return known;
    const first = this.pieceFrom(entry);
    const parts = first ? [first] : [];
    const isNew = (address: Address) => !parts.some((one) => holds(one, address));
    const add = (address: Address): void => {
      const part = isNew(address) ? this.pieceFrom(address) : undefined;
      if (part && !parts.includes(part)) parts.push(part);
    };
    for (const part of parts) {
      for (const { address, target } of part.jumps) {
        if (!holds(part, target) && isNew(target) && this.staysInFunction(address, target)) add(target);
      }
      for (const targets of new Set(part.indirectJumps.map((jump) => jump.targets))) targets?.forEach(add);
      part.landingPads.forEach(add);
    }
    this.parts.set(entry, parts);
    return parts;
  }

  /** The direct jumps and branches to an address, in the function that starts at `entry`. */
  jumpsTo(entry: Address, address: Address): Address[] {
    const found: Address[] = [];
    for (const part of this.partsOf(entry)) {
      if (holds(part, address) && !isMarked(part, address, Mark.target)) continue;
      for (const jump of part.jumps) if (jump.target === address) found.push(jump.address);
    }
    return found;
  }

  /** Whether the stack pointer points to the return address, as at an entry or a tail call. It may not be known. */
  frameIsEmpty(address: Address): boolean | undefined {
    const cfa = this.binary.frames.rowAt(address)?.cfa;
    return cfa && cfa.kind === "register" && cfa.register === X86.sp && cfa.offset === RETURN_ADDRESS_SIZE;
  }

  /** If all that the code at an address does is to jump through a word, as a PLT entry does: that word's address. */
  slotOfStub(address: Address): Address | undefined {
    const decoder = this.decoderAt(address, STUB_SIZE);
    if (!decoder || (decoder.isEndBranch && !decoder.decode(decoder.next))) return undefined;
    return decoder.flow === Flow.indirectJump && decoder.ripRelative ? decoder.target : undefined;
  }

  /** A decoder for so many bytes that has decoded the instruction at an address. */
  decoderAt(address: Address, size: number): Decoder | undefined {
    const code = this.binary.bytesAt(address, size);
    const decoder = code && new Decoder(code, address);
    return decoder?.decode(address) ? decoder : undefined;
  }

  /**
   * The instructions anywhere in the file that call or jump to an address, directly or through the word at that
   * address. The first use scans all code, at about 2 ms a megabyte.
   */
  transfersTo(target: Address): Address[] {
    this.index ??= new TransferIndex(this.binary);
    return [...this.index.to(target), ...this.shortJumpsTo(target)].flatMap((opcode) => {
      const piece = this.pieceAt(opcode) ?? this.stubAround(opcode);
      // The opcode may follow a prefix, or be no opcode at all.
      let start = opcode;
      while (piece && start > piece.start && !isMarked(piece, start, Mark.instruction)) start--;
      const real = piece?.decoder.decode(start) && piece.decoder.flow !== Flow.next && piece.decoder.target === target;
      return real ? [start] : [];
    });
  }

  /** The addresses of bytes that look like a jump or a branch with an 8-bit distance. */
  private shortJumpsTo(target: Address): Address[] {
    const start = Math.max(target - SHORT_JUMP_DISTANCE, this.binary.elf.sectionAt(target)?.address ?? target);
    const code = this.binary.bytesAt(start, target - start + SHORT_JUMP_DISTANCE) ?? Buffer.alloc(0);
    const found: Address[] = [];
    for (let at = 0; at + 2 <= code.length; at++) {
      const jumps = code[at] === Opcode.shortJump || (code[at]! & ~15) === Opcode.shortBranch;
      if (jumps && start + at + 2 + code.readInt8(at + 1) === target) found.push(start + at);
    }
    return found;
  }

  /** Not every linker describes the PLT. */
  private stubAround(address: Address): Piece | undefined {
    const section = this.binary.elf.sectionAt(address);
    return section?.name.includes("plt") ? this.read(section.address, section.address + section.size, true) : undefined;
  }

  private staysInFunction(jump: Address, target: Address): boolean {
    const symbol = this.binary.symbols.covering(target);
    if (symbol && symbol.size > 0) return symbol.name.includes(".cold");
    return this.frameIsEmpty(jump) === false;
  }

  private unbounded(start: Address, cache: Map<Address, Piece>): Piece | undefined {
    return this.read(start, this.binary.symbols.after(start) ?? Infinity, false, cache);
  }

  private read(start: Address, end: Address, bounded: boolean, cache = this.pieces): Piece | undefined {
    const known = cache.get(start);
    if (known || !this.binary.elf.isCode(start)) return known;
    const code = this.binary.bytesAt(start, Math.min(end - start, bounded ? PIECE_LIMIT : PIECE_LIMIT >> 8));
    if (!code) return undefined;
    const piece = readPiece(this.binary, code, start, bounded);
    cache.set(start, piece);
    return piece;
  }
}
