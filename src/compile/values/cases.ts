/** Tells at the probe which case a variant has. */
import type { Expr } from "../../model/expression.ts";
import type { Place } from "../../model/plan.ts";
import type { VariantCase, VariantType } from "../../model/types.ts";
import type { Code } from "../ir/code.ts";
import { add, and, ne } from "../ir/words.ts";
import type { Bound } from "./place.ts";

/** Runs `body` for the case that the tag selects, or else `otherwise`. */
export function switchCase(
  code: Code,
  { tag, cases }: VariantType,
  held: Expr,
  body: (chosen: VariantCase) => void,
  otherwise?: () => void,
): void {
  const chosen = code.let(tag.mask === undefined ? held : and(held, tag.mask));
  code.block((done) => {
    for (const one of cases.toSorted((a, b) => Number(a.tag === undefined) - Number(b.tag === undefined))) {
      code.block((next) => {
        if (one.tag !== undefined) code.jumpIf(ne(chosen, BigInt(one.tag)), next);
        body(one);
        code.jump(done);
      });
    }
    otherwise?.();
  });
}

/** What a variant holds while it has this case. */
export function heldBy(variant: Bound, { offset, type }: VariantCase): Bound | undefined {
  const { place } = variant;
  const moved: Place =
    place.kind === "memory"
      ? { ...place, address: add(place.address, offset) }
      : { ...place, pieces: place.pieces.map((piece) => ({ ...piece, offset: piece.offset - offset })) };
  return type && { ...variant, type, place: moved };
}
