import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeValues } from "../../src/model/decode.ts";
import { S64, U64, type ValueType } from "../../src/model/types.ts";
import { ByteWriter } from "../../src/view/bytes.ts";
import { FieldWriter } from "../../src/view/fields.ts";
import { jsonMembers } from "../../src/view/json.ts";
import { plain } from "../../src/view/terminal.ts";
import { showTrace } from "../../src/view/trace.ts";
import { fieldText } from "../../src/view/values.ts";
import { jsonLines } from "../support/run.ts";
import { batchOf, functions, HOSTILE, hitStream, point, printed, streamOf, TEXT, WORKER } from "./streams.ts";

const S32: ValueType = { kind: "int", size: 4, signed: true };
const PAIR: ValueType = {
  kind: "struct",
  size: 8,
  members: [
    { name: "mode", offset: 0, type: { kind: "enum", size: 4, signed: false, names: { 1: "READ" } } },
    { name: "c", offset: 4, type: { kind: "int", size: 1, signed: true, style: "char" } },
    { name: "gone", offset: 5, type: { kind: "absent", size: 0, reason: "optimised out" } },
  ],
};
const formats = [
  point("open", { path: TEXT, flags: U64, at: { kind: "pointer", size: 8 } }),
  point("mix", { pair: PAIR, ratio: { kind: "float", size: 8 } }),
  ...functions(["step"]),
];
const stack = [
  { address: 0x1004, function: "inner", file: "/src/a.c", line: 3, inlined: true },
  { address: -0x7f000000, inlined: false },
];
const hits = [
  { format: 0, time: 1, values: [HOSTILE, 2n ** 64n - 1n, 0x7fff00001000] },
  { format: 0, time: 1_500_000_000, values: [null, 3, 0], thread: WORKER },
  { format: 1, time: 2e9, values: [0x41_00000001, NaN], stack },
  { format: 3, time: 3e9, values: [-5], duration: 1250 },
];

test("JSON has every digit, and says why a value is absent", async () => {
  const records = jsonLines(
    await printed((out) => showTrace(hitStream(formats, hits, { origin: 10_000_000 }), out, { json: true })),
  );
  expect(records[0]).toEqual({
    ...{ type: "hit", event: "open", function: "open", file: "/src/prog.c", line: 7, address: "0x1000" },
    ...{ time: "10000000000000001n", pid: 100, tid: 100, comm: "prog" },
    values: { path: HOSTILE, flags: "18446744073709551615n", at: "0x7fff00001000" },
  });
  expect(records.slice(1)).toMatchObject([
    { tid: 101, values: { path: null, flags: 3, at: "0x0" }, absent: { path: "its memory cannot be read" } },
    {
      values: { pair: { mode: "READ", c: 65, gone: null }, ratio: "NaN" },
      stack: [{ line: 3, inlined: true }, { address: "0xffffffff81000000" }],
    },
    { values: { $retval: -5 }, duration: 1250 },
    { type: "summary", hits: 4, lost: 0, skipped: [] },
  ]);
});

test("text is aligned, and control characters are escaped", async () => {
  expect(await printed((out) => showTrace(hitStream(formats, hits), out, {}))).toMatchInlineSnapshot(`
    "1000.000000            prog 100     open          path="</script><img src=x onerror=alert(1)> & \\"q\\" 'r' \\x1b[2J" flags=18446744073709551615 at=0x7fff00001000
    1001.500000          worker 101     open          path=<its memory cannot be read> flags=3 at=0x0
    1002.000000            prog 100     mix           pair={mode: READ, c: 'A', gone: <optimised out>} ratio=NaN
            inner  a.c:3 (inlined)
            0xffffffff81000000
    1003.000000            prog 100     step__return  $retval=-5  took 1.25 µs
    "
  `);
});

test("names the function where an event has several, also one that appears while reading", async () => {
  const growing = [point("e", {}, { function: "first" })];
  function* records() {
    growing.push(point("e", {}, { function: "ns::second<int>" }));
    yield batchOf(growing, [{ format: 1, time: 0 }]);
  }
  expect(await printed((out) => showTrace(streamOf(growing, records()), out, {}))).toContain("e ns::second<int>");
});

test("values that are written straight from any bytes are those that decoding gives", () => {
  const sizes = [1, 2, 4, 8, 16];
  const types: ValueType[] = [
    ...sizes.flatMap((size) => [true, false].map((signed): ValueType => ({ kind: "int", size, signed }))),
    ...[S32, S64].map((type) => ({ ...type, style: "hex" }) as ValueType),
    ...[4, 8].map((size): ValueType => ({ kind: "pointer", size })),
    { ...PAIR, members: PAIR.members.slice(0, 2) },
    { ...PAIR, members: [PAIR.members[0], PAIR.members[0]] },
    { ...PAIR, list: true, members: PAIR.members.slice(0, 2).map((one, index) => ({ ...one, name: `${index}` })) },
    { kind: "struct", size: 8, members: [{ name: "s", offset: 0, type: TEXT }] },
    ...[4, 8].map((size): ValueType => ({ kind: "float", size })),
    ...[0, 2, 65].map((count): ValueType => ({ kind: "array", size: 8, count, element: S32 })),
    ...[S32, PAIR.members[1].type, TEXT].flatMap((inner): ValueType[] => [
      { ...TEXT, kind: "sequence", element: inner },
      { ...TEXT, kind: "reference", target: inner },
    ]),
    ...PAIR.members.map(({ type }) => type),
    ...([TEXT, PAIR, { kind: "chars", size: 6, cut: true }, { kind: "dataLoc", size: 4 }] as const),
  ];
  const byte = fc.oneof(fc.constantFrom(0, 0, 0, 0, 2, 4, 0x0c, 0x10, 0x41, 0xff), fc.nat(255));
  const link = fc.tuple(fc.nat(40), fc.nat(8)).map(([offset, length]) => [offset, 0, length, 0, 0, 0]);
  const payload = fc.tuple(fc.oneof(link, fc.constant([])), fc.array(byte, { minLength: 24, maxLength: 40 }));
  const type = fc.constantFrom(...types);
  const payloads = fc.array(payload, { minLength: 1, maxLength: 4 });
  const property = fc.property(type, type, payloads, (first, second, some) => {
    const fields = [
      { name: "v", type: first, offset: 0 },
      { name: "w", type: second, offset: 8, fault: 23 },
    ];
    const [json, text] = [FieldWriter.json(fields), FieldWriter.text(fields, plain, " ")];
    // What comes again is remembered.
    for (const [head, rest] of [...some, ...some]) {
      const data = Buffer.from([0, 0, 0, 0, ...head, ...rest]);
      const decoded = decodeValues(fields, data, 4, data.length - 4);
      const out = new ByteWriter(4);
      const notes = json.write(out, data, 4, data.length - 4);
      expect([`${out.take()}`, notes?.absent, notes?.truncated]).toEqual([
        jsonMembers(decoded.values),
        decoded.absent,
        decoded.truncated,
      ]);
      text.write(out, data, 4, data.length - 4);
      expect(`${out.take()}`).toBe(fields.map((field) => `${field.name}=${fieldText(field, decoded)}`).join(" "));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
});

test("text that is written straight is escaped as decoded text is", () => {
  const unit = fc.oneof(
    fc.nat(255).map(Array.of),
    fc.nat(0xffff).map(String.fromCharCode),
    fc.constantFrom(...'"\\\né'),
  );
  const field = { name: "v", type: { kind: "chars", size: 16 }, offset: 0 };
  const property = fc.property(fc.array(unit, { maxLength: 3 }), (units) => {
    const data = Buffer.concat(
      units.map((one) => Buffer.from(one)),
      16,
    );
    const [out, decoded] = [new ByteWriter(4), decodeValues([field], data, 0, 16)];
    FieldWriter.json([field]).write(out, data, 0, 16);
    FieldWriter.bare(field).write(out, data, 0, 16);
    expect(out.take().toString("hex")).toBe(
      Buffer.from(jsonMembers(decoded.values) + fieldText(field, decoded)).toString("hex"),
    );
  });
  fc.assert(property, { seed: 1, numRuns: 5000 });
});

test("writes every safe integer", () => {
  const out = new ByteWriter(1);
  const edges = [...Array(16).keys()].flatMap((power) => [10 ** power, 10 ** power - 1, 9 * 10 ** power - 1]);
  for (const value of [...edges, ...fc.sample(fc.maxSafeInteger(), { seed: 1, numRuns: 2000 })]) {
    out.integer(value);
    expect(`${out.take()}`).toBe(`${value}`);
  }
});
