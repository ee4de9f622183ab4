/** Declarations and parameters, with destructuring and defaults. */

import type { Expression, Pattern, PrivateIdentifier } from "acorn";
import { Cell } from "../values/cells.ts";
import { stateOf } from "../values/compare.ts";
import { known, type Plain, refuse, type Value } from "../values/value.ts";
import { force, settled } from "../values/variables.ts";
import { isUndefined, stateOr0 } from "../values/words.ts";
import { either } from "./branches.ts";
import { iterated } from "./constants.ts";
import { evaluate } from "./expressions.ts";
import { memberOf } from "./members.ts";
import type { Run } from "./run.ts";
import type { Scope } from "./scope.ts";

/** The key of a member, as written after a dot or computed in brackets. */
export function keyOf(run: Run, scope: Scope, key: Expression | PrivateIdentifier, computed: boolean): Plain {
  if (key.type === "PrivateIdentifier") refuse("a handler has no private members");
  return key.type === "Identifier" && !computed ? known(key.name) : force(run, evaluate(run, scope, key));
}

export function namesIn(pattern: Pattern): string[] {
  switch (pattern.type) {
    case "Identifier":
      return [pattern.name];
    case "AssignmentPattern":
      return namesIn(pattern.left);
    case "ArrayPattern":
      return pattern.elements.flatMap((element) => (element ? namesIn(element) : []));
    case "ObjectPattern":
      return pattern.properties.flatMap((property) => (property.type === "Property" ? namesIn(property.value) : []));
    default:
      return [];
  }
}

/** @param constant the name is never assigned to, though another of the same spelling may be */
export function declare(run: Run, scope: Scope, pattern: Pattern, value: Value, constant = false): void {
  const inner = (part: Pattern, given: Value): void => declare(run, scope, part, given, constant);
  run.at(scope.source, pattern, () => {
    switch (pattern.type) {
      case "Identifier": {
        const cell = !constant && scope.source.assigned.has(pattern.name) ? new Cell(run, "variable", true) : undefined;
        cell?.set(force(run, value));
        scope.names.set(pattern.name, cell ? { cell } : { value: settled(run, value) });
        break;
      }
      case "AssignmentPattern": {
        const given = force(run, value);
        const fallback = (): Value => evaluate(run, scope, pattern.right);
        const missing = isUndefined(stateOr0(stateOf(run, given)));
        const isFixed = given.kind !== "word" && given.kind !== "data" && missing.op === "const";
        inner(
          pattern.left,
          isFixed ? (missing.value ? fallback() : given) : either(run, missing, fallback, () => given),
        );
        break;
      }
      case "ArrayPattern": {
        const items = iterated(value);
        pattern.elements.forEach(
          (element, index) => void (element && inner(element, memberOf(run, items, known(index)))),
        );
        break;
      }
      case "ObjectPattern":
        for (const property of pattern.properties) {
          if (property.type === "RestElement") inner(property, value);
          else {
            const member = (): Value => memberOf(run, value, keyOf(run, scope, property.key, property.computed));
            inner(property.value, run.at(scope.source, property, member));
          }
        }
        break;
      default:
        refuse("a handler cannot gather the rest", "Name each part.");
    }
  });
}
