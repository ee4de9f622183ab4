/** SONDE_SEED and SONDE_STATEMENTS choose the sample. SONDE_WITHOUT_PERF=1 saves most of the time. */
import { testAgainstGdb } from "./differential.ts";

testAgainstGdb(Number(process.env.SONDE_STATEMENTS ?? 200), true);
