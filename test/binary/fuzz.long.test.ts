import { test } from "vitest";
import { needs } from "../support/needs.ts";
import { fuzzBtf } from "./btf/fixture.ts";
import { FUZZ_NEEDS, fuzz } from "./fuzz.ts";

const ROUNDS = Number(process.env.SONDE_ROUNDS ?? 5000);

test("damaged BTF gives an answer or a plain error", (context) => fuzzBtf(context, 20 * ROUNDS));

test("a damaged file gets an answer or a plain error", async (context) => {
  needs(context, ...FUZZ_NEEDS);
  await fuzz(ROUNDS);
});
