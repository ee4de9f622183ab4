/** Generates handlers. Each is written twice: as a user would, and for Node with a check on every result. */
import fc from "fast-check";

/** `plain` is the handler's text. `checked` throws where JavaScript would round or reach Infinity. */
export interface Text {
  plain: string;
  checked: string;
}

const same = (text: string): Text => ({ plain: text, checked: text });

function text(parts: TemplateStringsArray, ...values: (Text | string | number)[]): Text {
  const side = (name: keyof Text) =>
    String.raw(parts, ...values.map((one) => (typeof one === "object" ? one[name] : one)));
  return { plain: side("plain"), checked: side("checked") };
}

const exact = ({ plain, checked }: Text): Text => ({ plain: `(${plain})`, checked: `exact(${checked})` });
const pick = fc.constantFrom;

export const WORDS = ["", "a", "ab", "abc", "bé", "cab"];

export const CONSTANTS = `
const SQUARES = [0, 1, 4, 9, 16, 25, 36, 49, 64, 81], ODD = new Set([-3, -1, 1, 3, 5, 7, 9, 11, 13]);
const CODES = new Map([["a", 1], ["abc", 3], ["", -1]]);
function clamp(value, low = -5, high = 5) { if (value < low) return low; return value > high ? high : value; }`;

const { body } = fc.letrec<{ number: Text; test: Text; string: Text; bigint: Text; statement: Text; body: Text }>(
  (tie) => {
    const [number, test, string, bigint, statement] = [
      tie("number"),
      tie("test"),
      tie("string"),
      tie("bigint"),
      tie("statement"),
    ];
    const shallow = { maxDepth: 3, depthIdentifier: "expression" };
    const word = pick(...WORDS).map((one) => same(JSON.stringify(one)));
    const rule = <Parts extends unknown[]>(
      parts: { [Index in keyof Parts]: fc.Arbitrary<Parts[Index]> },
      write: (...parts: Parts) => Text,
    ) => fc.tuple<Parts>(...parts).map((values) => write(...values));
    return {
      number: fc.oneof(
        shallow,
        fc
          .oneof(
            pick("a", "b", "c", "d", "maybe[0]", "x", "y", "a", "c"),
            pick(0, 1, 2, 3, 7, 31, 33, 1000, 2 ** 31, 2 ** 32 + 1, "(-1)", "(-6)"),
          )
          .map((one) => same(`${one}`)),
        rule([number, pick("+", "-", "*", "%"), number], (a, op, b) => exact(text`${a} ${op} ${b}`)),
        rule([number, pick("&", "|", "^", "<<", ">>", ">>>"), number], (a, op, b) => text`(${a} ${op} ${b})`),
        rule([pick("floor", "ceil", "trunc", "round"), number, number], (way, a, b) =>
          exact(text`Math.${way}(${a} / ${b})`),
        ),
        rule([number, number], (a, b) => text`((${a} / ${b}) | 0)`),
        rule([pick("min", "max"), number, number], (way, a, b) => text`Math.${way}(${a}, ${b})`),
        rule([pick("-", "~", "+", "Math.abs", "clamp"), number], (op, a) => text`(${op}(${a}))`),
        rule([number, pick("&&", "||", "??"), number], (a, op, b) => text`(${a} ${op} ${b})`),
        rule([test, number, number], (a, b, c) => text`(${a} ? ${b} : ${c})`),
        rule([number], (a) => text`SQUARES[${a}]`),
        rule([string], (a) => text`CODES.get(${a})`),
        rule([number], (a) => text`kept.get(${a})`),
        rule([bigint], (a) => exact(text`Number(${a})`)),
        rule([test], (a) => text`Number(${a})`),
      ),
      bigint: fc.oneof(
        shallow,
        pick("BigInt(a)", "BigInt(b)", "BigInt(c)", "BigInt(d)", "3n", "(-5n)", "0xffffffffffn").map(same),
        rule([bigint, pick("+", "-", "*", "&", "|", "^"), bigint], (a, op, b) => exact(text`${a} ${op} ${b}`)),
        rule([bigint, pick("/", "%"), bigint], (a, op, b) => text`(${a} ${op} (${b} | 1n))`),
        rule([bigint, pick("<<", ">>"), bigint], (a, op, b) => exact(text`${a} ${op} (${b} & 15n)`)),
      ),
      string: fc.oneof(
        shallow,
        fc.oneof(word, pick(same("text"), same("text"))),
        rule([test, word, pick(same("text"), same('"ab"'))], (a, b, c) => text`(${a} ? ${b} : ${c})`),
        rule([pick("??", "||"), word], (op, a) => text`(text ${op} ${a})`),
      ),
      test: fc.oneof(
        shallow,
        rule([pick("a", "b", "c", "x"), pick("<", ">"), pick(0, 5, 1.5)], (a, op, b) => text`(${a} ${op} ${b})`),
        rule(
          [number, pick("<", "<=", ">", ">=", "===", "!==", "==", "!="), number],
          (a, op, b) => text`(${a} ${op} ${b})`,
        ),
        rule([test, pick("&&", "||", "==="), test], (a, op, b) => text`(${a} ${op} ${b})`),
        rule([pick("!", "Boolean"), fc.oneof(number, string, test)], (op, a) => text`${op}(${a})`),
        rule([number, pick("=== undefined", "== null")], (a, what) => text`(${a} ${what})`),
        rule([pick("Number.isNaN", "ODD.has", "kept.has"), number], (call, a) => text`${call}(${a})`),
        rule([string, pick("===", "!=="), string], (a, op, b) => text`(${a} ${op} ${b})`),
        rule([pick("startsWith", "endsWith", "includes"), word], (method, a) => text`(text?.${method}(${a}) ?? false)`),
      ),
      statement: fc.oneof(
        { maxDepth: 2 },
        rule([pick("x", "y"), number], (name, a) => text`${name} = ${a};`),
        rule([number, number], (a, b) => text`kept.set(${a}, ${b});`),
        rule([number], (a) => text`kept.delete(${a});`),
        rule([test, statement, statement], (a, b, c) => text`if (${a}) { ${b} } else { ${c} }`),
        rule(
          [number, test, pick("break", "continue"), statement],
          (a, b, jump, c) =>
            text`for (let i = 0; i < 5 && i < ${a}; i++) { y = ${exact(text`y + i`)}; if (${b}) ${jump}; ${c} }`,
        ),
        rule(
          [number, statement, statement],
          (a, b, c) => text`switch (${a}) { case 0: ${b} case 1: x = 9; break; default: ${c} case 2: y = 8; }`,
        ),
      ),
      body: rule([fc.array(statement, { maxLength: 2 }), number, test, string, bigint], (statements, n, t, s, big) => {
        const all = statements.reduce((before, next) => text`${before} ${next}`, same(""));
        return text`let x = a, y = 1; ${all} emit({ x, y, n: ${n}, t: ${t}, s: ${s}, big: ${big} });`;
      }),
    };
  },
);

export const bodies = body;

const small = fc.integer({ min: -4, max: 10 });

export const inputs = fc.record({
  a: fc.oneof(small, small, fc.integer()),
  b: fc.oneof(fc.nat(9), fc.integer({ min: 0, max: 2 ** 32 - 1 })),
  c: fc.oneof(small, small, fc.integer({ min: -(2 ** 40), max: 2 ** 40 })),
  d: fc.oneof(fc.nat(40), fc.integer({ min: 0, max: 2 ** 36 })),
  maybe: fc.option(small, { freq: 3 }),
  text: fc.option(pick(...WORDS)),
});
