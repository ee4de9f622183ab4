/**
 * Repairs the locations that Go's compiler writes for a value in pieces. It gives one piece for each
 * scalar, but leaves out the padding between them, or in unoptimised code writes too much of it.
 */
import type { Operation } from "../../../binary/dwarf/types.ts";
import { shapeOf } from "../shape.ts";
import type { SourceType } from "../source-type.ts";

interface Piece {
  readonly place: readonly Operation[];
  readonly size: number;
}

function piecesIn(operations: readonly Operation[]): Piece[] {
  const pieces: Piece[] = [];
  let start = 0;
  for (const [index, operation] of operations.entries()) {
    if (operation.op !== "piece") continue;
    pieces.push({ place: operations.slice(start, index), size: operation.bits / 8 });
    start = index + 1;
  }
  return pieces;
}

function piece(size: number): Operation {
  return { op: "piece", bits: size * 8, bitOffset: 0 };
}

/** Nothing where it cannot be told which scalar a piece stands for. */
export function repairedForGo(operations: readonly Operation[], type: SourceType): readonly Operation[] {
  const leaves = shapeOf(type)?.leaves ?? [];
  const pieces = piecesIn(operations);
  if (pieces.length === 0) return operations[0]?.op === "reg" && leaves.length > 1 ? [] : operations;
  const fits = (some: readonly Piece[]): boolean =>
    some.length === leaves.length && some.every(({ size }, index) => size === leaves[index]!.size);
  const chosen = [pieces, pieces.filter(({ place }) => place.length > 0)].find(fits);
  if (!chosen) return pieces.reduce((sum, { size }) => sum + size, 0) === type.size ? operations : [];
  return chosen.flatMap(({ place, size }, index) => {
    const before = leaves[index - 1];
    const padding = leaves[index]!.offset - (before ? before.offset + before.size : 0);
    return [...(padding > 0 ? [piece(padding)] : []), ...place, piece(size)];
  });
}
