/** Writes programs whose functions have random signatures, and says what each call passes and returns. */
import type { Json } from "../../differential/compare.ts";
import type { Random } from "../../support/random.ts";

type Literal = readonly [source: string, shown: Json];
type Type = { readonly name: string; readonly literal: () => Literal };
type Named = { readonly name: string; readonly type: Type };

export interface Call {
  readonly name: string;
  readonly parameters: Record<string, Json>;
  readonly result: Json;
}

interface Function {
  readonly name: string;
  readonly parameters: readonly Named[];
  readonly results: readonly Type[];
  readonly passed: string;
  readonly returned: string;
}

interface Dialect {
  readonly scalars: (random: Random) => Type[];
  readonly struct: (name: string, fields: readonly Named[]) => string;
  readonly braces: (name: string, fields: readonly (readonly [string, string])[]) => string;
  readonly array: (item: string, count: number) => { name: string; declaration?: string; open: string; close: string };
  /** The language's own ways of making a type from others. */
  readonly more?: (random: Random, inner: () => Type, declare: (text: (name: string) => string) => string) => Type[];
  readonly mostResults: number;
  readonly program: (declarations: string, functions: readonly Function[]) => string;
}

/** As `jsonLines` gives it. */
function exact(value: bigint): Json {
  return Number.isSafeInteger(Number(value)) ? Number(value) : `${value}n`;
}

function integers(random: Random, names: Record<string, number>, spell = (value: bigint, _name: string) => `${value}`) {
  return Object.entries(names).map(([name, bits]): Type => {
    const literal = (): Literal => {
      const value = (bits < 0 ? BigInt.asIntN : BigInt.asUintN)(Math.abs(bits), random.bits(128));
      return [spell(value, name), exact(value)];
    };
    return { name, literal };
  });
}

function common(random: Random, floats: string[], text: string, flag = "bool"): Type[] {
  const same = (value: Json): Literal => [JSON.stringify(value), value];
  return [
    ...floats.map((name) => ({ name, literal: () => same(random.below(4000) - 2000 + 0.25) })),
    { name: text, literal: () => same(`text ${random.below(1000)}`) },
    { name: flag, literal: () => same(random.below(2) === 1) },
  ];
}

function list(item: Type, count: number, open: string, close: string): Literal {
  const items = Array.from({ length: count }, item.literal);
  return [open + items.map(([source]) => source).join(", ") + close, items.map(([, shown]) => shown)];
}

const C: Dialect = {
  scalars: (random) => [
    ...integers(
      random,
      { int8_t: -8, uint16_t: 16, int32_t: -32, uint32_t: 32, int64_t: -64, uint64_t: 64 },
      (value, name) => `(${name})${BigInt.asUintN(64, value)}ULL`,
    ),
    ...common(random, ["float", "float", "double", "double", "long double", "__float128"], "text"),
  ],
  struct: (name, fields) =>
    `typedef struct { ${fields.map((one) => `${one.type.name} ${one.name};`).join(" ")} } ${name};`,
  braces: (_, fields) => `{${fields.map(([, source]) => source).join(", ")}}`,
  array: (item, count) => ({ name: `__typeof__(${item}[${count}])`, open: "{", close: "}" }),
  mostResults: 1,
  program: (declarations, functions) => `#include <stdbool.h>
#include <stdint.h>
typedef const char *text;
#ifdef __clang__ // It does not follow the convention for a struct of one: see values/disputed-convention.c.
#define __float128 double
#endif
#if defined __clang__ && defined __cplusplus
#define USE(x) asm("" : : "r"(&x))
#else
#define USE(x)
#endif
${declarations}
${functions
  .map(({ name, parameters, results: [result], returned }) => {
    const head = `${result!.name} ${name}(${parameters.map((one) => `${one.type.name} ${one.name}`).join(", ")})`;
    // clang describes no unused parameter that has a destructor.
    const uses = parameters.map((one) => `USE(${one.name});`).join(" ");
    return `__attribute__((weak)) ${head} { ${uses} ${result!.name} r = ${returned}; return r; }`;
  })
  .join("\n")}
int main(void) {
${functions.map(({ name, passed }) => `  ${name}(${passed});`).join("\n")}
}
`,
};

/** A class with a destructor goes by a hidden pointer, however small it is. */
const CXX: Dialect = {
  ...C,
  more: (_, inner, declare) => {
    const held = inner();
    const owning = (body: (name: string) => string): Type => {
      const name = declare((name) => `struct ${name} { ${held.name} held; ${body(name)} };`);
      return { name, literal: () => (([source, shown]) => [`{${source}}`, { held: shown }] as const)(held.literal()) };
    };
    return [owning((name) => `~${name}() { asm(""); }`), owning((name) => `~${name}() = default;`)];
  },
};

const RUST: Dialect = {
  scalars: (random) => [
    ...integers(random, { i8: -8, u8: 8, u16: 16, i32: -32, u32: 32, i64: -64, u64: 64, i128: -128 }),
    ...common(random, ["f32", "f64"], "&'static str"),
  ],
  struct: (name, fields) => `struct ${name} { ${fields.map((one) => `${one.name}: ${one.type.name}`).join(", ")} }`,
  braces: (name, fields) => `${name} { ${fields.map((field) => field.join(": ")).join(", ")} }`,
  array: (item, count) => ({ name: `[${item}; ${count}]`, open: "[", close: "]" }),
  more(random, inner, declare) {
    const [a, b] = [inner(), inner()];
    const holding = (path: string, name: string, type: Type): Literal =>
      (([source, shown]) => [`${path}${name}(${source})`, { [name]: shown }] as const)(type.literal());
    const own = declare((name) => `enum ${name} { A(${a.name}), B(${b.name}), C }`);
    const either = (...choices: (() => Literal)[]) => random.pick(choices)();
    return [
      {
        name: `Option<${a.name}>`,
        literal: () => (random.below(4) === 0 ? ["None", "None"] : holding("", "Some", a)),
      },
      {
        name: `Result<${a.name}, ${b.name}>`,
        literal: () => (random.below(2) === 0 ? holding("", "Ok", a) : holding("", "Err", b)),
      },
      {
        name: own,
        literal: () =>
          either(
            () => holding(`${own}::`, "A", a),
            () => holding(`${own}::`, "B", b),
            () => [`${own}::C`, "C"],
          ),
      },
      { name: `Vec<${a.name}>`, literal: () => list(a, random.below(3), "vec![", "]") },
      {
        name: `Box<${a.name}>`,
        literal: () => (([source, shown]) => [`Box::new(${source})`, shown] as const)(a.literal()),
      },
    ];
  },
  mostResults: 1,
  program: (declarations, functions) => `#![allow(warnings)]
use std::hint::black_box;
${declarations}
${functions
  .map(({ name, parameters, results: [result], returned }) => {
    const head = `${name}(${parameters.map((one) => `${one.name}: ${one.type.name}`).join(", ")}) -> ${result!.name}`;
    const uses = parameters.map((one) => `black_box(${one.name});`).join(" ");
    return `#[inline(never)] fn ${head} { ${uses} black_box(${returned}) }`;
  })
  .join("\n")}
fn main() {
${functions.map(({ name, parameters, passed }) => `  black_box(black_box(${name} as fn(${parameters.map((one) => one.type.name)}) -> _)(${passed}));`).join("\n")}
}
`,
};

const GO: Dialect = {
  scalars: (random) => [
    ...integers(random, { int8: -8, uint8: 8, uint16: 16, int32: -32, int64: -64, uint64: 64, int: -64 }),
    ...common(random, ["float64"], "string"),
  ],
  struct: (name, fields) => `type ${name} struct { ${fields.map((one) => `${one.name} ${one.type.name}`).join("; ")} }`,
  braces: (name, fields) => `${name}{${fields.map(([, source]) => source).join(", ")}}`,
  array: (item, count) => ({ name: `[${count}]${item}`, open: `[${count}]${item}{`, close: "}" }),
  more(random, inner) {
    const item = inner();
    return [{ name: `[]${item.name}`, literal: () => list(item, random.below(3), `[]${item.name}{`, "}") }];
  },
  mostResults: 4,
  program: (declarations, functions) => `package main
${declarations}
${functions
  .map(({ name, parameters, results, returned }) => {
    const head = `${name}(${parameters.map((one) => `${one.name} ${one.type.name}`).join(", ")})`;
    return `//go:noinline\nfunc ${head} (${results.map((one) => one.name).join(", ")}) { return ${returned} }`;
  })
  .join("\n")}
func main() {
${functions.map(({ name, passed }) => `  ${name}(${passed})`).join("\n")}
}
`,
};

/** The functions of one group are called `callN_*`. */
export const GROUP = 10;

export const DIALECTS = { c: C, cc: CXX, rs: RUST, go: GO } as const;

export function signatures(dialect: Dialect, count: number, random: Random): { source: string; calls: Call[] } {
  const declarations: string[] = [];
  const declare = (text: (name: string) => string): string => {
    const name = `T${declarations.length}`;
    declarations.push(text(name));
    return name;
  };
  const scalars = dialect.scalars(random);
  const several = <T>(most: number, make: (index: number) => T): T[] =>
    Array.from({ length: 1 + random.below(most) }, (_, index) => make(index));
  const array = (item: Type): Type => {
    const count = 1 + random.below(3);
    const { name, open, close } = dialect.array(item.name, count);
    return { name, literal: () => list(item, count, open, close) };
  };
  const type = (depth: number): Type => {
    if (depth === 0 || random.below(2) === 0) return random.pick(scalars);
    if (dialect.more && random.below(2) === 0) return random.pick(dialect.more(random, () => type(depth - 1), declare));
    const fields = several(3, (index) => ({
      name: `m${index}`,
      type: random.below(6) === 0 ? array(type(0)) : type(depth - 1),
    }));
    const name = declare((name) => dialect.struct(name, fields));
    const literal = (): Literal => {
      const values = fields.map((field) => [field.name, field.type.literal()] as const);
      const sources = values.map(([key, [source]]) => [key, source] as const);
      return [dialect.braces(name, sources), Object.fromEntries(values.map(([key, [, shown]]) => [key, shown]))];
    };
    return { name, literal };
  };
  const made = Array.from({ length: count }, (_, index) => {
    const parameters = several(9, (position) => ({ name: `p${position}`, type: type(2) }));
    const results = several(dialect.mostResults, () => type(2));
    const [given, taken] = [parameters.map((one) => one.type.literal()), results.map((one) => one.literal())];
    // C needs the type of a value in braces.
    const typed = given.map(([source], at) =>
      dialect === C && source.startsWith("{") ? `(${parameters[at]!.type.name})${source}` : source,
    );
    const name = `call${Math.floor(index / GROUP)}_${index % GROUP}`;
    const shown = taken.map(([, value]) => value);
    return {
      function: { name, parameters, results, passed: typed.join(", "), returned: taken.map(([one]) => one).join(", ") },
      call: {
        name,
        parameters: Object.fromEntries(parameters.map((one, at) => [one.name, given[at]![1]])),
        result: shown.length === 1 ? shown[0]! : Object.fromEntries(shown.entries()),
      },
    };
  });
  const source = dialect.program(
    declarations.join("\n"),
    made.map((one) => one.function),
  );
  return { source, calls: made.map((one) => one.call) };
}
