/** A handler's expressions. */
import type {
  AnyNode,
  AssignmentExpression,
  CallExpression,
  Expression,
  LogicalExpression,
  MemberExpression,
  ObjectExpression,
  SpreadElement,
  UnaryExpression,
  UpdateExpression,
} from "acorn";
import type { Label } from "../../compile/ir/statements.ts";
import { not } from "../../compile/ir/words.ts";
import type { Expr } from "../../model/expression.ts";
import { Cell } from "../values/cells.ts";
import { stateOf, truthy } from "../values/compare.ts";
import { negated, operate, truncated } from "../values/operators.ts";
import { describe, known, type Plain, refuse, UNDEFINED, type Value } from "../values/value.ts";
import { force, settled } from "../values/variables.ts";
import { isNullish, numeric, stateOr0 } from "../values/words.ts";
import { callFunction, callMember } from "./calls.ts";
import { itemsOf, membersOf } from "./constants.ts";
import { folded } from "./folding.ts";
import { insistPresent, memberOf } from "./members.ts";
import { keyOf } from "./patterns.ts";
import type { Run } from "./run.ts";
import type { Scope } from "./scope.ts";

const THIRTY_TWO_BITS = ["|", "&", "^", "<<", ">>", ">>>", "~"];

const UNSUPPORTED: Readonly<Record<string, readonly [what: string, next: string]>> = {
  NewExpression: ["new", "Make the object at the top level, or use a table()."],
  ThisExpression: ["this", "Pass what is needed as a parameter."],
  TemplateLiteral: ["way to build a string", "Emit the parts, and join them in a listener."],
  AwaitExpression: ["await", "Emit a record, and wait in its listener."],
};

export const plain = (run: Run, scope: Scope, node: Expression): Plain =>
  run.at(scope.source, node, () => force(run, translate(run, scope, node)));

export const evaluate = (run: Run, scope: Scope, node: Expression): Value =>
  run.at(scope.source, node, () => translate(run, scope, node));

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

function conditional(run: Run, scope: Scope, test: Expression, side: (holds: boolean) => Value): Value {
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

function logical(run: Run, operator: LogicalExpression["operator"], left: Plain, right: () => Value): Value {
  const holds = operator === "??" ? not(isNullish(stateOr0(stateOf(run, left)))) : truthy(run, left);
  const keeps = operator === "&&" ? not(holds) : holds;
  const isFixed = keeps.op === "const" && left.kind !== "word" && left.kind !== "data" && left.kind !== "label";
  if (isFixed) return keeps.value ? left : right();
  // An entry of a table is falsy only as undefined.
  if (left.kind === "object" && operator === "&&") return either(run, keeps, () => UNDEFINED, right);
  return either(run, keeps, () => left, right);
}

function operand(run: Run, operator: string, value: Value): Plain {
  return value.kind === "ratio" && THIRTY_TWO_BITS.includes(operator) ? truncated(run, value) : force(run, value);
}

function combine(run: Run, operator: string, left: Value, right: () => Value): Value {
  const first = operand(run, operator, left);
  const second = operand(run, operator, right());
  return folded(operator, [first, second]) ?? operate(run, operator, first, second);
}

function unary(run: Run, scope: Scope, node: UnaryExpression): Value {
  const { operator, argument } = node;
  if (operator === "void") return discard(run, scope, argument);
  if (operator === "!") return conditional(run, scope, argument, (holds) => known(!holds));
  if (operator === "delete") refuse("a handler can only read", "To remove a key of a table(), call its delete().");
  const value = operand(run, operator, evaluate(run, scope, argument));
  const constant = folded(operator, [value]);
  if (constant) return constant;
  if (operator === "typeof") refuse("a handler has no typeof", "To test for an absent value, write === undefined.");
  return negated(run, operator, numeric(run, value));
}

function cellOf(run: Run, scope: Scope, target: AnyNode): Cell {
  const binding = target.type === "Identifier" ? scope.find(target.name) : undefined;
  if (binding && "cell" in binding) return binding.cell;
  return run.at(scope.source, target, () =>
    refuse(
      "a handler can assign only to its own let variables: it reads the program, and never changes it",
      "To keep something between hits, use counts(), sums() or a table().",
    ),
  );
}

function assign(run: Run, scope: Scope, node: AssignmentExpression | UpdateExpression): Value {
  const cell = cellOf(run, scope, node.type === "UpdateExpression" ? node.argument : node.left);
  const old = cell.get();
  const operator = node.operator.slice(0, -1);
  const one = known(old.sort === "bigint" ? 1n : 1);
  const right = (): Value => (node.type === "UpdateExpression" ? one : evaluate(run, scope, node.right));
  const isLogical = operator === "&&" || operator === "||" || operator === "??";
  const value = force(
    run,
    operator === "" ? right() : isLogical ? logical(run, operator, old, right) : combine(run, operator, old, right),
  );
  cell.set(value);
  if (node.type !== "UpdateExpression" || node.prefix) return value;
  return old.sort === "bigint" ? old : negated(run, "+", old);
}

function listOf(run: Run, scope: Scope, nodes: readonly (Expression | SpreadElement | null)[]): Value[] {
  return nodes.flatMap((node) => {
    if (node?.type !== "SpreadElement") return node ? settled(run, evaluate(run, scope, node)) : UNDEFINED;
    const spread = plain(run, scope, node.argument);
    return itemsOf(spread) ?? refuse(`a handler cannot spread ${describe(spread)} of the program`, "Name each item.");
  });
}

function objectOf(run: Run, scope: Scope, node: ObjectExpression): Value {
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

/** Leaves an optional chain if the value is null or undefined. True if it always is. */
type ShortCircuit = (value: Value) => boolean;

/** Nothing if the chain is always cut short. */
function link(run: Run, scope: Scope, node: Expression, cut: ShortCircuit): Value | undefined {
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

function chain(run: Run, scope: Scope, node: Expression): Value {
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

function translate(run: Run, scope: Scope, node: Expression): Value {
  switch (node.type) {
    case "Literal":
      return node.regex
        ? refuse("a handler has no regular expressions", "Use startsWith, endsWith or includes.")
        : known(node.value);
    case "Identifier": {
      const binding = scope.find(node.name);
      return !binding
        ? known(scope.source.captured(node.name))
        : "cell" in binding
          ? binding.cell.get()
          : binding.value;
    }
    case "MemberExpression":
    case "CallExpression":
      return link(run, scope, node, () => false)!;
    case "ChainExpression":
      return chain(run, scope, node.expression);
    case "UnaryExpression":
      return unary(run, scope, node);
    case "BinaryExpression":
      return combine(run, node.operator, evaluate(run, scope, node.left as Expression), () =>
        evaluate(run, scope, node.right),
      );
    case "LogicalExpression":
      return logical(run, node.operator, plain(run, scope, node.left), () => evaluate(run, scope, node.right));
    case "ConditionalExpression":
      return conditional(run, scope, node.test, (holds) =>
        evaluate(run, scope, holds ? node.consequent : node.alternate),
      );
    case "AssignmentExpression":
    case "UpdateExpression":
      return assign(run, scope, node);
    case "SequenceExpression":
      for (const part of node.expressions.slice(0, -1)) discard(run, scope, part);
      return evaluate(run, scope, node.expressions.at(-1)!);
    case "ArrayExpression":
      return { kind: "list", items: listOf(run, scope, node.elements) };
    case "ObjectExpression":
      return objectOf(run, scope, node);
    case "ArrowFunctionExpression":
    case "FunctionExpression":
      return { kind: "closure", node, scope };
    case "TemplateLiteral": {
      const parts = node.expressions.map((part) => plain(run, scope, part));
      const texts = parts.flatMap((part) => (part.kind === "constant" ? [String(part.value)] : []));
      if (texts.length === parts.length)
        return known(node.quasis.map(({ value }, index) => value.cooked + (texts[index] ?? "")).join(""));
    }
  }
  const [what, next] = UNSUPPORTED[node.type] ?? ["such expression", "Do this at the top level, or in a listener."];
  return refuse(`a handler has no ${what}`, next);
}
