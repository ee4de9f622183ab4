/** Generated handlers must give in each engine what they give in Node. */
import fs from "node:fs";
import path from "node:path";
import { parse } from "acorn";
import { simple } from "acorn-walk";
import fc from "fast-check";
import { expect, test } from "vitest";
import { library, refusalOf, startScript } from "./library.ts";
import { bodies, CONSTANTS, inputs, type Text } from "./programs.ts";
import { built, ENGINES, HEAD, needsEngine } from "./support.ts";

const PER_SCRIPT = 12;
const PARAMETERS = "{ a, b, c, d, maybe, text }";

/** NaN and undefined are both absent, and are told apart by the reason. */
const shown = (value: unknown) => (typeof value === "number" || typeof value === "bigint" ? `${value}` : value);

/** The records for the inputs before the first at which JavaScript's numbers stop being exact. */
function inNode(checked: string, rows: object[]) {
  const records: object[] = [];
  const exact = (value: number) => (Math.abs(Number(value)) >= 2 ** 50 ? fail() : value);
  const fail = () => {
    throw new RangeError();
  };
  const emit = (values: object) =>
    records.push(Object.fromEntries(Object.entries(values).map(([name, value]) => [name, shown(value)])));
  const handler = new Function("exact", "emit", "kept", `${CONSTANTS}; return (${PARAMETERS}) => { ${checked} }`)(
    exact,
    emit,
    new Map(),
  );
  try {
    for (const row of rows) handler({ ...row, maybe: row.maybe === null ? [] : [row.maybe] });
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  return records;
}

/** A part that is constant, and infinite or beyond 64 bits, is rightly refused, even where no input reaches it. */
function hasPlainConstants({ checked }: Text) {
  const parts: string[] = [];
  const known = `${CONSTANTS}; ${checked.split("y = ").length === 2 ? "const y = 1;" : ""}`;
  simple(parse(checked, { ecmaVersion: "latest" }), {
    CallExpression: ({ callee, start, end }) => callee.name === "exact" && parts.push(checked.slice(start, end)),
  });
  return parts.every((part) => {
    try {
      return !(Math.abs(Number(new Function("exact", `${known} return ${part}`)((value) => value))) >= 2 ** 63);
    } catch {
      return true;
    }
  });
}

function recordOf({ values, absent = {} }) {
  const field = (name: string) =>
    name in absent ? (absent[name].includes("NaN") ? "NaN" : undefined) : shown(values[name]);
  return Object.fromEntries(Object.keys(values).map((name) => [name, field(name)]));
}

export function agreement(scripts: number) {
  const seeds = Array.from({ length: scripts }, (_, index) => index + 1);
  test.for(ENGINES.flatMap((engine) => seeds.map((seed) => [engine, seed] as const)))(
    "generated handlers mean on the %s engine what they mean in Node (seed %i)",
    async ([engine, seed], context) => {
      needsEngine(context, engine);
      const rows = fc.sample(inputs, { seed, numRuns: 40 });
      const file = path.join(built(), "rows");
      const lineOf = ({ a, b, c, d, maybe, text }) =>
        [a, b, c, d, Number(maybe !== null), maybe ?? 0, text === null ? "-" : `=${text}`].join(" ");
      fs.writeFileSync(file, rows.map(lineOf).join("\n"));
      const handlers = fc.sample(bodies.filter(hasPlainConstants), { seed, numRuns: PER_SCRIPT });
      const probes = handlers.map(
        ({ plain }, index) => `{ const kept = table("t${index}", "number", { capacity: 500 });
          probe("h${index}=numbers", ({ vars: ${PARAMETERS} }) => { ${plain} }); }`,
      );
      const command = [path.join(built(), "subject"), "numbers", file];
      const found = handlers.map((): object[] => []);
      // The handlers of one site are one routine, so a few are enough for the kernel's verifier.
      for (let first = 0; first < PER_SCRIPT; first += 4) {
        await using session = await startScript(built(), HEAD + CONSTANTS + probes.slice(first, first + 4).join("\n"), {
          command,
          engine,
        });
        for await (const hit of library.hits(session)) found[hit.event.slice(1)].push(recordOf(hit));
      }
      let compared = 0;
      handlers.forEach(({ plain, checked }, index) => {
        const expected = inNode(checked, rows);
        compared += expected.length;
        expect(found[index].slice(0, expected.length), plain).toEqual(expected);
      });
      expect(compared).toBeGreaterThan(rows.length);
    },
  );
}

const EDGES = [0n, 1n, 2n, 3n, 2n ** 32n - 1n, 2n ** 32n, 2n ** 53n + 1n, 2n ** 63n - 1n];
const SIGNED = [...EDGES, ...EDGES.map((one) => -one - 1n)];
const UNSIGNED = [...EDGES, 2n ** 63n, 2n ** 64n - 2n, 2n ** 64n - 1n];

/** Where JavaScript's numbers would round, a handler's are exact. Beyond 64 bits it stops. */
export function wideNumbers() {
  test.for(ENGINES)("on the %s engine, 64-bit arithmetic is exact or counted as lost", async (engine, context) => {
    needsEngine(context, engine);
    const rows = SIGNED.flatMap((c) => UNSIGNED.map((d) => ({ c, d })));
    const file = path.join(built(), "rows");
    fs.writeFileSync(file, rows.map(({ c, d }, index) => `${index} 0 ${c} ${d} 0 0 -`).join("\n"));
    const signed = [
      "c + d",
      "c - d",
      "d - c",
      "c * d",
      "c * c",
      "c % (d | 1n)",
      "d / (c | 1n)",
      "c ^ d",
      "c >> 7n",
      "-d",
    ];
    const formulas = [...signed, "d + d", "d * d", "d / 3n", "c & d", "d << 1n", "BigInt(c < d)"];
    const probes = formulas.map(
      (formula, index) => `probe("f${index}=numbers", ({ vars }) => {
        const c = BigInt(vars.c), d = BigInt(vars.d);
        emit({ row: vars.a, result: ${formula} });
      });`,
    );
    const command = [path.join(built(), "subject"), "numbers", file];
    await using session = await startScript(built(), HEAD + probes.join("\n"), { command, engine });
    const hits = library.hits(session);
    const found = new Map();
    for await (const { event, values } of hits)
      found.set(`${formulas[event.slice(1)]} ${values.row}`, BigInt(values.result));
    const results = formulas.flatMap((formula) => {
      const compute = new Function("{ c, d }", `return ${formula}`);
      const most = 2n ** (signed.includes(formula) ? 63n : 64n);
      return rows.map((row, index) => [`${formula} ${index}`, compute(row), most] as const);
    });
    const fitting = results.filter(([, value, most]) => value >= -(2n ** 63n) && value < most);
    expect(found).toEqual(new Map(fitting.map(([key, value]) => [key, value])));
    expect(hits.summary.lost).toBe(results.length - fitting.length);
  });
}

const TOKENS =
  `a text maybe hit hit.vars hit.stack hit.function kept emit Math undefined null 1.5 1n "s" [] {} [a] ({a}) ... ?. . , ; = => ( ) [ ]
  + / ** ?? && ! typeof in new return break let const for if .length .get( .add( BigInt Number NaN this \`\${a}\` clamp SQUARES CODES`.split(
    /\s+/,
  );

/** Whatever is done to a handler, it is compiled or refused with a plain error. */
export function damage(count: number) {
  test("damaged handlers are taken or refused, and nothing else", async (context) => {
    needsEngine(context, "jump");
    const edits = fc.array(fc.tuple(fc.nat(), fc.constantFrom(...TOKENS)), { minLength: 1, maxLength: 2 });
    const wrap = (body: string) =>
      `${CONSTANTS}; const kept = table("t"); probe("numbers", (hit) => { const ${PARAMETERS} = hit.vars; ${body} });`;
    const parses = (body: string) => {
      try {
        return !!new Function(wrap(body));
      } catch {
        return false;
      }
    };
    const damaged = fc.tuple(bodies, edits).map(([{ plain }, changes]) => {
      const tokens = plain.match(/[\w$]+|"[^"]*"|[^\w\s(){}[\];,]+|\S/g)!;
      for (const [place, token] of changes) tokens[place % tokens.length] = token;
      return tokens.join(" ");
    });
    let refused = 0;
    for (const body of fc.sample(damaged.filter(parses), { seed: 1, numRuns: count })) {
      const refusal = await refusalOf(built(), HEAD + wrap(body)).catch((error) =>
        expect.unreachable(`${body}\n${error.stack}`),
      );
      refused += Number(refusal !== undefined);
    }
    expect(refused).toBeGreaterThan(0);
  });
}
