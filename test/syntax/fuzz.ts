/** Seeded tests of the grammar on text that nobody wrote. */
import fc from "fast-check";
import { expect, test } from "vitest";
import type { Condition } from "../../src/model/condition.ts";
import { SondeError } from "../../src/model/errors.ts";
import { globMatcher } from "../../src/model/glob.ts";
import { parseCondition } from "../../src/syntax/condition.ts";
import { parseProbe } from "../../src/syntax/probe.ts";
import { parseValue, splitValues } from "../../src/syntax/value.ts";

const SIGNS = [..."\"'\\()[]<>{}*?!~&|^%@$:;=+-./, \t\n\0éab019😀\ud800"];
const WORDS =
  "operator|%return|->|::|0x|$arg|$vars|$stack|:u8|:b1@|@user|sdt_|a.c|5ms|1e| const|\\x|99999999999999999999";
const NOISE = fc.string({ unit: fc.constantFrom(...SIGNS, ...WORDS.split("|")), maxLength: 12 });

const BINARY = [
  "||",
  "&&",
  "|",
  "^",
  "&",
  "==",
  "!=",
  "<",
  "<=",
  ">",
  ">=",
  "<<",
  ">>",
  "+",
  "-",
  "*",
  "/",
  "%",
] as const;
const VALUES = ["a", "p->q.r[2]", "*p", "&x", "%di", "$arg1:s32", "-8(%sp)", "(*p).x", "@sym"];

const { condition: CONDITION } = fc.letrec<{ condition: Condition }>((tie) => ({
  condition: fc.oneof(
    { maxDepth: 5 },
    fc.record({ kind: fc.constant("value"), text: fc.constantFrom(...VALUES) }),
    fc.record({ kind: fc.constant("integer"), value: fc.bigInt(-(2n ** 63n), 2n ** 64n - 1n) }),
    fc.record({ kind: fc.constant("text"), value: fc.string({ unit: "binary" }) }),
    fc.record({ kind: fc.constant("unary"), operator: fc.constantFrom("!", "~"), operand: tie("condition") }),
    fc.record({
      kind: fc.constant("binary"),
      operator: fc.constantFrom(...BINARY),
      left: tie("condition"),
      right: tie("condition"),
    }),
  ),
}));

function printed(node: Condition): string {
  if (node.kind === "value") return node.text;
  if (node.kind === "unary") return `${node.operator}${printed(node.operand)}`;
  if (node.kind === "binary") return `(${printed(node.left)} ${node.operator} ${printed(node.right)})`;
  return node.kind === "text" ? JSON.stringify(node.value) : `${node.value}`;
}

function parseAllWays(text: string): void {
  for (const parse of [parseProbe, parseCondition, parseValue, splitValues]) {
    try {
      parse(text);
    } catch (error) {
      if (!(error instanceof SondeError && error.next)) throw error;
    }
  }
}

export function fuzzGrammar(numRuns: number): void {
  const options = { seed: 7, numRuns };

  test("any text is parsed, or refused with a next step", () => {
    const start = fc.constantFrom("", "f", "f ", "e=f:1 a", "a > ");
    fc.assert(
      fc.property(start, NOISE, (one, noise) => parseAllWays(one + noise)),
      options,
    );
  });

  test("a printed condition is read back as it was", () => {
    fc.assert(
      fc.property(CONDITION, (tree) => void expect(parseCondition(printed(tree))).toEqual(tree)),
      options,
    );
  });

  test("any name is literal in quotes, and the glob of any name can be matched", () => {
    const property = fc.property(NOISE, (noise) => {
      const name = `f${noise.replaceAll("\ud800", "").replaceAll("@", "")}`;
      expect(parseProbe(JSON.stringify(name)).point).toEqual({ kind: "function", name, at: { kind: "entry" } });
      expect(globMatcher(name.replace(/[*?[\\]/g, "\\$&"))(name)).toBe(true);
      expect(globMatcher(name)("g")).toBe(false);
    });
    fc.assert(property, options);
  });
}
