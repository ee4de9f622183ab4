/** Drops code that cannot be reached, which the verifier refuses, and variables that nothing reads. */
import { walk } from "../../model/expression.ts";
import { type Label, operandsOf, type Statement } from "./statements.ts";

function reachable(body: readonly Statement[], targets: Set<Label>): Statement[] {
  const kept: Statement[] = [];
  let reached = true;
  for (const statement of body) {
    if (statement.op === "label") reached ||= targets.has(statement.id);
    if (!reached) continue;
    if (statement.op === "label") {
      const last = kept.at(-1);
      if (last?.op === "jump" && last.target === statement.id) kept.pop();
      if (!targets.has(statement.id)) continue;
    }
    kept.push(statement.op === "loop" ? { op: "loop", body: reachable(statement.body, targets) } : statement);
    if (statement.op === "jump") targets.add(statement.target);
    reached = statement.op !== "loop" && (statement.op !== "jump" || statement.test !== undefined);
  }
  return kept;
}

function noteReads(body: readonly Statement[], read: Set<number>): void {
  for (const statement of body) {
    if (statement.op === "loop") noteReads(statement.body, read);
    for (const operand of operandsOf(statement)) {
      walk(operand, (node) => void (node.op === "variable" && read.add(node.id)));
    }
  }
}

/** Backwards, so that what only dropped statements read is dropped too. */
function used(body: readonly Statement[], read: Set<number>): Statement[] {
  const kept: Statement[] = [];
  for (const statement of body.toReversed()) {
    if (statement.op === "set" && !read.has(statement.id)) continue;
    noteReads([statement], read);
    kept.push(statement.op === "loop" ? { op: "loop", body: used(statement.body, read) } : statement);
  }
  return kept.reverse();
}

export function prune(body: readonly Statement[]): { body: Statement[]; read: ReadonlySet<number> } {
  const read = new Set<number>();
  return { body: used(reachable(body, new Set()), read), read };
}
