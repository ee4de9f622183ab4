/** Where a function's parameters and results are, by the calling convention alone. */
import { type Assignment, type Passing, type Shape, UNKNOWN } from "../../arch/conventions/convention.ts";
import { conventionOf } from "../../arch/conventions/index.ts";
import { registersOf } from "../../arch/registers.ts";
import type { Machine } from "../../binary/elf/types.ts";
import { binary, type Expr, load, register, type Space } from "../../model/expression.ts";
import { absent, bitsOf, inMemory, type Location, type Part } from "./operand.ts";
import { shapeOf } from "./shape.ts";
import type { Language, SourceType } from "./source-type.ts";

export interface Signature {
  readonly parameters: readonly SourceType[];
  /** None for `void`; several only in Go. */
  readonly results: readonly SourceType[];
  readonly language?: Language;
}

export function assign(machine: Machine, { parameters, results, language }: Signature): Assignment {
  const convention = conventionOf(machine, language);
  const returned = results.map(shapeOf);
  if (!convention || returned.includes(undefined)) return { parameters: [], results: [] };
  // Nothing is known from the first parameter on whose type is not.
  const shapes = parameters.map(shapeOf);
  const known = shapes.includes(undefined) ? shapes.slice(0, shapes.indexOf(undefined)) : shapes;
  return convention(known as Shape[], returned as Shape[]);
}

export function registerParts(number: number, at: number, size: number): Part[] {
  const low: Part = { at, width: Math.min(size, 8) * 8, word: register(number) };
  if (size <= 8) return [low];
  return [low, { at: at + 64, width: Math.min(size - 8, 8) * 8, word: { op: "register", number, word: 1 } }];
}

function locate(machine: Machine, passing: Passing, space: Space, when = (word: Expr): Expr => word): Location {
  if (passing.kind === "unknown") return absent("the calling convention does not say where it is");
  const slot = (offset: number): Expr => binary("add", register(registersOf(machine).stackPointer), offset);
  const frame = space === "kernel" ? space : "mapped";
  if (passing.kind === "stack") {
    return passing.indirect
      ? inMemory(when(load(slot(passing.offset), 8, frame)), space)
      : inMemory(slot(passing.offset), frame);
  }
  const parts = passing.pieces.flatMap((piece) => registerParts(piece.register, piece.offset * 8, piece.size));
  const location: Location = { kind: "parts", parts };
  return passing.indirect ? inMemory(when(bitsOf(location, 0, 64)!), space) : location;
}

/** At the function's first instruction. */
export function parameterLocations(machine: Machine, signature: Signature, space: Space): Location[] {
  const { parameters } = assign(machine, signature);
  return signature.parameters.map((_, index) => locate(machine, parameters[index] ?? UNKNOWN, space));
}

/** At its return instruction. */
export function resultLocations(machine: Machine, signature: Signature, space: Space): Location[] {
  const { results } = assign(machine, signature);
  return signature.results.map((_, index) =>
    locate(machine, results[index] ?? UNKNOWN, space, (value) => ({ op: "entry", value })),
  );
}
