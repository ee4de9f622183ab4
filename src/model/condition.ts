/**
 * `--if` as a tree.
 *
 * Integers are compared by their true values, whatever their signs; arithmetic wraps at 64 bits and is
 * unsigned if an operand (of a shift, the left one) is an unsigned 64-bit value. Where either side is a
 * float, both are taken as the nearest doubles. Text is equal or unequal to text, and an enum or a variant
 * to the name of a case. A smart pointer counts as 0 if it is null, and else as 1. Whatever uses an absent
 * value or divides by zero is unknown; `!`, `&&` and `||` treat unknown as SQL does, and a hit is kept
 * only if its condition is true.
 */

export type ConditionOperator =
  "||" | "&&" | "|" | "^" | "&" | "==" | "!=" | "<" | "<=" | ">" | ">=" | "<<" | ">>" | "+" | "-" | "*" | "/" | "%";

export type Condition =
  /** A VALUE, as typed. */
  | { readonly kind: "value"; readonly text: string }
  /** Also `'c'`, `true`, `false`, `NULL`, and a time such as `5ms`, in nanoseconds. */
  | { readonly kind: "integer"; readonly value: bigint }
  | { readonly kind: "float"; readonly value: number }
  | { readonly kind: "text"; readonly value: string }
  /** The parser folds a minus sign into the literal after it. */
  | { readonly kind: "unary"; readonly operator: "!" | "-" | "~"; readonly operand: Condition }
  | {
      readonly kind: "binary";
      readonly operator: ConditionOperator;
      readonly left: Condition;
      readonly right: Condition;
    };

export function isShift(operator: ConditionOperator): boolean {
  return operator === "<<" || operator === ">>";
}

/** The VALUEs that a condition reads. */
export function valuesOf(condition: Condition): string[] {
  if (condition.kind === "value") return [condition.text];
  if (condition.kind === "unary") return valuesOf(condition.operand);
  if (condition.kind === "binary") return [...valuesOf(condition.left), ...valuesOf(condition.right)];
  return [];
}
