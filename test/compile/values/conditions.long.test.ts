import { testRandomConditions } from "./conditions.ts";

testRandomConditions(60);
