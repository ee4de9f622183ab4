import { testCases } from "./runner.ts";

testCases(() => true);
