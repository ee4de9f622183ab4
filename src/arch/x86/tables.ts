/** Finds where a piece's indirect jumps go, from the tables of `switch` statements and computed `goto`s. */
import type { Binary } from "../../binary/binary.ts";
import { type Address, addressFromHalves } from "../../model/address.ts";
import { NO_REGISTER } from "./decoder.ts";
import { Flow, Opcode } from "./opcodes.ts";
import { holds, type IndirectJump, isMarked, Mark, type Piece } from "./piece.ts";

const ENTRY_LIMIT = 1 << 16;
/** How many entries in a row may lead to code that is not known to be the function's. */
const STRAY_LIMIT = 64;
/** How many instructions before a jump may compute its target. */
const LOOK_BACK = 24;

/** Entries are distances from the table's start in position-independent code, and else addresses. */
type Layout = "relative" | "absolute";

/** What a jump's target is read from. The table is not known if a register set elsewhere points to it. */
interface Source {
  readonly layout: Layout;
  readonly table?: Address;
}

/** The address that a word of the file holds once it is loaded, less the bias. */
export function pointerAt(binary: Binary, address: Address): Address | undefined {
  const relocation = binary.elf.kind === "shared" ? binary.dynamic.relocationAt(address) : undefined;
  if (relocation) return relocation.kind === "relative" ? relocation.addend : undefined;
  const word = binary.bytesAt(address, 8);
  return word?.length === 8 ? addressFromHalves(word.readUInt32LE(0), word.readUInt32LE(4)) : undefined;
}

/** The piece's indirect jumps with their targets, and every label of the piece that some table lists. */
export function resolveTables(binary: Binary, piece: Piece): { jumps: IndirectJump[]; labels: Address[] } {
  const starts = new Set(piece.references.map(({ target }) => target));
  const read = (layout: Layout) => new Map([...starts].map((at) => [at, readTable(binary, piece, at, layout, starts)]));
  const tables: Partial<Record<Layout, Map<Address, Address[]>>> = {};
  const unions: Partial<Record<Layout, Address[]>> = {};
  const tablesOf = (layout: Layout) => (tables[layout] ??= read(layout));
  const unionOf = (layout: Layout) => (unions[layout] ??= [...new Set([...tablesOf(layout).values()].flat())]);
  let unexplained = false;
  const jumps = piece.indirectJumps.map((jump): IndirectJump => {
    if (jump.slot !== undefined) return jump;
    const source = sourceOf(piece, jump.address);
    let targets: Address[] = [];
    if (source) {
      const { layout, table } = source;
      targets = table === undefined ? unionOf(layout) : readTable(binary, piece, table, layout, starts);
    }
    unexplained ||= targets.length === 0;
    return { address: jump.address, ...(targets.length > 0 && { targets }) };
  });
  const lists = new Set(jumps.map((jump) => jump.targets ?? []));
  if (unexplained) lists.add(unionOf("relative")).add(unionOf("absolute"));
  return { jumps, labels: [...lists].flat() };
}

/** A table's length is not recorded. It ends where its entries stop making sense, or other named data starts. */
function readTable(binary: Binary, piece: Piece, table: Address, layout: Layout, starts: Set<Address>): Address[] {
  const size = layout === "relative" ? 4 : 8;
  const data = binary.bytesAt(table, ENTRY_LIMIT * size);
  const targets = new Set<Address>();
  let inside = false;
  let strays = 0;
  for (let at = 0; data && at + size <= data.length && (at === 0 || !starts.has(table + at)); at += size) {
    const target = layout === "relative" ? table + data.readInt32LE(at) : pointerAt(binary, table + at);
    if (target === undefined || !binary.elf.isCode(target)) break;
    // clang points the cases that cannot happen at the function's end.
    if (target === piece.end) continue;
    if (holds(piece, target)) {
      if (piece.regular && !isMarked(piece, target, Mark.instruction)) break;
      if (layout === "absolute" && target === piece.start) continue;
      inside = true;
      targets.add(target);
      strays = 0;
    } else {
      const related = isPartOf(binary, piece, target);
      if (related) targets.add(target);
      else if (related === false || ++strays > STRAY_LIMIT) break;
    }
  }
  return inside ? [...targets] : [];
}

/** Whether an address outside a piece is in the other part of the same function. A stripped file may not tell. */
function isPartOf(binary: Binary, piece: Piece, address: Address): boolean | undefined {
  const [ours, theirs] = [piece.start, address].map((at) => binary.symbols.covering(at)?.name.replace(/\.cold.*/, ""));
  if (ours !== undefined && theirs !== undefined) return ours === theirs;
  const part = binary.frames.entryAt(address);
  return (part && piece.jumps.some(({ target }) => target >= part.start && target < part.end)) || undefined;
}

/** Follows the straight line of code before a jump, to see what its target was computed from. */
function sourceOf(piece: Piece, jump: Address): Source | undefined {
  const { decoder } = piece;
  const line = [jump];
  for (let at = jump - 1; at >= piece.start && line.length < LOOK_BACK; at--) {
    if (!isMarked(piece, at, Mark.instruction)) continue;
    if (!decoder.decode(at) || (decoder.flow !== Flow.next && decoder.flow !== Flow.branch)) break;
    line.unshift(at);
  }
  const addresses = new Map<number, Address>();
  const sources = new Map<number, Source | undefined>();
  const loaded = (): Source | undefined => {
    if (decoder.operandRegister !== NO_REGISTER) return sources.get(decoder.operandRegister);
    if (decoder.index === NO_REGISTER) return undefined;
    const { base, index, displacement, scale } = decoder;
    const table = base === NO_REGISTER ? displacement : (addresses.get(base) ?? addresses.get(index));
    return { layout: scale === 8 ? "absolute" : "relative", ...(table !== undefined && { table }) };
  };
  for (const address of line) {
    decoder.decode(address);
    const { opcode, register, operandRegister } = decoder;
    if (address === jump) break;
    if (opcode === Opcode.lea && decoder.ripRelative) {
      addresses.set(register, decoder.target);
      sources.delete(register);
    } else if (opcode === Opcode.movFrom || opcode === Opcode.movsxd) {
      sources.set(register, loaded());
      addresses.delete(register);
    } else if (opcode === Opcode.movTo && operandRegister !== NO_REGISTER) {
      sources.set(operandRegister, sources.get(register));
      addresses.delete(operandRegister);
    } else if (opcode === Opcode.addTo || opcode === Opcode.addFrom) {
      const [to, from] = opcode === Opcode.addTo ? [operandRegister, register] : [register, operandRegister];
      sources.set(to, sources.get(to) ?? sources.get(from));
    } else if (opcode === Opcode.lea) {
      sources.set(register, sources.get(decoder.base) ?? sources.get(decoder.index));
      addresses.delete(register);
    }
  }
  return loaded();
}
