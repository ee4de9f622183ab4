import { expect, test } from "vitest";
import { parseProbe } from "../../src/syntax/probe.ts";
import { parseValue, splitValues } from "../../src/syntax/value.ts";

const entry = { kind: "entry" };
const named = (name: string, more = {}) => ({ kind: "function", name, at: entry, ...more });
const variable = (name: string) => ({ kind: "variable", name });

test.each([
  ["f", named("f")],
  ["\uFEFF f \r\n", named("f")],
  ["größe", named("größe")],
  ["f:3", named("f", { at: { kind: "line", line: 3 } })],
  ["f@lib/a.c:3", named("f", { source: "lib/a.c", at: { kind: "line", line: 3 } })],
  ["f:3@a.c", named("f", { source: "a.c", at: { kind: "line", line: 3 } })],
  ["f+0x10", named("f", { at: { kind: "offset", offset: 16 } })],
  ["f%return", named("f", { at: { kind: "return" } })],
  ["f;x=1*", named("f", { at: { kind: "pattern", pattern: "x=1*" } })],
  ['f;"x = 1*"', named("f", { at: { kind: "pattern", pattern: "x = 1*" } })],
  ["f_[a-c]*", named("f_[a-c]*", { glob: "f_[a-c]*" })],
  ["f\\*", named("f*")],
  ["realpath\\@GLIBC_2.2.5", named("realpath", { source: "GLIBC_2.2.5" })],
  ["c++/a.cc:12", { kind: "source", source: "c++/a.cc", at: { kind: "line", line: 12 } }],
  ['"my café.c":3', { kind: "source", source: "my café.c", at: { kind: "line", line: 3 } }],
  ["a.c;*free(*", { kind: "source", source: "a.c", at: { kind: "pattern", pattern: "*free(*" } }],
  ["0x401000%return", { kind: "address", address: 0x401000, at: { kind: "return" } }],
  ["%sdt_python:gc__*", { kind: "marker", provider: "python", name: "gc__*" }],
  ["sdt_a:b", { kind: "marker", provider: "a", name: "b" }],
  ["%b", { kind: "marker", provider: "*", name: "b" }],
  ["main.total:3", named("main.total", { at: { kind: "line", line: 3 } })],
  ['"M::operator*"', named("M::operator*")],
  ["M::operator%%return", named("M::operator%", { at: { kind: "return" } })],
  ["M::operator++5", named("M::operator+", { at: { kind: "offset", offset: 5 } })],
])("the point of %j", (text, point) => {
  expect(parseProbe(text)).toEqual({ text, point, values: [] });
});

test.each([
  "ns::Type::~Type",
  "ns::f<int, std::pair<a, b> >",
  "scale(int, long) const",
  "M::operator=",
  "M::operator<<=",
  "M::operator()",
  "M::operator bool",
  "operator new[]",
  "<farm::Silo as farm::Speak>::speak",
  "a::f::{{closure}}",
  "main.(*T).Method",
  "gopkg.in/yaml%2ev3.Unmarshal",
])("%s is a name without quotes", (name) => {
  expect(parseProbe(`g:e=${name} x`)).toMatchObject({
    group: "g",
    event: "e",
    point: { name },
    values: [{ text: "x" }],
  });
  expect(parseProbe(`${name}%return`).point).toMatchObject({ name, at: { kind: "return" } });
});

test.each([
  ["*a->b", { kind: "dereference", base: { kind: "member", base: variable("a"), name: "b", arrow: true } }],
  ["(*a).0", { kind: "member", base: { kind: "dereference", base: variable("a") }, name: "0", arrow: false }],
  ["&a[i]", { kind: "addressOf", base: { kind: "index", base: variable("a"), index: variable("i") } }],
  ["a[-1]", { kind: "index", base: variable("a"), index: { kind: "immediate", value: -1n } }],
  ["-u8(%di)", { kind: "fetch", base: { kind: "register", name: "di" }, offset: -8, user: true }],
  ["@jiffies+4", { kind: "symbol", name: "jiffies", offset: 4 }],
  ["@0xffffffff81000000", { kind: "absolute", address: 0xffffffff81000000n }],
  ["::ns::count", variable("::ns::count")],
  ["$arg12", { kind: "argument", index: 12 }],
  ["$stack0", { kind: "stackSlot", index: 0 }],
  ['\\"a b"', { kind: "immediateText", value: "a b" }],
])("the value %s", (text, value) => {
  expect(parseValue(text)).toEqual({ text, value });
});

test("a value's key leaves out its name and type", () => {
  expect(parseProbe("f n=p->len:x16[4] s:string@user w:b4@2/32").values).toMatchObject([
    { name: "n", text: "p->len", type: { kind: "integer", style: "x", size: 2, count: 4 } },
    { text: "s", type: { kind: "string" }, user: true },
    { text: "w", type: { kind: "bitfield", width: 4, shift: 2, size: 4 } },
  ]);
  expect(splitValues('a[1] , n=b:u8,\\"x,y"')).toEqual(["a[1]", "n=b:u8", '\\"x,y"']);
});

// The `¦` marks where the caret must point.
test.each([
  ["¦", /expected a function/],
  ["¦a.b=f", /cannot name an event/],
  ["f%return¦+1", /only one of/],
  ["f¦%ret", /"%return"/],
  ["f:¦-1", /line number/],
  ["a.c:¦0", /count from 1/],
  ["f@¦", /source file/],
  ['¦"f', /never closed/],
  ["f;a¦ = b", /space ends a pattern/],
  ["¦0x10000000000000000", /64 bits/],
  ["f p->¦", /member's name/],
  ["f p[1¦", /expected "]"/],
  ["f a¦,b", /unexpected ","/],
  ["f a:¦int", /no type int/],
  ["f a:u8[¦65]", /from 1 to 64/],
  ["f a:¦b30@4/32", /do not lie in a word/],
  ["f ¦$arg0", /count from 1/],
  ["f ¦$result", /no \$result/],
  ["f ¦all=$vars", /many values/],
  ["f a ¦a", /two values are named a/],
])("%s is refused, with a caret", (marked, cause) => {
  const text = marked.replace("¦", "");
  expect(() => parseProbe(text)).toThrow(cause);
  expect(() => parseProbe(text)).toThrow(
    expect.objectContaining({ message: expect.stringMatching(new RegExp(`\n {${marked.indexOf("¦") + 2}}\\^$`)) }),
  );
});
