/** A handler's expressions: names, operators and assignments, and the way to the other kinds. */

import type { AnyNode, AssignmentExpression, Expression, UnaryExpression, UpdateExpression } from "acorn";
import type { Cell } from "../values/cells.ts";
import { negated, operate, truncated } from "../values/operators.ts";
import { known, type Plain, refuse, type Value } from "../values/value.ts";
import { force } from "../values/variables.ts";
import { numeric } from "../values/words.ts";
import { conditional, discard, logical } from "./branches.ts";
import { chain, link } from "./chains.ts";
import { folded } from "./folding.ts";
import { listOf, objectOf } from "./literals.ts";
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
