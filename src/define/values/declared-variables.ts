/** The names that a handler may find in `hit.vars`, and their types. */
import { isGroup, type ValueSpec } from "../../model/probe.ts";
import { type Operand, UnknownValue } from "./operand.ts";
import { castOperand } from "./resolve.ts";
import type { ValueScope } from "./scope.ts";
import type { SourceType } from "./source-type.ts";

/** A name has one type for each site that has it. */
export type DeclaredVariables = ReadonlyMap<string, readonly SourceType[]>;

const RESULT: ValueSpec = { text: "$retval", value: { kind: "special", name: "retval" } };

/**
 * Those in scope at any of a probe's sites, its result, and the values that it lists.
 * @param read more that are declared if they exist, such as the globals that a handler names
 */
export function variablesAt(
  scopes: readonly ValueScope[],
  listed: readonly ValueSpec[],
  read: readonly ValueSpec[],
): DeclaredVariables {
  const variables = new Map<string, SourceType[]>();
  const add = (name: string, { type }: Operand): void =>
    void variables.set(name, [...(variables.get(name) ?? []), type]);
  const keyOf = (spec: ValueSpec): string => spec.name ?? spec.text;
  const required = listed.filter((spec) => !isGroup(spec.value));
  const specs = new Map([RESULT, ...read, ...required].map((spec) => [keyOf(spec), spec]));
  const lacking = new Map<string, UnknownValue>();
  for (const scope of scopes) {
    for (const { name, operand } of scope.variables()) if (!specs.has(name)) add(name, operand());
    for (const [name, spec] of specs) {
      try {
        add(name, castOperand(scope, spec));
      } catch (error) {
        if (!(error instanceof UnknownValue)) throw error;
        lacking.set(name, error);
      }
    }
  }
  const unknown = required.map(keyOf).find((name) => !variables.has(name));
  if (unknown !== undefined && lacking.has(unknown)) throw lacking.get(unknown);
  return variables;
}
