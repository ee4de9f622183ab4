/** Members and calls that follow one another, which `?.` may cut short. */

import type { CallExpression, Expression, MemberExpression } from "acorn";
import { Cell } from "../values/cells.ts";
import { stateOf } from "../values/compare.ts";
import { UNDEFINED, type Value } from "../values/value.ts";
import { force } from "../values/variables.ts";
import { isNullish, stateOr0 } from "../values/words.ts";
import { callFunction, callMember } from "./calls.ts";
import { evaluate } from "./expressions.ts";
import { listOf } from "./literals.ts";
import { memberOf } from "./members.ts";
import { keyOf } from "./patterns.ts";
import type { Run } from "./run.ts";
import type { Scope } from "./scope.ts";

/** Leaves an optional chain if the value is null or undefined. True if it always is. */
type ShortCircuit = (value: Value) => boolean;

/** Nothing if the chain is always cut short. */
export function link(run: Run, scope: Scope, node: Expression, cut: ShortCircuit): Value | undefined {
  if (node.type !== "MemberExpression" && node.type !== "CallExpression") return evaluate(run, scope, node);
  const holderOf = ({ object, optional }: MemberExpression, calls: boolean): Value | undefined => {
    const holder = link(run, scope, object as Expression, cut);
    // Whatever is behind an absent pointer is absent, so a path needs no test.
    const tested = holder && optional && (calls || holder.kind !== "path") ? force(run, holder) : undefined;
    return tested ? (cut(tested) ? undefined : tested) : holder;
  };
  const call = ({ callee, arguments: operands, optional }: CallExpression): Value | undefined => {
    if (callee.type !== "MemberExpression" || optional) {
      const target = link(run, scope, callee as Expression, cut);
      return target && !(optional && cut(target)) ? callFunction(run, target, listOf(run, scope, operands)) : undefined;
    }
    const holder = holderOf(callee, true);
    return (
      holder &&
      callMember(run, holder, keyOf(run, scope, callee.property, callee.computed), listOf(run, scope, operands))
    );
  };
  return run.at(scope.source, node, () => {
    if (node.type === "CallExpression") return call(node);
    const holder = holderOf(node, false);
    return holder && memberOf(run, holder, keyOf(run, scope, node.property, node.computed));
  });
}

export function chain(run: Run, scope: Scope, node: Expression): Value {
  const cell = new Cell(run);
  let tested = false;
  const result = run.code.block((end) => {
    const cut: ShortCircuit = (given) => {
      const value = force(run, given);
      if (value.kind === "constant") return value.value === undefined || value.value === null;
      tested = true;
      cell.set(UNDEFINED);
      run.code.jumpIf(isNullish(stateOr0(stateOf(run, value))), end);
      return false;
    };
    const value = link(run, scope, node, cut) ?? UNDEFINED;
    if (tested) cell.set(force(run, value));
    return value;
  });
  return tested ? cell.get() : result;
}
