import { expect, test } from "vitest";
import { parseCondition } from "../../src/syntax/condition.ts";
import { parseProbe } from "../../src/syntax/probe.ts";
import { fuzzGrammar } from "./fuzz.ts";

fuzzGrammar(3000);

const times = (count: number, item: (index: number) => string) => Array.from({ length: count }, (_, n) => item(n));

test.each([
  ["characters", 16384, (n: number) => parseProbe("f".repeat(n))],
  ["values", 128, (n: number) => parseProbe(`f ${times(n, (index) => `v${index}`).join(" ")}`)],
  ["brackets in a name", 64, (n: number) => parseProbe(`f${"<".repeat(n)}${">".repeat(n)}`)],
  ["stars", 64, (n: number) => parseProbe(`f ${"*".repeat(n)}p`)],
  ["members", 64, (n: number) => parseProbe(`f p${"->q".repeat(n)}`)],
  ["indexes", 64, (n: number) => parseProbe(`f ${"a[".repeat(n)}i${"]".repeat(n)}`)],
  ["fetches", 64, (n: number) => parseProbe(`f ${"+0(".repeat(n)}%di${")".repeat(n)}`)],
  ["parentheses", 64, (n: number) => parseCondition(`${"(".repeat(n)}a${")".repeat(n)}`)],
  ["negations", 64, (n: number) => parseCondition(`${"!".repeat(n)}a`)],
  ["operators", 512, (n: number) => parseCondition(`a${"+a".repeat(n)}`)],
])("%s: %i are taken, and more are refused by that number", (_, limit, parse) => {
  parse(limit);
  for (const count of [limit + 1, limit * 10]) expect(() => parse(count)).toThrow(new RegExp(`(of|most) ${limit}\\b`));
});
