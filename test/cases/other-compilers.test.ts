/** A sample of the matrix: each case by one other compiler, on one engine. `matrix.long.test.ts` has all of it. */
import { COMPILERS } from "./case.ts";
import { testCases } from "./runner.ts";

const OTHERS = COMPILERS.slice(1);

testCases(({ compiler, engine, run, index }) => {
  return compiler === OTHERS[index % OTHERS.length] && engine === run.engines[index % run.engines.length];
});
