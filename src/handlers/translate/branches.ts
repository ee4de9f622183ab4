/** Expressions that go one way or another: tests, `?:`, `&&`, `||` and `??`. */

import type { Expression, LogicalExpression } from "acorn";
import type { Label } from "../../compile/ir/statements.ts";
import { not } from "../../compile/ir/words.ts";
import type { Expr } from "../../model/expression.ts";
import { Cell } from "../values/cells.ts";
import { stateOf, truthy } from "../values/compare.ts";
import { type Plain, UNDEFINED, type Value } from "../values/value.ts";
import { force } from "../values/variables.ts";
import { isNullish, stateOr0 } from "../values/words.ts";
import { evaluate, plain } from "./expressions.ts";
import type { Run } from "./run.ts";
import type { Scope } from "./scope.ts";

/** One of two values, by a test that is made at the probe. */
export function either(run: Run, test: Expr, ifTrue: () => Value, ifFalse: () => Value): Value {
  const cell = new Cell(run);
  run.code.when(
    test,
    () => cell.set(force(run, ifTrue())),
    () => cell.set(force(run, ifFalse())),
  );
  return cell.get();
}

/** Goes on only if the truthiness is `wanted`. If that is a constant, gives it, and has not jumped. */
export function decide(
  run: Run,
  scope: Scope,
  node: Expression,
  wanted: boolean,
  otherwise: Label,
): boolean | undefined {
  const { code } = run;
  if (node.type === "UnaryExpression" && node.operator === "!") {
    const answer = run.at(scope.source, node, () => decide(run, scope, node.argument, !wanted, otherwise));
    return answer === undefined ? undefined : !answer;
  }
  if (node.type !== "LogicalExpression" || node.operator === "??") {
    const value = plain(run, scope, node);
    if (value.kind === "constant") return Boolean(value.value);
    const test = run.at(scope.source, node, () => truthy(run, value));
    code.jumpIf(wanted ? not(test) : test, otherwise);
    return undefined;
  }
  const goesOn = node.operator === "&&";
  const both = (end: Label): boolean | undefined => {
    const left = decide(run, scope, node.left, goesOn, goesOn === wanted ? otherwise : end);
    if (left === !goesOn) return left;
    const right = decide(run, scope, node.right, wanted, otherwise);
    if (left !== undefined) return right;
    if (right === !wanted) code.jump(otherwise);
    return undefined;
  };
  return run.at(scope.source, node, () => code.block(both));
}

/** Runs one side or the other, telling each whether the test was a constant. */
export function branch(
  run: Run,
  scope: Scope,
  test: Expression,
  sides: (holds: boolean, certain: boolean) => void,
): void {
  const { code } = run;
  code.block((end) => {
    const answer = code.block((otherwise) => {
      const certain = decide(run, scope, test, true, otherwise);
      sides(certain ?? true, certain !== undefined);
      if (certain === undefined) code.jump(end);
      return certain;
    });
    if (answer === undefined) sides(false, false);
  });
}

export function conditional(run: Run, scope: Scope, test: Expression, side: (holds: boolean) => Value): Value {
  const cell = new Cell(run);
  let only: Value | undefined;
  branch(run, scope, test, (holds, certain) => {
    if (certain) only = side(holds);
    else cell.set(force(run, side(holds)));
  });
  return only ?? cell.get();
}

/** For an expression whose value is not used, so that its sides need not be of one type. */
export function discard(run: Run, scope: Scope, node: Expression): Value {
  const sides = (test: Expression, ifTrue?: Expression, ifFalse?: Expression): void =>
    run.at(scope.source, node, () =>
      branch(run, scope, test, (holds) => {
        const side = holds ? ifTrue : ifFalse;
        if (side) discard(run, scope, side);
      }),
    );
  if (node.type === "ConditionalExpression") sides(node.test, node.consequent, node.alternate);
  else if (node.type === "LogicalExpression" && node.operator === "&&") sides(node.left, node.right);
  else if (node.type === "LogicalExpression" && node.operator === "||") sides(node.left, undefined, node.right);
  else evaluate(run, scope, node);
  return UNDEFINED;
}

export function logical(run: Run, operator: LogicalExpression["operator"], left: Plain, right: () => Value): Value {
  const holds = operator === "??" ? not(isNullish(stateOr0(stateOf(run, left)))) : truthy(run, left);
  const keeps = operator === "&&" ? not(holds) : holds;
  const isFixed = keeps.op === "const" && left.kind !== "word" && left.kind !== "data" && left.kind !== "label";
  if (isFixed) return keeps.value ? left : right();
  // An entry of a table is falsy only as undefined.
  if (left.kind === "object" && operator === "&&") return either(run, keeps, () => UNDEFINED, right);
  return either(run, keeps, () => left, right);
}
