import { fuzzRecordings } from "./fuzz.ts";

fuzzRecordings(Number(process.env.SONDE_FUZZ_RUNS ?? 5000));
