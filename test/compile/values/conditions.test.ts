import { describe, expect, test } from "vitest";
import { ENGINES, needsEngine, viewed } from "../../define/values/trace.ts";
import { needs } from "../../support/needs.ts";
import { scratch, shell, sonde } from "../../support/run.ts";
import { Rows, testRandomConditions } from "./conditions.ts";

const READABLE = "(r->name && r->name != (char *)8192)";

/** A condition, and the C that means the same if that is other text. */
const MEANINGS: Record<string, (readonly [string, string?])[]> = {
  "integers are as in C": [
    ["r->s8 < 0 && r->u8 > 127"],
    ["r->s16 + r->u16 * 2 < r->s32"],
    ["r->small < 0 && r->part > 0xffffffff"],
    ["r->s64 / 7 * 7 + r->s64 % 7 == r->s64 && r->s64 % 7 < 0"],
    ["r->u64 / 3 > 0x4000000000000000"],
    ["r->s64 >> (r->u64 & 7) < 0"],
    ["r->u64 >> 63"],
    ["(r->s32 & 0xff) == 255 || (r->u16 ^ 1 | 2) == 2"],
    ["!r->flag && ~r->s8 == 0"],
    ["r->u64 - 1 > r->u64"],
    ["r->s128 < r->s64"],
    ["r->u128 > 0xffffffffffffffff"],
  ],
  "integers keep their true values, where C would convert them": [
    ["r->s32 < r->u32", "(long)r->s32 < (long)r->u32"],
    ["r->s64 < r->u64", "(__int128)r->s64 < (__int128)r->u64"],
    ["r->u64 > -1 && r->flag", "r->flag"],
    ["r->u32 - 1 < 0", "r->u32 == 0"],
    ["r->s32 * 4 > 0x7fffffff", "r->s32 * 4L > 0x7fffffff"],
    ["r->s128 < r->u128", "r->s128 < 0 || r->s128 < r->u128"],
    ["r->u64:s32 == -1", "(int)r->u64 == -1"],
  ],
  "floats are compared and computed as doubles": [
    ["r->f == 0.1f && r->f != 0.1"],
    ["r->d == 0.1"],
    ["r->d != r->d"],
    ["!(r->f >= r->d)"],
    ["r->d == 0 && !r->d"],
    ["r->f > 0 && r->f < 1e-40"],
    ["r->s64 == 9007199254740992.0"],
    ["-r->d < r->u64"],
    ["r->d * 2 - r->s8 / 4.0 > 1"],
    ["r->x87 == 1", "(double)r->x87 == 1"],
    ["r->quad == 0.1 || r->quad > 1e308", "(double)r->quad == 0.1 || r->quad > 1e308"],
  ],
  "text is compared by content, and an absent value is unknown": [
    ['r->name == "ab"', `${READABLE} && !strcmp(r->name, "ab")`],
    ['r->name != "é"', `!r->name || ${READABLE} && strcmp(r->name, "é")`],
    ["r->name != NULL && r->other"],
    ['r->tag == "abcd"', '!memcmp(r->tag, "abcd", 4)'],
    ["r->tag == r->name", `${READABLE} && strlen(r->name) < 5 && !strncmp(r->tag, r->name, 4)`],
    ['r->colour == "NONE"', "r->colour == NONE"],
    ["r->pointer[0] == 5", "r->pointer == &FIVE"],
    ["!(r->pointer[0] == 6)", "r->pointer == &FIVE"],
    ["r->pointer[0] == 6 || r->flag", "r->flag"],
    ["!(r->pointer[0] == 5 && r->flag)", "!r->flag"],
    ["!(100 / r->s8 == 1000)", "r->s8"],
    ["!(1.0 / r->d == 1000)", "r->d != 0"],
  ],
};

test.for(Object.entries(MEANINGS))("%s", ([, meanings], context) => {
  needs(context, "gcc");
  const rows = new Rows(meanings.map(([condition, inC]) => inC ?? condition));
  const conditions = meanings.map(([condition]) => condition);
  const expected = rows.keptByC(conditions);
  expect(Object.values(expected)).not.toContain("");
  // A recording has no other view of a value than the one that was recorded.
  const recordable = conditions.filter((condition) => !condition.includes(":"));
  expect(expected).toMatchObject(rows.kept("recording", recordable));
  for (const engine of ENGINES) {
    needsEngine(context, engine);
    expect(rows.kept(engine, conditions), engine).toEqual(expected);
  }
});

testRandomConditions(3);

describe("a condition that makes no sense is refused", () => {
  let rows: Rows | undefined;
  test.for([
    ["r->name > 3", "r->name is text"],
    ["r->d % 2", "% takes integers, not a float"],
    ["*r == 1", "Name one of its members"],
    ['r->colour == "BLUE"', 'is never "BLUE"'],
    ["r->s128 + 1", "has 128 bits"],
  ])("%s", ([condition, message], context) => {
    needs(context, "gcc");
    rows ??= new Rows();
    const { status, stderr } = sonde(rows.folder, ["count", "row", "--if", condition!, "--", "./prog", "1"]);
    expect([status, stderr]).toEqual([125, expect.stringContaining(message!)]);
  });
});

const OPERANDS = `#include <stdint.h>
union number { uint64_t bits; double value; };
struct results { double a, b, sum, difference, product, quotient; };
__attribute__((weak)) void check(struct results *r) { asm(".nops 8"); }
static uint64_t state = 1;
static uint64_t next(void) { return (state = state * 6364136223846793005 + 1442695040888963407) >> 32; }
// Short fractions make ties, and exponents near each other or the ends make cancellation, overflow and subnormals.
static double any(void) {
  uint64_t exponents[] = {1023 + next() % 60, next() % 2048, next() % 60, 2047 - next() % 3, 0};
  uint64_t fraction = (next() << 32 | next()) >> 12 & -1ULL << next() % 64;
  return (union number){next() << 63 | exponents[next() % 5] << 52 | fraction}.value;
}
int main(void) {
  for (int i = 0; i < 30000; i++) {
    double a = any(), b = any();
    check(&(struct results){a, b, a + b, a - b, a * b, a / b});
  }
}`;

test.for(ENGINES)("arithmetic on floats is the processor's, to the last bit, on the %s engine", (engine, context) => {
  needs(context, "gcc");
  needsEngine(context, engine);
  const folder = scratch({ "prog.c": OPERANDS });
  shell(folder, "gcc -O1 -g -o prog prog.c");
  const agree = Object.entries({ sum: "+", difference: "-", product: "*", quotient: "/" }).map(([name, operator]) => {
    const [own, theirs] = [`r->a ${operator} r->b`, `r->${name}`];
    return `(${own} == ${theirs} || ${theirs} != ${theirs} && ${own} != 0.0 && !(${own} < 0.0 || ${own} > 0.0) ${operator === "/" ? "|| r->b == 0" : ""})`;
  });
  const counts = viewed(folder, ["count", "check", "--engine", engine, "--if", agree.join(" && "), "--", "./prog"]);
  expect(counts).toMatchObject([{ count: 30000 }]);
});
