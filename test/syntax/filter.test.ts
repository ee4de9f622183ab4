import fc from "fast-check";
import { expect, test } from "vitest";
import { parseDefinition } from "../../src/engine/tracefs/definition.ts";
import { SondeError } from "../../src/model/errors.ts";
import { parseFilter } from "../../src/syntax/filter.ts";
import { parseLineRange } from "../../src/syntax/line-range.ts";

test("in a filter, ! binds tighter than &, and & than |", () => {
  const names = ["foo", "foobar", "fizzbar", "Baz"];
  expect(names.filter(parseFilter("!foo* & *bar | [!a-z]*"))).toEqual(["fizzbar", "Baz"]);
  expect(names.filter(parseFilter("!(foo | *bar)"))).toEqual(["Baz"]);
});

test("lines are a function's or a file's, up to a line or by count", () => {
  expect(parseLineRange("ns::f@a.c:2+10")).toMatchObject({ function: { name: "ns::f", source: "a.c" }, last: 11 });
  expect(parseLineRange("dir/a.c:1-10")).toEqual({ source: "dir/a.c", first: 1, last: 10 });
  expect(() => parseLineRange("f:5-2")).toThrow(SondeError);
});

test("any text is parsed, or refused with an error that a user can read", () => {
  const pieces = fc.constantFrom(...'ab.c:+-19!&|()[]*\\@;" /%', "p:g/e ", "0x1");
  const property = fc.property(fc.string({ unit: pieces, maxLength: 14 }), (text) => {
    for (const parse of [parseFilter, parseLineRange, (line: string) => parseDefinition("kprobe", `p:g/e ${line}`)]) {
      try {
        parse(text);
      } catch (error) {
        expect(error).toBeInstanceOf(SondeError);
      }
    }
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
