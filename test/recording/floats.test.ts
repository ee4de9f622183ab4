import fc from "fast-check";
import { expect, test } from "vitest";
import { LONGEST_FLOAT, writeFloat } from "../../src/recording/write/floats.ts";

function text(value: number, size = 8): string {
  const [data, target] = [Buffer.alloc(8), Buffer.alloc(LONGEST_FLOAT)];
  if (size === 4) data.writeFloatLE(value);
  else data.writeDoubleLE(value);
  return target.toString(
    "latin1",
    0,
    writeFloat(target, 0, { name: "x", type: { kind: "float", size }, offset: 0 }, data, 0),
  );
}

test("short numbers come out as they are written, and those that need an exponent not at all", () => {
  expect(
    [1, -2.5, 100, 0.1 + 0.2, 0.000125, 0.9999999999999999, 99999999999999.97].map((value) => text(value)),
  ).toEqual(["1", "-2.5", "100", "0.3", "0.000125", "1", "100000000000000"]);
  expect([0.1, -1234.5].map((value) => text(value, 4))).toEqual(["0.1", "-1234.5"]);
  expect([0, NaN, Infinity, 1e-9, 1e20].map((value) => text(value))).toEqual(Array(5).fill(""));
});

test("any other is right to its last digit but one", () => {
  const close = (value: number) => Math.abs(Number(text(-value)) + value) <= value * 1e-14;
  fc.assert(fc.property(fc.double({ min: 1e-4, max: 9e13, noNaN: true }), close), { seed: 4, numRuns: 5000 });
});
