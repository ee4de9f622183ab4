/** Operators on constants are worked out by JavaScript itself. */
import { known, type Plain, refuse } from "../values/value.ts";

/** The syntax tree has only JavaScript's own operators, so each is safe as source text. */
const compiled = new Map<string, (...operands: unknown[]) => unknown>();

export function folded(operator: string, operands: readonly Plain[]): Plain | undefined {
  const values = operands.flatMap((operand) => (operand.kind === "constant" ? [operand.value] : []));
  if (values.length < operands.length) return undefined;
  const source = values.length === 1 ? `${operator} a` : `a ${operator} b`;
  if (!compiled.has(source)) compiled.set(source, new Function("a", "b", `return ${source}`) as () => unknown);
  try {
    return known(compiled.get(source)!(...values));
  } catch (error) {
    return refuse(`this throws ${error}`);
  }
}
