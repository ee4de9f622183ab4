/** A handler's statements. Each gives whether the next one can be reached. */

import type { ReturnStatement, Statement, SwitchStatement, VariableDeclaration } from "acorn";
import type { Label } from "../../compile/ir/statements.ts";
import type { Cell } from "../values/cells.ts";
import { equal } from "../values/compare.ts";
import { refuse, UNDEFINED, type Value } from "../values/value.ts";
import { force } from "../values/variables.ts";
import { branch, discard } from "./branches.ts";
import { evaluate, plain } from "./expressions.ts";
import { folded } from "./folding.ts";
import { countedLoop, unrolledLoop } from "./loops.ts";
import { declare, namesIn } from "./patterns.ts";
import type { Run } from "./run.ts";
import type { Scope } from "./scope.ts";

/** A function that is being written out. With one way to return it has `only` that value, of any type. */
export interface Call {
  readonly end: Label;
  readonly cell: Cell;
  readonly wanted: boolean;
  merged: boolean;
  only: Value;
}

export interface Flow {
  readonly scope: Scope;
  readonly call: Call;
  /** Not every run of the function comes here. */
  readonly conditional: boolean;
  readonly break?: Label;
  readonly continue?: Label;
}

const COUNTED = "Write for (let i = 0; i < 100 && condition; i++).";

const UNSUPPORTED: Readonly<Record<string, readonly [cause: string, next: string]>> = {
  WhileStatement: ["a loop in a handler needs a bound", COUNTED],
  DoWhileStatement: ["a loop in a handler needs a bound", COUNTED],
  ForInStatement: ["a handler has no for…in", "Make an array of the keys at the top level, and use for…of."],
  ThrowStatement: ["a handler cannot throw", "Emit a record or count the case, and return."],
  TryStatement: ["a handler has no try", "Nothing needs it: a value that cannot be read is undefined."],
  LabeledStatement: ["a handler has no labels", "Move the loops into a helper, and return from it."],
};

/** A block's names hide outer ones from its start, and its functions can be called from there. */
function blockScope(outer: Scope, body: readonly Statement[]): Scope {
  const scope = outer.inner();
  for (const node of body) {
    if (node.type === "FunctionDeclaration") scope.names.set(node.id.name, { value: { kind: "closure", node, scope } });
    const declared = node.type === "VariableDeclaration" ? node.declarations : [];
    for (const name of declared.flatMap(({ id }) => namesIn(id))) scope.names.set(name, undefined);
  }
  return scope;
}

function declareAll(run: Run, scope: Scope, { kind, declarations }: VariableDeclaration): void {
  if (kind !== "let" && kind !== "const") refuse(`a handler has no ${kind}`, "Write let or const.");
  for (const { id, init } of declarations)
    declare(run, scope, id, init ? evaluate(run, scope, init) : UNDEFINED, kind === "const");
}

function leave(run: Run, { scope, call, conditional }: Flow, { argument }: ReturnStatement): void {
  const value = argument ? (call.wanted ? evaluate : discard)(run, scope, argument) : UNDEFINED;
  call.merged ||= conditional && call.wanted;
  if (call.merged) call.cell.set(force(run, value));
  else call.only = value;
  run.code.jump(call.end);
}

function select(run: Run, outer: Flow, { discriminant, cases }: SwitchStatement): void {
  const { code } = run;
  const sought = plain(run, outer.scope, discriminant);
  const scope = blockScope(
    outer.scope,
    cases.flatMap(({ consequent }) => consequent),
  );
  const starts = new Map<number, Label>();
  const dispatch = (end: Label): void => {
    cases.forEach(({ test }, index) => {
      if (!test) return;
      const value = plain(run, scope, test);
      const constant = folded("===", [sought, value]);
      if (!constant) run.at(scope.source, test, () => code.jumpIf(equal(run, sought, value), starts.get(index)!));
      else if (constant.kind === "constant" && constant.value) code.jump(starts.get(index)!);
    });
    code.jump(starts.get(cases.findIndex(({ test }) => !test)) ?? end);
  };
  // Jumps go to the ends of blocks, so each case follows a block that holds all those before it.
  const upTo = (index: number, end: Label): void => {
    const chosen = cases[index];
    if (!chosen) {
      dispatch(end);
      return;
    }
    code.block((start) => {
      starts.set(index, start);
      run.at(scope.source, chosen, () => upTo(index - 1, end));
    });
    const flow = { ...outer, scope: scope.inner(), conditional: true, break: end };
    chosen.consequent.every((statement) => execute(run, flow, statement));
  };
  code.block((end) => upTo(cases.length - 1, end));
}

function translate(run: Run, flow: Flow, node: Statement): boolean {
  const { scope } = flow;
  switch (node.type) {
    case "EmptyStatement":
    case "FunctionDeclaration":
      return true;
    case "ExpressionStatement":
      discard(run, scope, node.expression);
      return true;
    case "VariableDeclaration":
      declareAll(run, scope, node);
      return true;
    case "BlockStatement": {
      const inner = { ...flow, scope: blockScope(scope, node.body) };
      return node.body.every((statement) => execute(run, inner, statement));
    }
    case "IfStatement": {
      let completes = false;
      branch(run, scope, node.test, (holds, certain) => {
        const side = holds ? node.consequent : node.alternate;
        if (!side || execute(run, { ...flow, conditional: flow.conditional || !certain }, side)) completes = true;
      });
      return completes;
    }
    case "SwitchStatement":
      select(run, flow, node);
      return true;
    case "ForStatement":
      countedLoop(run, flow, node);
      return true;
    case "ForOfStatement":
      unrolledLoop(run, flow, node);
      return true;
    case "ReturnStatement":
      leave(run, flow, node);
      return false;
    case "BreakStatement":
    case "ContinueStatement":
      run.code.jump((node.type === "BreakStatement" ? flow.break : flow.continue)!);
      return false;
    default:
      return refuse(...(UNSUPPORTED[node.type] ?? ["a handler has no such statement", "Move it to the top level."]));
  }
}

export function execute(run: Run, flow: Flow, node: Statement): boolean {
  return run.at(flow.scope.source, node, () => translate(run, flow, node));
}
