import { expect, test } from "vitest";
import { Btf } from "../../../src/binary/btf/btf.ts";
import { compiled, fuzzBtf } from "./fixture.ts";

test("members lie where the compiler put them, through typedefs and anonymous members", (context) => {
  const { bytes, offsets } = compiled(context);
  const btf = new Btf(bytes, "a.o");
  expect([btf.offsetOf("outer", "in.deep"), btf.offsetOf("outer", "colour")]).toEqual(offsets);
  expect([btf.offsetOf("outer", "deep"), btf.offsetOf("uter", "first")]).toEqual([undefined, undefined]);
  expect(btf.type(btf.find("struct", "outer")!)).toMatchObject({
    members: [{ name: "first" }, { bitOffset: 32, bits: 3 }, { bitOffset: 35, bits: 9 }, { name: "" }, {}],
  });
  expect(btf.type(btf.find("enum", "colour")!)).toMatchObject({ values: [{ value: 1n }, { name: "BLUE", value: 7n }] });
  expect(btf.findOwn("function", "measure")).toHaveLength(1);
});

test("damaged BTF gives an answer or a plain error", (context) => fuzzBtf(context, 1500));
