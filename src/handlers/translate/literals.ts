/** Arrays, objects and lists of arguments that are written in a handler. */

import type { Expression, ObjectExpression, SpreadElement } from "acorn";
import { describe, refuse, UNDEFINED, type Value } from "../values/value.ts";
import { force, settled } from "../values/variables.ts";
import { itemsOf, membersOf } from "./constants.ts";
import { evaluate, plain } from "./expressions.ts";
import { insistPresent } from "./members.ts";
import { keyOf } from "./patterns.ts";
import type { Run } from "./run.ts";
import type { Scope } from "./scope.ts";

export function listOf(run: Run, scope: Scope, nodes: readonly (Expression | SpreadElement | null)[]): Value[] {
  return nodes.flatMap((node) => {
    if (node?.type !== "SpreadElement") return node ? settled(run, evaluate(run, scope, node)) : UNDEFINED;
    const spread = plain(run, scope, node.argument);
    return itemsOf(spread) ?? refuse(`a handler cannot spread ${describe(spread)} of the program`, "Name each item.");
  });
}

export function objectOf(run: Run, scope: Scope, node: ObjectExpression): Value {
  const members = node.properties.flatMap((property) =>
    run.at(scope.source, property, (): [string, Value][] => {
      if (property.type === "SpreadElement") {
        const spread = plain(run, scope, property.argument);
        if (spread.kind === "object") insistPresent(run, spread);
        return [...(membersOf(spread) ?? refuse("a handler cannot spread this", "Name each member."))];
      }
      const key = keyOf(run, scope, property.key, property.computed);
      if (key.kind !== "constant" || property.kind !== "init") refuse("a member needs a fixed name and a value");
      const value = evaluate(run, scope, property.value);
      return [[String(key.value), value.kind === "stack" ? force(run, value) : settled(run, value)]];
    }),
  );
  return { kind: "object", members: new Map(members) };
}
