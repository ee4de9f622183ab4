import { test } from "vitest";
import { needs } from "../support/needs.ts";
import { FUZZ_NEEDS, fuzz } from "./fuzz.ts";

test("a damaged file gets an answer or a plain error", async (context) => {
  needs(context, ...FUZZ_NEEDS);
  await fuzz(120);
});
