import { testAgainstGdb } from "./differential.ts";

testAgainstGdb(40, false);
