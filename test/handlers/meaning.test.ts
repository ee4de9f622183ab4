/** Corners of JavaScript that the generated handlers do not reach. */
import { expect, test } from "vitest";
import { needs } from "../support/needs.ts";
import { scratch, shell } from "../support/run.ts";
import { library, refusalOf, startScript } from "./library.ts";
import { built, HEAD, needsEngine, runScript } from "./support.ts";

/** The calls of `visit`. */
const CALLS = [-2, -1, 0, 1, 2].map((k, index) => ({ k, ratio: index / 2 }));

async function resultsOf(folder: string, script: string) {
  await using session = await startScript(folder, script);
  const found = [];
  for await (const { values } of library.hits(session)) found.push(values.result);
  return found;
}

const AS_IN_NODE: [name: string, topLevel: string, result: string][] = [
  ["a set is destructured by its items", "const S = new Set([7, 8]);", "(([, b]) => b + k)(S)"],
  ["a map is destructured by its entries", "const M = new Map([[7, 8]]);", "(([[a, b]]) => a * b + k)(M)"],
  ["a string is destructured by whole characters", "", '(([first]) => first)("😀!")'],
  ["an object may have no prototype", "const O = { in: Object.assign(Object.create(null), { n: 3 }) };", "O.in.n + k"],
  ["some() passes the array", "const A = [0, 1];", "A.some((item, index, all) => all?.[index + 1] === k)"],
  ["includes() finds NaN", "const A = [NaN, 1];", "A.includes(3 % k)"],
  ["a map has NaN as a key", "const M = new Map([[NaN, 5]]);", "M.get(3 % k) ?? 0"],
  ["a key may be a fraction", "const O = { 0.5: 1, 1: 2 };", "O[ratio] ?? 0"],
  ["a key may be inherited", "const O = Object.create({ 1: 5 });", "O[k] ?? 0"],
  ["an index has one spelling", "", '[k, k]["01"] ?? 9'],
  ["a set may have a has() of its own", "const S = Object.assign(new Set([1]), { has: (n) => n < 0 });", "S.has(k)"],
];

test.for(AS_IN_NODE)("%s", async ([, topLevel, result], context) => {
  needsEngine(context, "jump");
  const script = `${HEAD}${topLevel} probe("visit", ({ vars: { k, ratio } }) => emit({ result: ${result} }));`;
  expect(await resultsOf(built(), script)).toEqual(
    CALLS.map(new Function(`${topLevel} return ({ k, ratio }) => ${result}`)()),
  );
});

test("a hit has one time", (context) => {
  needsEngine(context, "jump");
  const { values } = runScript(`probe("visit", (hit) => {
    const first = hit.vars.k > 0 ? hit.time : 0;
    emit({ same: hit.time === (first || hit.time), known: hit.time > 0 });
  });`);
  expect(values).toEqual(CALLS.map(() => ({ same: true, known: true })));
});

test("without debug information, a hit's file and line are undefined", async (context) => {
  needs(context, "gcc");
  const folder = scratch({ "a.c": "void bare(void) {}", "b.c": "void bare(void); int main() { bare(); }" });
  shell(folder, "gcc -c a.c && gcc -g b.c a.o -o subject");
  const script = `${HEAD}probe(["main", "bare"], ({ file, line }) =>
    emit({ result: file === undefined && line === undefined ? "unknown" : file?.endsWith("b.c") && line === 1 ? "b.c:1" : "" }));`;
  expect(await resultsOf(folder, script)).toEqual(["b.c:1", "unknown"]);
});

test("a listener can take the values that the probe lists", (context) => {
  needsEngine(context, "jump");
  const { stdout } = runScript(`const take = ({ values }) => console.log(values.k);
    probe("visit k", () => emit(undefined, take));`);
  expect(stdout).toBe("-2\n-1\n0\n1\n2\n");
});

test.for(["STATE.later = true", "delete STATE.now"])("%s throws once a handler has read it", (change, context) => {
  needsEngine(context, "jump");
  const { status, stderr } = runScript(`const STATE: any = { now: 1 };
    onEnd(() => { ${change} });
    probe("visit", () => emit({ now: STATE.now, later: STATE.later }));`);
  expect([status, stderr]).toEqual([125, expect.stringMatching(/script\.ts:3:\d+: the script threw TypeError/)]);
});

test("a variable that a function's for…of assigns to is not compiled in", async (context) => {
  needsEngine(context, "jump");
  const script = `${HEAD}let limit = 0; every(1, () => { for (limit of [1, 2]); }); probe("visit", () => emit({ limit }));`;
  expect(await refusalOf(built(), script)).toMatch(/limit is changed by a function/);
});

let folder: string | undefined;

/** The two members called `value` have types of one name. */
function withOddTypes() {
  folder ??= scratch({
    "subject.cc": `enum Colour { RED, GREEN }; enum Size { SMALL, LARGE };
      template <class T> struct Box { typedef T type; type value; };
      Box<unsigned char> narrow = {1}; Box<unsigned long> wide = {1000};
      extern "C" void visit(Colour colour, Colour other, Size size, __int128 huge, int &zero) {}
      int main() { int zero = 0; visit(RED, RED, SMALL, 0, zero); }`,
  });
  shell(folder, "test -e subject || g++ -g subject.cc -o subject");
  return folder;
}

const onOddTypes = (body: string) =>
  `${HEAD}const kept = table("kept");
  probe("visit", ({ vars: { colour, other, size, huge, zero, narrow, wide } }) => { ${body} });`;

test.for([
  ["colour === other", true],
  ["(kept.set([colour, size], 3), kept.get([other, size]))", 3],
  ['colour === "GREEN" ? narrow.value : wide.value', 1000],
  ["!zero", true],
] as const)("%s is %s", async ([result, expected], context) => {
  needs(context, "g++");
  expect(await resultsOf(withOddTypes(), onOddTypes(`emit({ result: ${result} })`))).toEqual([expected]);
});

test.for([
  ["emit({ same: colour === size })", /enums of two types/],
  ["kept.set(colour, 1); kept.get(size)", /an enum in one place, and another enum or a string/],
  ['kept.set([1, "RED"], 1); kept.get([1, colour])', /an enum in one place, and another enum or a string/],
  ["if (huge) emit()", /cannot test a 128-bit integer/],
] as const)("%s is refused", async ([body, message], context) => {
  needs(context, "g++");
  expect(await refusalOf(withOddTypes(), onOddTypes(body))).toMatch(message);
});
