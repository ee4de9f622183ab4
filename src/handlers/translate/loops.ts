/** Loops. The traced thread waits for a handler, so each must have a bound that is known beforehand. */

import type { Expression, ForOfStatement, ForStatement } from "acorn";
import type { Label } from "../../compile/ir/statements.ts";
import { not } from "../../compile/ir/words.ts";
import { formatCount } from "../../model/units.ts";
import { assignedIn } from "../script/functions.ts";
import { ordered } from "../values/compare.ts";
import { known, refuse, type Word } from "../values/value.ts";
import { numeric } from "../values/words.ts";
import { decide, discard } from "./branches.ts";
import { itemsOf } from "./constants.ts";
import { plain } from "./expressions.ts";
import { declare } from "./patterns.ts";
import type { Run } from "./run.ts";
import type { Scope } from "./scope.ts";
import { execute, type Flow } from "./statements.ts";

/** Over all the loops that are inside one another. */
const ROUND_LIMIT = 100_000;

const FORM = "Write for (let i = 0; i < 100 && condition; i++), and leave i alone in the body.";

function conjuncts(test: Expression): Expression[] {
  return test.type === "LogicalExpression" && test.operator === "&&"
    ? [test.left, test.right].flatMap(conjuncts)
    : [test];
}

const isNamed = (node: { readonly type: string }, name: string): boolean => "name" in node && node.name === name;

/** What each round adds to the counter. */
function strideOf(run: Run, scope: Scope, update: Expression, counter: string): number {
  const sign = update.type === "UpdateExpression" || update.type === "AssignmentExpression" ? update.operator[0] : "";
  const amount =
    update.type === "UpdateExpression" && isNamed(update.argument, counter)
      ? known(1)
      : update.type === "AssignmentExpression" && isNamed(update.left, counter)
        ? plain(run, scope, update.right)
        : undefined;
  const size = amount?.kind === "constant" && Number.isSafeInteger(amount.value) ? Number(amount.value) : 0;
  if (size === 0 || (sign !== "+" && sign !== "-")) refuse("this loop does not count by a constant", FORM);
  return sign === "+" ? size : -size;
}

/** Makes the loop's test, and gives the most rounds that it allows. */
function check(
  run: Run,
  scope: Scope,
  test: Expression,
  counter: string,
  from: Word,
  stride: number,
  leave: Label,
): number {
  const operators = stride > 0 ? (["<", "<="] as const) : ([">", ">="] as const);
  let most = Infinity;
  for (const part of conjuncts(test)) {
    const operator =
      part.type === "BinaryExpression" && isNamed(part.left, counter) && operators.find((one) => one === part.operator);
    if (part.type !== "BinaryExpression" || !operator) {
      if (decide(run, scope, part, true, leave) === false) run.code.jump(leave);
      continue;
    }
    const [now, limit] = [plain(run, scope, part.left as Expression), plain(run, scope, part.right)];
    run.code.jumpIf(not(ordered(run, operator, now, limit)), leave);
    const { low, high } = numeric(run, limit);
    const distance = Number(stride > 0 ? high - from.low : from.high - low) + operator.length - 1;
    most = Math.min(most, Math.max(1, Math.ceil(distance / Math.abs(stride))));
  }
  return most;
}

export function countedLoop(run: Run, outer: Flow, { init, test, update, body }: ForStatement): void {
  const { code, rounds } = run;
  const scope = outer.scope.inner();
  const declarations = init?.type === "VariableDeclaration" && init.kind === "let" ? init.declarations : [];
  const updates = update?.type === "SequenceExpression" ? update.expressions : update ? [update] : [];
  const [first] = declarations;
  if (first?.id.type !== "Identifier" || !first.init || !test || !updates[0]) refuse("this loop has no bound", FORM);
  const counter = first.id.name;
  if ([test, body, ...updates.slice(1), ...declarations].some((part) => assignedIn(part).has(counter)))
    refuse(`this loop changes ${counter}`, FORM);
  const from = numeric(run, plain(run, scope, first.init));
  for (const { id, init: value } of declarations) {
    declare(run, scope, id, id === first.id ? from : value ? plain(run, scope, value) : known(undefined));
  }
  const stride = strideOf(run, scope, updates[0], counter);
  code.loop((leave) => {
    run.rounds = 2 * rounds;
    const most = check(run, scope, test, counter, from, stride, leave);
    if (rounds * most > ROUND_LIMIT) {
      refuse(`this loop may go round more than ${formatCount(ROUND_LIMIT)} times, with those around it`, FORM);
    }
    run.rounds = rounds * Math.max(2, most);
    code.block((next) => execute(run, { ...outer, scope, conditional: true, break: leave, continue: next }, body));
    for (const part of updates) discard(run, scope, part);
  });
  run.rounds = rounds;
}

export function unrolledLoop(run: Run, outer: Flow, { left, right, body }: ForOfStatement): void {
  const { code, trail } = run;
  const items =
    itemsOf(plain(run, outer.scope, right)) ??
    refuse("for…of takes an array or a set of the script's", "Write for (let i = 0; i < 64 && i < items.length; i++).");
  if (left.type !== "VariableDeclaration" || left.kind === "var") refuse("write for (const item of items)");
  code.block((leave) => {
    items.forEach((item, index) => {
      const scope = outer.scope.inner();
      run.trail = `${trail}[${index}]`;
      declare(run, scope, left.declarations[0]!.id, item, left.kind === "const");
      code.block((next) => execute(run, { ...outer, scope, conditional: true, break: leave, continue: next }, body));
    });
  });
  run.trail = trail;
}
