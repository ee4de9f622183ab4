/**
 * Makes up for what Go's compiler leaves out of DWARF: blank parameters, the padding between the
 * pieces of a value, and the pieces of its unused parts. Unoptimised code has too much padding instead.
 */

import type { Leaf, Passing } from "../../../arch/conventions/convention.ts";
import type { Binary } from "../../../binary/binary.ts";
import { At, Tag } from "../../../binary/dwarf/constants.ts";
import type { Die, Operation } from "../../../binary/dwarf/types.ts";
import { goArgumentBytes } from "../../../binary/go-functions.ts";
import { alignUp } from "../../../model/address.ts";
import { assign } from "../convention.ts";
import { shapeOf } from "../shape.ts";
import { Unknowable } from "./arithmetic.ts";
import { entryAt } from "./location-lists.ts";
import { positionOf, signatureOf } from "./signature.ts";
import { languageOf, sourceType } from "./types.ts";
import { parametersOf } from "./visible.ts";

export const UNLISTED = "the function has blank parameters, which Go does not describe";
const UNPLACED = "Go's debug information leaves out some of its parts, and does not say which";

interface Piece {
  readonly place: readonly Operation[];
  readonly size?: number;
}

function piecesIn(operations: readonly Operation[]): Piece[] {
  const pieces: Piece[] = [];
  let start = 0;
  for (const [index, operation] of operations.entries()) {
    if (operation.op !== "piece") continue;
    pieces.push({ place: operations.slice(start, index), size: operation.bits / 8 });
    start = index + 1;
  }
  return start === 0 && operations.length > 0 ? [{ place: operations }] : pieces;
}

/** For each piece that a parameter has at the entry: its offset in the value, if the convention has something there. */
function offsetsAtEntry(
  parameter: Die,
  func: Die,
  passings: readonly Passing[],
  firstSlot: number,
): (number | undefined)[] {
  const passing = passings[positionOf(parameter, func)];
  const operations = entryAt(parameter.locations(At.location) ?? [], func.entry ?? 0)?.operations ?? [];
  return piecesIn(operations).flatMap(({ place: [first] }) => {
    if (!first) return [];
    if (passing?.kind === "registers")
      return passing.pieces.find(({ register }) => first.op === "reg" && first.register === register)?.offset;
    if (passing?.kind !== "stack" || first.op === "reg") return undefined;
    const offset = (first.op === "fbreg" ? Number(first.value) : 0) + firstSlot - passing.offset;
    return offset >= 0 && offset < sourceType(parameter.type).size ? offset : undefined;
  });
}

/** The offsets of each listed parameter's pieces, unless the listed ones are not all that there are. */
function verified(binary: Binary, func: Die): Map<Die, number[]> | undefined {
  const signature = signatureOf(func);
  const { parameters, results } = assign(binary.machine, signature);
  const passings = [...parameters, ...results];
  const types = [...signature.parameters, ...signature.results];
  const slots = passings.flatMap((passing, index) =>
    passing.kind === "stack" ? { start: passing.offset, size: types[index]!.size } : [],
  );
  const firstSlot = slots[0]?.start ?? 0;
  let size = alignUp(Math.max(0, ...slots.map((slot) => slot.start + slot.size - firstSlot)), 8);
  for (const [index, type] of signature.parameters.entries()) {
    if (parameters[index]?.kind === "registers") size = alignUp(size, shapeOf(type)?.alignment ?? 8) + type.size;
  }
  if ((goArgumentBytes(binary, func.entry ?? 0) ?? alignUp(size, 8)) !== alignUp(size, 8)) return undefined;
  const offsets = new Map<Die, number[]>();
  for (const parameter of parametersOf(func)) {
    const found = offsetsAtEntry(parameter, func, parameters, firstSlot);
    const isSpilled = parameter.locations(At.location)?.[0]?.start === -Infinity;
    if (found.includes(undefined) && !isSpilled) return undefined;
    offsets.set(
      parameter,
      found.filter((offset) => offset !== undefined),
    );
  }
  return offsets;
}

export function hasUnlistedParameters(binary: Binary, func: Die): boolean {
  return languageOf(func) === "go" && func.tag === Tag.subprogram && !verified(binary, func);
}

/** The scalar that each piece stands for where the sizes leave no choice, taken first from the left and then from the right. */
function bySize(pieces: readonly Piece[], leaves: readonly Leaf[]): (Leaf | undefined)[] {
  const greedy = (wanted: readonly Piece[], left: Leaf[]): (Leaf | undefined)[] =>
    wanted.map(({ size }) => left.splice(0, left.findIndex((leaf) => leaf.size === size) + 1).at(-1));
  const latest = greedy(pieces.toReversed(), leaves.toReversed()).reverse();
  const earliest = greedy(pieces, [...leaves]);
  return earliest.includes(undefined) ? [] : earliest.map((leaf, index) => (leaf === latest[index] ? leaf : undefined));
}

function piece(size: number): Operation {
  return { op: "piece", bits: size * 8, bitOffset: 0 };
}

/** Throws `Unknowable` where it cannot be told which scalars the pieces stand for. */
export function repairedForGo(binary: Binary, variable: Die, operations: readonly Operation[]): readonly Operation[] {
  const type = sourceType(variable.type);
  const leaves = shapeOf(type)?.leaves ?? [];
  const written = piecesIn(operations);
  const located = written.filter(({ place }) => place.length > 0);
  const isEverInRegister = variable
    .locations(At.location)
    ?.some((one) => one.operations.length === 1 && one.operations[0]!.op === "reg");
  const isWhole = written[0]?.size === undefined && !isEverInRegister;
  if (leaves.length <= 1 || located.length === 0 || isWhole) return operations;
  const pieces = located.length === leaves.length ? located : written;
  const func = variable.parent;
  const kept =
    pieces.length < leaves.length && func?.tag === Tag.subprogram ? verified(binary, func)?.get(variable) : undefined;
  const owners =
    kept?.length === pieces.length
      ? kept.map((offset) => leaves.find((leaf) => leaf.offset === offset))
      : bySize(pieces, leaves);
  if (owners.length === 0 && written.reduce((sum, { size = 0 }) => sum + size, 0) === type.size) return operations;
  if (!owners.some(Boolean)) throw new Unknowable(UNPLACED);
  let end = 0;
  return pieces.flatMap(({ place }, index) => {
    const leaf = owners[index];
    if (!leaf) return [];
    const padding = leaf.offset - end;
    end = leaf.offset + leaf.size;
    return [...(padding > 0 ? [piece(padding)] : []), ...place, piece(leaf.size)];
  });
}
