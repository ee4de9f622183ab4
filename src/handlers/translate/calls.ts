/** Calls. A helper's body is written out where it is called. */

import type { Function as FunctionNode } from "acorn";
import { emit } from "../script/declare.ts";
import type { Callable } from "../script/script.ts";
import { addToAggregate, emitRecord } from "../state/actions.ts";
import { callOnTable } from "../state/tables.ts";
import { Cell } from "../values/cells.ts";
import { describe, known, type Plain, refuse, UNDEFINED, type Value } from "../values/value.ts";
import { force } from "../values/variables.ts";
import { discard } from "./branches.ts";
import { callBuiltin, callMethod } from "./builtins.ts";
import { isNative } from "./constants.ts";
import { evaluate } from "./expressions.ts";
import { memberOf } from "./members.ts";
import { declare } from "./patterns.ts";
import type { Run } from "./run.ts";
import { Scope } from "./scope.ts";
import { type Call, execute } from "./statements.ts";

const NOT_AT_THE_PROBE = "A handler runs inside the probe. To do this in Node, write emit(values, listener).";

/** @param wanted false if nothing uses the result, which may then be of any type */
export function inline(run: Run, node: FunctionNode, outer: Scope, operands: readonly Value[], wanted = true): Value {
  const { trail } = run;
  if (run.places.some((place) => place.node === node.body)) refuse("a handler cannot recurse", "Write a for loop.");
  run.trail += `/${run.places.at(-1)?.node.start}`;
  const scope = outer.inner();
  const result = run.at(scope.source, node, () => {
    if (node.async || node.generator) refuse("a handler cannot wait or yield", NOT_AT_THE_PROBE);
    if (node.type === "FunctionExpression" && node.id)
      scope.names.set(node.id.name, { value: { kind: "closure", node, scope: outer } });
    node.params.forEach((parameter, index) => {
      if (parameter.type !== "RestElement") declare(run, scope, parameter, operands[index] ?? UNDEFINED);
      else declare(run, scope, parameter.argument, { kind: "list", items: operands.slice(index) });
    });
    const { body } = node;
    if (body.type !== "BlockStatement") return (wanted ? evaluate : discard)(run, scope, body);
    const cell = new Cell(run);
    const call = run.code.block((end) => {
      const made: Call = { end, cell, wanted, merged: false, only: UNDEFINED };
      if (execute(run, { scope, call: made, conditional: false }, body) && made.merged) cell.set(UNDEFINED);
      return made;
    });
    return call.merged ? cell.get() : call.only;
  });
  run.trail = trail;
  return result;
}

export function callFunction(run: Run, given: Value, operands: readonly Value[], self?: unknown): Value {
  const callee = force(run, given);
  if (callee.kind === "closure") return inline(run, callee.node, callee.scope, operands);
  const target = callee.kind === "constant" ? callee.value : undefined;
  if (typeof target !== "function") refuse(`${describe(callee)} cannot be called`);
  if (target === emit) return emitRecord(run, operands);
  const built = callBuiltin(run, target, self, operands);
  if (built) return built;
  const source = isNative(target) ? undefined : run.setting.functions.open(target as Callable);
  if (!source) {
    const clock = [Date.now, performance.now].includes(target as () => number) ? "The time is hit.time." : undefined;
    refuse(`a handler cannot call ${target.name || "this"}()`, clock ?? NOT_AT_THE_PROBE);
  }
  return inline(run, source.node, new Scope(source), operands);
}

export function callMember(run: Run, holder: Value, key: Plain, operands: readonly Value[]): Value {
  const self = force(run, holder);
  const name = key.kind === "constant" ? String(key.value) : refuse("a handler must know which method it calls");
  const held = self.kind === "constant" ? self.value : undefined;
  const state = run.setting.script.state.get(held);
  if (state)
    return state.kind === "table"
      ? callOnTable(run, state, name, operands)
      : addToAggregate(run, state, name, operands);
  if (held === console || held === process || held === JSON)
    refuse(`a handler cannot call ${name}()`, NOT_AT_THE_PROBE);
  const result = callMethod(run, self, name, operands, (callee, more) => callFunction(run, callee, more));
  if (result) return result;
  if (self.kind === "word") refuse(`${describe(self)} has no ${name}() in a handler`, NOT_AT_THE_PROBE);
  return callFunction(run, memberOf(run, self, known(name)), operands, held);
}
