import { expect, test } from "vitest";
import { needs } from "../support/needs.ts";
import { scratch } from "../support/run.ts";
import { compareCounts, PYTHON } from "./oracles.ts";

// gdb is no exact oracle: it stops in loops that start a function, and in each piece of a split one.
test.for([
  ["python3.11", PYTHON, "Py[DLT]*", 60, 0.9],
  ["Node", [process.execPath, "-e", "1"], "node::*", 100, 0.95],
] as const)("the functions of %s count as gdb's breakpoints do", ([, argv, glob, most, share], context) => {
  needs(context, "gdb", argv[0]!, "deb:python3.11-dbg");
  const rows = compareCounts(scratch(), argv[0]!, glob, [...argv], most);
  const different = rows.filter(({ ours, theirs }) => ours !== theirs);
  console.log(`${rows.length - different.length} of ${rows.length} are equal`, different);
  expect(1 - different.length / rows.length).toBeGreaterThanOrEqual(share);
});
