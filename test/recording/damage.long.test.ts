import { fuzzRecordings } from "./fuzz.ts";

fuzzRecordings(Number(process.env.SONDE_ROUNDS ?? 5000));
