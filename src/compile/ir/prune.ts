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

function noteReads(body: readonly Statement[], reads: Map<number, number>): void {
  for (const statement of body) {
    if (statement.op === "loop") noteReads(statement.body, reads);
    for (const operand of operandsOf(statement)) {
      walk(operand, (node) => void (node.op === "variable" && reads.set(node.id, (reads.get(node.id) ?? 0) + 1)));
    }
  }
}

/** Backwards, so that what only dropped statements read is dropped too. */
function used(body: readonly Statement[], reads: Map<number, number>): Statement[] {
  const kept: Statement[] = [];
  for (const statement of body.toReversed()) {
    if (statement.op === "set" && !reads.has(statement.id)) continue;
    noteReads([statement], reads);
    kept.push(statement.op === "loop" ? { op: "loop", body: used(statement.body, reads) } : statement);
  }
  return kept.reverse();
}

/** `reads` has the number of places that read each variable. */
export function prune(body: readonly Statement[]): { body: Statement[]; reads: ReadonlyMap<number, number> } {
  const kept = used(reachable(body, new Set()), new Map());
  const reads = new Map<number, number>();
  noteReads(kept, reads);
  return { body: kept, reads };
}
