import { expect, test } from "vitest";
import { parseCondition } from "../../src/syntax/condition.ts";

test.each([
  ["a || b && c | d ^ e & f == g < h << i + j * k", "a || (b && (c | (d ^ (e & (f == (g < (h << (i + (j * k)))))))))"],
  ["a - b - c", "(a - b) - c"],
  ["!a == ~b", "(!a) == (~b)"],
  ["a**p", "a * (*p)"],
  ["a&&&b", "a && (&b)"],
  ["p->n>-8(%di)", "(p->n) > (-8(%di))"],
  ["(*p).x:s32<1", "((*p).x:s32) < 1"],
])("%s groups as in C", (text, grouped) => {
  expect(parseCondition(text)).toEqual(parseCondition(grouped));
});

test.each([
  ["0x10", 16n],
  ["010", 8n],
  ["0b101", 5n],
  ["18446744073709551615ULL", 2n ** 64n - 1n],
  ["-5", -5n],
  ["'a'", 97n],
  ["'\\101'", 65n],
  ["'\\0'", 0n],
  ["true", 1n],
  ["NULL", 0n],
  ["1.5ms", 1_500_000n],
  ["2µs", 2000n],
  ["-2.5e3", -2500],
  ["0.1f", Math.fround(0.1)],
  ['"a\\t\\"\\\\\\a"', 'a\t"\\\x07'],
  ['"é\\xc3\\xa9\\303\\251\\u00e9"', "éééé"],
])("the literal %s", (text, value) => {
  expect(parseCondition(text)).toMatchObject({ value });
});

test("a variable may start as a keyword does", () => {
  expect(parseCondition("trueish")).toEqual({ kind: "value", text: "trueish" });
});

test.each([
  ["a = 1", /cannot assign/, /==/],
  ["(a) and b", /no operator/, /&&/],
  ["(int)x < 0", /no casts/, /x:s32/],
  ['s == "\\d"', /no escape \\d/, /backslash/],
  ['s == "\\xff"', /not UTF-8/, /as a number/],
  ["$vars > 1", /many values/, /as in C/],
  ["(a > 1", /expected "\)"/, /as in C/],
  ["999999999999s", /64 bits/, /as in C/],
])("%s is refused, with what to write", (text, cause, next) => {
  const error = { message: expect.stringMatching(cause), next: expect.stringMatching(next) };
  expect(() => parseCondition(text)).toThrow(expect.objectContaining(error));
});
