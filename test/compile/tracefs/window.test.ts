import fc from "fast-check";
import { expect, test } from "vitest";
import { windowOf } from "../../../src/compile/tracefs/window.ts";
import { binary, constant, type Expr, register } from "../../../src/model/expression.ts";

const step = fc.oneof(
  fc.tuple(fc.constantFrom("shl", "shr", "sar"), fc.bigInt(1n, 63n)),
  fc.tuple(
    fc.constant("and"),
    fc.bigInt(1n, 63n).map((bits) => (1n << bits) - 1n),
  ),
);

test("a window has the value that its shifts and masks compute", () => {
  const property = fc.property(fc.array(step, { maxLength: 4 }), fc.bigInt(0n, 2n ** 64n - 1n), (steps, word) => {
    const applyTo = (start: Expr) => steps.reduce((expr, [operator, by]) => binary(operator, expr, by), start);
    const { source, from, width, at, signed, mixed } = windowOf(applyTo(register(5)));
    fc.pre(source.op === "register");
    const bits = (signed ? BigInt.asIntN : BigInt.asUintN)(width, word >> BigInt(from)) << BigInt(at);
    const known = (value: Expr) => (mixed ? binary("shl", value, 64 - at - width) : value);
    expect(known(constant(bits))).toEqual(known(applyTo(constant(word))));
  });
  fc.assert(property, { seed: 1, numRuns: 5000 });
});
