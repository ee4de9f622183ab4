import path from "node:path";
import { expect, test } from "vitest";
import { library, refusalOf } from "./library.ts";
import { built, HEAD, needsEngine, runScript } from "./support.ts";

/** A handler's body with ▸ where the caret belongs, and what the message says. */
const REFUSED: [body: string, message: RegExp][] = [
  ["emit({ half: ▸k / 2 })", /may give a fraction.*Math\.floor/s],
  ["emit({ x: ▸k * 1.5 })", /1\.5 is not one.*multiply and then divide/s],
  ["emit({ x: ▸ratio * 2 })", /cannot compute with a floating-point number/],
  ["emit({ x: ▸text + '!' })", /cannot compute with a string.*listener/s],
  ["emit({ x: ▸BigInt(k) + 1 })", /does not mix a bigint/],
  ["emit({ x: ▸text.length })", /cannot take the length of a string/],
  ["emit({ x: ▸text[0] })", /cannot take an item of a string/],
  ["emit({ x: ▸text.toUpperCase() })", /has no toUpperCase/],
  ["emit({ x: ▸/a/.test(text) })", /no regular expressions/],
  ["if (▸text < 'b') emit()", /strings have no order/],
  ["if (▸node === null) emit()", /a null pointer is 0/],
  ["if (▸mode === 1) emit()", /cannot compare an enum with 1.*s32/s],
  ["if (▸mode === 'APPEND') emit()", /never "APPEND".*READ, WRITE/s],
  ["emit({ x: ▸node.nmae })", /no member nmae.*Did you mean name/s],
  ["emit({ x: ▸hit.vars.ration })", /no variable ration.*ratio/s],
  ["emit({ x: ▸hit.retval })", /exists only at a return/],
  ["emit({ x: ▸hit.name })", /a hit has no name/],
  ["emit({ x: ▸missing })", /missing is not defined/],
  ["▸node.id = 1", /never changes it/],
  ["▸seen++", /assign only to its own/],
  ["if (k > ▸moving) emit()", /moving is changed by a function/],
  ["▸console.log(k)", /cannot call log\(\).*listener/s],
  ["emit({ x: ▸Date.now() })", /hit\.time/],
  ["emit({ x: ▸Math.random() })", /cannot call random/],
  ["▸while (k) emit()", /needs a bound/],
  ["▸for (let i = 0; i < k; i++) emit()", /may go round more than 100,000 times/],
  ["▸for (let i = 0; i < 9; i++) i--", /changes i/],
  ["for (let i = 0; i < 999; i++) ▸for (let j = 0; j < 999; j++) emit()", /with those around it/],
  ["const down = (n) => (n > 0 ? ▸down(n - 1) : 0); down(k)", /cannot recurse/],
  ["emit({ x: ▸k ? 1 : 'one' })", /a number or a string/],
  ["emit({ x: ▸BYTES[k] })", /typed array.*Array\.from/s],
  ["if (▸k.startsWith('a')) emit()", /a number has no startsWith/],
  ["▸try { emit() } finally {}", /has no try/],
  ["▸emit({ k }, () => {})", /from outside the handler/],
  ["▸calls.rows()", /can only add/],
  ["▸kept.set(k, text)", /is a number, and this is a string/],
  ["▸kept.get(1, k)", /several parts is an array/],
];

const PREAMBLE = `${HEAD}const calls = counts("calls"), kept = table("kept"), BYTES = new Uint8Array(4); let seen = 0, moving = 1; every(1, () => moving++);
probe("visit", (hit) => { const { node, k, text, mode, ratio } = hit.vars;\n`;

test.for(REFUSED)("%s is refused", async ([body, message], context) => {
  needsEngine(context, "jump");
  const refusal = await refusalOf(built(), `${PREAMBLE}${body.replace("▸", "")} });`);
  expect(refusal).toMatch(message);
  expect(refusal).toContain(`script.ts:4:${body.indexOf("▸") + 1}: `);
});

test("a refusal shows the line and a caret, and the command does not run", (context) => {
  needsEngine(context, "jump");
  const { status, stderr } = runScript(`probe("visit", (hit: any): void => {\r\n\temit({ é: hit.vars.k / 2 });\r\n});`);
  expect(status).toBe(125);
  expect(stderr).toContain("script.ts:3:12: this division may give a fraction");
  expect(stderr).toContain("\n  \temit({ é: hit.vars.k / 2 });\n  \t          ^\nWrite Math.floor");
});

test.for([
  ["const x = ;", /script\.ts:2:11: Unexpected ";"/],
  ['import { nothing } from "sonde"; nothing();', /No matching export/],
  ['import "not-installed";', /Could not resolve "not-installed"/],
  ["emit({});", /only a handler can call it/],
  ['counts("a"); sums("a");', /"a" is taken/],
  ['table("t", "float");', /as its shape one of/],
  ["", /has no probes/],
  [`probe("visit", (hit) => emit({ x: ${"-(1+".repeat(300)}hit.pid${")".repeat(300)} }));`, /nested/],
  [
    `const f0 = (x) => x + 1; ${Array.from({ length: 40 }, (_, i) => `const f${i + 1} = (x) => f${i}(f${i}(x));`).join("")}
    probe("visit", (hit) => emit({ x: f40(hit.pid) }));`,
    /more than 20000 parts|nested/,
  ],
] as const)("bad script %# gets a plain error", async ([body, message], context) => {
  needsEngine(context, "jump");
  expect(await refusalOf(built(), HEAD + body)).toMatch(message);
});

test("an exception of the top level is shown at its line", (context) => {
  needsEngine(context, "jump");
  expect(runScript("\nJSON.parse('{');").stderr).toMatch(
    /script\.ts:3:\d+: the script threw SyntaxError.*\n {2}JSON\.parse/,
  );
});

test("a missing script is named", async () => {
  const missing = path.join(import.meta.dirname, "missing.ts");
  await expect(library.startScript(missing, { command: ["true"] })).rejects.toThrow(/there is no script/);
});
