import { COMPILERS } from "./case.ts";
import { testCases } from "./runner.ts";

testCases(({ compiler }) => compiler === COMPILERS[0]);
