/** The length of a variable-length array. */
import { At } from "../../../binary/dwarf/constants.ts";
import type { Die } from "../../../binary/dwarf/types.ts";
import { binary, type Expr } from "../../../model/expression.ts";
import { absent, inWord, OPTIMISED_OUT, wordOf } from "../operand.ts";
import { RAW_WORD } from "../source-type.ts";
import { evaluateValue, guarded } from "./evaluate.ts";
import type { SiteFrame } from "./site-frame.ts";
import { dimensions, underlying } from "./type-names.ts";
import { sourceType } from "./types.ts";

function bound(dimension: Die, attribute: number, variable: Die, frame: SiteFrame): Expr | undefined {
  const holder = dimension.reference(attribute);
  const operations = dimension.locations(attribute)?.[0]?.operations;
  const location = guarded(() => {
    // In an inlined copy, the type names the origin of the variable that holds the bound.
    if (holder) return frame.variable(variable.parent?.children.find((one) => one.origin === holder) ?? holder);
    return operations ? inWord(evaluateValue(operations, frame).low) : absent(OPTIMISED_OUT);
  });
  return wordOf({ type: holder ? sourceType(holder.type) : RAW_WORD, location });
}

export function arrayLength(variable: Die, frame: SiteFrame): Expr | undefined {
  const array = underlying(variable.type);
  const [dimension] = array ? dimensions(array) : [];
  const last = dimension && bound(dimension, At.upper_bound, variable, frame);
  return last ? binary("add", last, 1) : dimension && bound(dimension, At.count, variable, frame);
}
