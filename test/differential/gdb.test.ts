import { testAgainstGdb } from "./differential.ts";

testAgainstGdb(60, false);
