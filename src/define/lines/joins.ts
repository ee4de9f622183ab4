/**
 * In gcc's optimised code, a statement that became no instruction has its row at the next one. If jumps lead there too,
 * nothing records whether they pass that statement or go round it. Its place in the text shows which.
 */
import type { LineRow } from "../../binary/dwarf/types.ts";
import type { Address } from "../../model/address.ts";
import type { RowOwners } from "./owners.ts";

/** Of the rows at one address, those that a direct jump to it passes. */
export function rowsAfterJump(owners: RowOwners, rows: readonly LineRow[], jump: Address): readonly LineRow[] {
  const last = rows.at(-1)!;
  const { address } = last;
  const source = owners.statementBefore(jump);
  if (!source) return rows;
  const before = owners.statementBefore(address - 1);
  const lastStatement = rows.findLast((row) => row.statement);
  const together = (one: LineRow, other: LineRow) => owners.copiesFor(one) === owners.copiesFor(other);

  const precedesLoop = (row: LineRow): boolean => {
    if (!together(source, row) || row === lastStatement) return false;
    const [copy] = owners.copiesFor(row);
    if (row.line === copy?.declLine) return owners.copiesFor(row).some((one) => one.contains(jump));
    if (!together(lastStatement!, row) || row.line >= lastStatement!.line) return false;
    // A `for` or a `while` has its test above its body, and a `do` has it below.
    return source.line <= lastStatement!.line ? row.line < source.line : row.column < lastStatement!.column;
  };
  const endsOtherBlock = (row: LineRow): boolean => {
    if (!together(source, row) || (last.line === row.line && last.file === row.file)) return false;
    if (source.address === address) return false;
    if (source.line > row.line) return jump < address || (together(last, row) && source.line <= last.line);
    if (!before || !together(before, row) || source.line >= before.line || before.line > row.line) return false;
    return (
      row.column > 0 && (row.column === before.column || (source.column < row.column && row.column < before.column))
    );
  };
  const isLoop = jump >= address && source.address >= address;
  const round = (row: LineRow) =>
    row.statement && row !== last && ((isLoop && precedesLoop(row)) || endsOtherBlock(row));
  return rows.slice(rows.findLastIndex(round) + 1);
}
